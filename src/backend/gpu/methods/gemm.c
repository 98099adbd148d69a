/* Convolutions and matrix products, with and without tensor cores. */
#include "backend/gpu/methods/gemm.h"

#include <math.h>

/* The operands of the two walks. Rows also track their place in the image, and items their first channel. */
enum {
    OUT,
    LEFT,
    RESIDUAL,
    RIGHT,
    CHANNEL,
    ROW_Y = RIGHT,
    ROW_X = CHANNEL
};

enum {
    CHUNK_BYTES = 16,
    WARP = 32,
    MAX_EXACT_DEPTH = 8,
    MAX_OPENCL_SUMS = 32 /* for one thread: the GPUs of phones have few registers */
};

/* For a depthwise convolution, which fills one column of a tile and has a method of its own. */
#define LAST_RESORT 1e12

/* Each ring fits the 48 KiB that a CUDA kernel may declare. Small tiles are for small maps at batch 1, where
 * few blocks run and each waits on memory, so they fetch further ahead. */
static const ProductTile tiles[] = {
    {{"128x128"}, 128, 128, 4, 3, 8, 2}, {{"128x64"}, 128, 64, 4, 3, 4, 2}, {{"128x32"}, 128, 32, 4, 3, 4, 4},
    {{"128x16"}, 128, 16, 4, 3, 4, 4},   {{"64x64"}, 64, 64, 8, 3, 4, 2},   {{"64x32"}, 64, 32, 8, 4, 4, 4},
    {{"32x32"}, 32, 32, 8, 4, 4, 2},
};

const Variant *product_tile_at(size_t index) {
    return index < COUNT_OF(tiles) ? &tiles[index].variant : NULL;
}

/* ---- From nodes to products ---- */

Product product_of_matrices(const View *out, const View *left, const View *right, const View *residual) {
    int last = out->shape.rank - 1, left_last = left->shape.rank - 1, right_last = right->shape.rank - 1;
    bool are_halves = left->type == INGOT_FLOAT16 && right->type == INGOT_FLOAT16;
    Product product = {
        *out,
        *left,
        *right,
        last,
        left_last,
        right_last - 1,
        .columns = out->shape.dims[last],
        right->strides[right_last],
        conv2d_of_matmul(out->shape.dims[last - 1], left->shape.dims[left_last], out->shape.dims[last]),
        are_halves ? INGOT_FLOAT16 : INGOT_FLOAT32};
    /* Every axis along which the right matrix stays put counts as rows. */
    View lefts = view_broadcast(left, &out->shape), rights = view_broadcast(right, &out->shape);
    unsigned row_axes = AXIS_BIT(last - 1);
    for (int i = 0; i < last; i++)
        row_axes |= rights.strides[i] == 0 ? AXIS_BIT(i) : 0;
    const View *operands[] = {out, &lefts, residual, &rights};
    product.rows = walk_over(row_axes, operands, RIGHT);
    product.items = walk_over(LEADING_AXES(last) & ~row_axes, operands, RIGHT + 1);
    return product;
}

static bool is_padded(const Conv2d *conv) {
    return conv->y.pad_begin || conv->y.pad_end || conv->x.pad_begin || conv->x.pad_end;
}

/* An axis of one pixel may have any stride, and windows still move along it, through the padding. */
static int64_t image_stride(const View *image, int axis) {
    return image->shape.dims[axis] > 1 ? image->strides[axis] : 0;
}

static Product product_of_convolution(const Step *step, const Conv2d *conv) {
    const View *out = &step->outputs[0], *in = &step->inputs[0], *residual = step_input(step, RESIDUAL_INPUT);
    Product product = {*out,          *in,     .out_axis = 1, 1, .columns = conv->out_channels / conv->groups,
                       .conv = *conv, in->type};
    /* Codes and the differences between them are exact as halves too. */
    if (conv->quantized && !has_symmetric_weights(step->node)) product.element = INGOT_FLOAT16;
    View corners = *in, ys = {0}, xs = {0};
    product.left_y = image_stride(in, 2);
    product.left_x = image_stride(in, 3);
    corners.strides[2] = product.left_y * conv->y.stride;
    corners.strides[3] = product.left_x * conv->x.stride;
    if (is_padded(conv)) {
        ys.strides[2] = conv->y.stride;
        xs.strides[3] = conv->x.stride;
    }
    product.rows =
        walk_over(~AXIS_BIT(1), (const View *[]){out, &corners, residual, &ys, &xs}, WALK_OPERANDS);
    if (conv->groups > 1)
        product.items = (Walk){1,
                               {{conv->groups,
                                 {[OUT] = product.columns * out->strides[1],
                                  [LEFT] = conv->in_channels / conv->groups * in->strides[1],
                                  [RESIDUAL] = residual ? product.columns * residual->strides[1] : 0,
                                  [CHANNEL] = product.columns}}}};
    return product;
}

static bool is_matmul(const Node *node) {
    return node_is(node, FUSED_MATMUL) && holds_reals(node_input(node, 0));
}

static Product product_of_step(const Step *step) {
    Conv2d conv;
    if (gpu_conv_from_node(step->node, &conv)) return product_of_convolution(step, &conv);
    const View *right = &step->inputs[1];
    Product product =
        product_of_matrices(&step->outputs[0], &step->inputs[0], right, step_input(step, RESIDUAL_INPUT));
    if (value_is_constant(node_input(step->node, 1)) && product.items.depth == 0) {
        product.right.type = INGOT_NO_TYPE;
        product.element = product.left.type;
    }
    return product;
}

/* ---- Tiles ---- */

bool product_allows_tf32(const GpuDevice *gpu, const Conv2d *conv) {
    return !gpu->settings.no_tf32 && conv2d_depth(conv) > MAX_EXACT_DEPTH;
}

/* Without tensor cores, halves are widened once, on their way into shared memory. */
static Type tile_type(const Product *product, bool uses_mma) {
    return product->element == INGOT_FLOAT16 && !uses_mma ? INGOT_FLOAT32 : product->element;
}

/* Deeper rings help only copies that run in the background. Twins keep them, in order to test them. */
static int stages_of(const GpuInfo *info, const ProductTile *tile, bool uses_mma) {
    return info->capability >= 80 || (uses_mma && !info->capability) ? tile->stages : 2;
}

static int64_t blocks_of(const Product *product, const ProductTile *tile) {
    return walk_count(&product->items) * divide_up(walk_count(&product->rows), tile->rows) *
           divide_up(product->columns, tile->columns);
}

static bool can_use_tile(const GpuDevice *gpu, const ProductTile *tile, Type type, bool uses_mma) {
    const GpuInfo *info = &gpu->driver->info;
    int threads = tile->warps * WARP;
    size_t ring = (size_t)stages_of(info, tile, uses_mma) * (size_t)(tile->rows + tile->columns) *
                  tile->chunks * CHUNK_BYTES;
    size_t exchange = uses_mma && !info->capability ? 6 * sizeof(uint32_t) * threads : 0;
    if (threads > info->block_threads || ring + exchange > info->shared_bytes) return false;
    if (!uses_mma) return info->capability || tile->rows * tile->columns / threads <= MAX_OPENCL_SUMS;
    return !info->capability || info->capability >= (type == INGOT_FLOAT32 ? 80 : 75);
}

/* Round figures for one multiprocessor of NVIDIA's Ampere, from its data sheets rather than from measurement.
 * They only decide what is timed first, and what runs when nothing is timed. */
bool product_estimate(const Tactic *tactic, const Product *product, bool uses_mma, Cost *cost) {
    const double fetched_per_cycle = 32, stored_per_cycle = 16, latency = 500, resident_blocks = 3;
    const GpuInfo *info = &gpu_of(tactic)->driver->info;
    const ProductTile *tile = tactic->variant;
    Type type = tile_type(product, uses_mma);
    if (uses_mma && type == INGOT_FLOAT32 && !product_allows_tf32(gpu_of(tactic), &product->conv))
        return false;
    if (!can_use_tile(gpu_of(tactic), tile, type, uses_mma) || blocks_of(product, tile) > INT32_MAX)
        return false;
    int64_t step_bytes = (int64_t)tile->chunks * CHUNK_BYTES;
    double steps =
        (double)divide_up(conv2d_depth(&product->conv) * (int64_t)ingot_type_size(type), step_bytes);
    double area = tile->rows * tile->columns,
           multiplied_per_cycle = uses_mma ? 2048 : 256; /* in bytes of depth */
    double step =
        (double)step_bytes * (area / multiplied_per_cycle + (tile->rows + tile->columns) / fetched_per_cycle);
    double turns = (double)divide_up(blocks_of(product, tile), info->processors);
    double waiting =
        ceil(turns / resident_blocks) * latency * (1 + steps / (stages_of(info, tile, uses_mma) - 1));
    cost->cycles += fmax(turns * (steps * step + area / stored_per_cycle), waiting);
    return true;
}

/* ---- Kernels ---- */

/* Each filter is a row of whole chunks, in the order of the left factor's depth. All tiles share it. */
static void pack_right(Spec *spec, Product *product, bool uses_mma, Ending *ending) {
    const Conv2d *conv = &product->conv;
    Type type = product->element == INGOT_UINT8 ? INGOT_INT8 : product->element;
    int64_t row = round_up(conv2d_depth(conv), CHUNK_BYTES / (int64_t)ingot_type_size(type));
    bool is_coarse = !conv->quantized && (type == INGOT_FLOAT16 || uses_mma);
    product->right = spec_weights(spec, conv, type, (Shape){2, {conv->out_channels, row}},
                                  (WeightStrides){row, 1, conv->in_channels / conv->groups},
                                  is_coarse ? &ending->scales : NULL);
    product->right_axis = 1;
    product->right_column = row;
    if (conv->groups > 1) product->items.loops[0].strides[RIGHT] = product->columns * row;
}

static void spec_tile(Spec *spec, const ProductTile *tile, Type type, bool uses_mma) {
    spec_text(spec, "#define ELEMENT TYPE_%s\n", ingot_type_name(type));
    spec_integer(spec, "IS_INTEGER", type == INGOT_UINT8);
    spec_integer(spec, "USES_MMA", uses_mma);
    spec_integer(spec, "TILE_ROWS", tile->rows);
    spec_integer(spec, "TILE_COLUMNS", tile->columns);
    spec_integer(spec, "CHUNKS", tile->chunks);
    spec_integer(spec, "STAGES", stages_of(&spec->gpu->driver->info, tile, uses_mma));
    spec_integer(spec, "WARPS_DOWN", tile->warps_down);
}

static void spec_factors(Spec *spec, const Product *product, Type type) {
    const Conv2d *conv = &product->conv;
    int64_t channels = conv->in_channels / conv->groups,
            right_depth = product->right.shape.dims[product->right_axis];
    spec_window(spec, &conv->y, &conv->x);
    spec_integer(spec, "IS_PADDED", is_padded(conv));
    spec_integer(spec, "PADDING", input_zero_point(spec->step->node));
    spec_integer(spec, "TAPS", conv2d_taps(conv));
    spec_integer(spec, "CHANNELS", channels);
    spec_integer(spec, "DEPTH", conv2d_depth(conv));
    spec_integer(spec, "LEFT_Y", product->left_y);
    spec_integer(spec, "LEFT_X", product->left_x);
    spec_integer(spec, "LEFT_PIECE", lanes_for(channels, type));
    spec_integer(spec, "RIGHT_DEPTH", right_depth);
    spec_integer(spec, "RIGHT_PIECE", lanes_for(right_depth, type));
    spec_integer(spec, "RIGHT_COLUMN", product->right_column);
}

void spec_product(Spec *spec, const Product *product, bool uses_mma, const Ending *ending) {
    static const char *const names[WALK_OPERANDS][2] = {{"OUT_ITEM", "OUT_ROW"},
                                                        {"LEFT_ITEM", "LEFT_ROW"},
                                                        {"RESIDUAL_ITEM", "RESIDUAL_ROW"},
                                                        {"RIGHT_ITEM", "ROW_Y"},
                                                        {"CHANNEL_OF_ITEM", "ROW_X"}};
    const ProductTile *tile = spec->step->tactic->variant;
    Type type = tile_type(product, uses_mma);
    spec_operand(spec, "out", &product->out, product->out_axis);
    spec_operand(spec, "left", &product->left, product->left_axis);
    spec_operand(spec, "right", &product->right, product->right_axis);
    spec_ending(spec, ending, product->out_axis);
    spec_tile(spec, tile, type, uses_mma);
    spec_factors(spec, product, type);
    for (int i = 0; i < WALK_OPERANDS; i++) {
        spec_offsets(spec, names[i][0], &product->items, i);
        spec_offsets(spec, names[i][1], &product->rows, i);
    }
    int64_t own_columns = tile->columns / (tile->warps / tile->warps_down) / 4;
    spec_integer(spec, "HAS_ITEMS", product->items.depth > 0);
    spec_integer(spec, "COLUMNS", product->columns);
    spec_integer(spec, "LANES", min64(lanes_for(product->columns, product->out.type), own_columns));
    spec_launch(
        spec, uses_mma ? "product_mma" : "product_tiled",
        FILES("activation.cl", "epilogue.cl", "instructions.cl", "gemm.cl"),
        (Geometry){blocks_of(product, tile), (int64_t)tile->warps * WARP, walk_count(&product->rows)});
}

/* ---- The methods ---- */

bool product_lay_out(const Node *node, const View *inputs, Access *wanted) {
    if (!is_matmul(node)) return gpu_conv_lay_out(node, inputs, wanted);
    wanted[0] = ALONG(inputs[0].shape.rank - 1);
    wanted[1] = ANY_LAYOUT;
    if (node_input(node, RESIDUAL_INPUT)) wanted[RESIDUAL_INPUT] = ANY_LAYOUT;
    wanted[node->input_count] = ALONG(node->outputs[0]->tensor.shape.rank - 1);
    return true;
}

static bool estimate(const Tactic *tactic, const Step *step, Cost *cost) {
    Product product = product_of_step(step);
    if (conv2d_is_depthwise(&product.conv)) cost->cycles = LAST_RESORT;
    return product_estimate(tactic, &product, tactic->method != &tiled_method.method, cost);
}

static void specify(Spec *spec) {
    Product product = product_of_step(spec->step);
    bool uses_mma = spec->step->tactic->method != &tiled_method.method;
    Ending ending = ending_of_step(spec, input_zero_point(spec->step->node));
    if (product.right.type == INGOT_NO_TYPE) pack_right(spec, &product, uses_mma, &ending);
    spec_product(spec, &product, uses_mma, &ending);
}

const GpuMethod tiled_method = {GPU_METHOD("tiled"), product_lay_out, estimate, specify, product_tile_at};
const GpuMethod mma_method = {GPU_METHOD("mma"), product_lay_out, estimate, specify, product_tile_at};
const GpuMethod mma_twin_method = {GPU_METHOD("mma", .on_request = true), product_lay_out, estimate, specify,
                                   product_tile_at};
