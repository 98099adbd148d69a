/* Convolutions (as implicit GEMMs) and MatMuls, with and without tensor cores. */
#include "backend/gpu/methods/gemm.h"

#include <math.h>

/* The operands of the two walks. Rows also track their pixel, and batches their first channel. */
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
    MAX_OPENCL_ACCUMULATORS = 32 /* for one thread: the GPUs of phones have few registers */
};

/* For a depthwise convolution, which fills one column of a tile and has a method of its own. */
#define LAST_RESORT 1e12

/* Each ring fits the 48 KiB that a CUDA kernel may declare. Small tiles are for small maps at batch 1, where
 * few blocks run and each waits on memory, so they fetch further ahead. */
static const GpuTile tiles[] = {
    {{"128x128"}, 128, 128, 4, 3, 8, 2}, {{"128x64"}, 128, 64, 4, 3, 4, 2}, {{"128x32"}, 128, 32, 4, 3, 4, 4},
    {{"128x16"}, 128, 16, 4, 3, 4, 4},   {{"64x64"}, 64, 64, 8, 3, 4, 2},   {{"64x32"}, 64, 32, 8, 4, 4, 4},
    {{"32x32"}, 32, 32, 8, 4, 4, 2},
};

const Variant *gemm_tile_at(size_t index) {
    return index < COUNT_OF(tiles) ? &tiles[index].variant : NULL;
}

/* ---- From nodes to GEMMs ---- */

GpuGemm gemm_of_matrices(const View *out, const View *left, const View *right, const View *residual) {
    int last = out->shape.rank - 1, left_last = left->shape.rank - 1, right_last = right->shape.rank - 1;
    bool is_fp16 = left->type == INGOT_FLOAT16 && right->type == INGOT_FLOAT16;
    GpuGemm gemm = {
        *out,
        *left,
        *right,
        last,
        left_last,
        right_last - 1,
        .columns = out->shape.dims[last],
        right->strides[right_last],
        conv2d_of_matmul(out->shape.dims[last - 1], left->shape.dims[left_last], out->shape.dims[last]),
        is_fp16 ? INGOT_FLOAT16 : INGOT_FLOAT32};
    /* Every axis along which the right matrix stays put counts as rows. */
    View lefts = view_broadcast(left, &out->shape), rights = view_broadcast(right, &out->shape);
    unsigned row_axes = AXIS_BIT(last - 1);
    for (int i = 0; i < last; i++)
        row_axes |= rights.strides[i] == 0 ? AXIS_BIT(i) : 0;
    const View *operands[] = {out, &lefts, residual, &rights};
    gemm.rows = walk_over(row_axes, operands, RIGHT);
    gemm.batches = walk_over(LEADING_AXES(last) & ~row_axes, operands, RIGHT + 1);
    return gemm;
}

static bool is_padded(const Conv2d *conv) {
    return conv->y.pad_begin || conv->y.pad_end || conv->x.pad_begin || conv->x.pad_end;
}

/* An axis of one pixel may have any stride, and windows still move along it, through the padding. */
static int64_t image_stride(const View *image, int axis) {
    return image->shape.dims[axis] > 1 ? image->strides[axis] : 0;
}

static GpuGemm gemm_of_convolution(const Step *step, const Conv2d *conv) {
    const View *out = &step->outputs[0], *in = &step->inputs[0], *residual = step_input(step, RESIDUAL_INPUT);
    GpuGemm gemm = {*out,          *in,     .out_axis = 1, 1, .columns = conv->out_channels / conv->groups,
                    .conv = *conv, in->type};
    /* 8-bit values, and the differences between them, are exact in FP16 too. */
    if (conv->quantized && !has_symmetric_weights(step->node)) gemm.element = INGOT_FLOAT16;
    View corners = *in, ys = {0}, xs = {0};
    gemm.left_y = image_stride(in, 2);
    gemm.left_x = image_stride(in, 3);
    corners.strides[2] = gemm.left_y * conv->y.stride;
    corners.strides[3] = gemm.left_x * conv->x.stride;
    if (is_padded(conv)) {
        ys.strides[2] = conv->y.stride;
        xs.strides[3] = conv->x.stride;
    }
    gemm.rows = walk_over(~AXIS_BIT(1), (const View *[]){out, &corners, residual, &ys, &xs}, WALK_OPERANDS);
    if (conv->groups > 1)
        gemm.batches = (Walk){1,
                              {{conv->groups,
                                {[OUT] = gemm.columns * out->strides[1],
                                 [LEFT] = conv->in_channels / conv->groups * in->strides[1],
                                 [RESIDUAL] = residual ? gemm.columns * residual->strides[1] : 0,
                                 [CHANNEL] = gemm.columns}}}};
    return gemm;
}

static bool is_matmul(const Node *node) {
    return node_is(node, FUSED_MATMUL) && holds_floats(node_input(node, 0));
}

static GpuGemm gemm_of_step(const Step *step) {
    Conv2d conv;
    if (gpu_conv_from_node(step->node, &conv)) return gemm_of_convolution(step, &conv);
    const View *right = &step->inputs[1];
    GpuGemm gemm =
        gemm_of_matrices(&step->outputs[0], &step->inputs[0], right, step_input(step, RESIDUAL_INPUT));
    if (value_is_constant(node_input(step->node, 1)) && gemm.batches.depth == 0) {
        gemm.right.type = INGOT_NO_TYPE;
        gemm.element = gemm.left.type;
    }
    return gemm;
}

/* ---- Tiles ---- */

bool gemm_allows_tf32(const GpuDevice *gpu, const Conv2d *conv) {
    return !gpu->settings.no_tf32 && conv2d_depth(conv) > MAX_EXACT_DEPTH;
}

/* Without tensor cores, FP16 is widened once, on its way into shared memory. */
static Type tile_type(const GpuGemm *gemm, bool uses_mma) {
    return gemm->element == INGOT_FLOAT16 && !uses_mma ? INGOT_FLOAT32 : gemm->element;
}

/* Deeper rings help only copies that run in the background. The emulation of tensor cores keeps them, in
 * order to test them. */
static int stages_of(const GpuInfo *info, const GpuTile *tile, bool uses_mma) {
    return info->capability >= 80 || (uses_mma && !info->capability) ? tile->stages : 2;
}

static int64_t blocks_of(const GpuGemm *gemm, const GpuTile *tile) {
    return walk_count(&gemm->batches) * divide_up(walk_count(&gemm->rows), tile->rows) *
           divide_up(gemm->columns, tile->columns);
}

static bool can_use_tile(const GpuDevice *gpu, const GpuTile *tile, Type type, bool uses_mma) {
    const GpuInfo *info = &gpu->driver->info;
    int threads = tile->warps * WARP;
    size_t ring = (size_t)stages_of(info, tile, uses_mma) * (size_t)(tile->rows + tile->columns) *
                  tile->chunks * CHUNK_BYTES;
    size_t exchange = uses_mma && !info->capability ? 6 * sizeof(uint32_t) * threads : 0;
    if (threads > info->block_threads || ring + exchange > info->shared_bytes) return false;
    if (!uses_mma) return info->capability || tile->rows * tile->columns / threads <= MAX_OPENCL_ACCUMULATORS;
    return !info->capability || info->capability >= (type == INGOT_FLOAT32 ? 80 : 75);
}

/* Round figures for one multiprocessor of NVIDIA's Ampere, from its data sheets rather than from measurement.
 * They only decide what is timed first, and what runs when nothing is timed. */
bool gemm_estimate(const Tactic *tactic, const GpuGemm *gemm, bool uses_mma, Cost *cost) {
    const double fetched_per_cycle = 32, stored_per_cycle = 16, latency = 500, resident_blocks = 3;
    const GpuInfo *info = &gpu_of(tactic)->driver->info;
    const GpuTile *tile = tactic->variant;
    Type type = tile_type(gemm, uses_mma);
    if (uses_mma && type == INGOT_FLOAT32 && !gemm_allows_tf32(gpu_of(tactic), &gemm->conv)) return false;
    if (!can_use_tile(gpu_of(tactic), tile, type, uses_mma) || blocks_of(gemm, tile) > INT32_MAX)
        return false;
    int64_t step_bytes = (int64_t)tile->chunks * CHUNK_BYTES;
    double steps = (double)divide_up(conv2d_depth(&gemm->conv) * (int64_t)ingot_type_size(type), step_bytes);
    double area = tile->rows * tile->columns,
           multiplied_per_cycle = uses_mma ? 2048 : 256; /* in bytes of depth */
    double step =
        (double)step_bytes * (area / multiplied_per_cycle + (tile->rows + tile->columns) / fetched_per_cycle);
    double turns = (double)divide_up(blocks_of(gemm, tile), info->processors);
    double waiting =
        ceil(turns / resident_blocks) * latency * (1 + steps / (stages_of(info, tile, uses_mma) - 1));
    cost->cycles += fmax(turns * (steps * step + area / stored_per_cycle), waiting);
    return true;
}

/* ---- Kernels ---- */

/* Each filter is a row of whole chunks, in the order of the left operand's depth. All tiles share it. */
static void pack_right(Spec *spec, GpuGemm *gemm, bool uses_mma, GpuEpilogue *epilogue) {
    const Conv2d *conv = &gemm->conv;
    Type type = gemm->element == INGOT_UINT8 ? INGOT_INT8 : gemm->element;
    int64_t row = round_up(conv2d_depth(conv), CHUNK_BYTES / (int64_t)ingot_type_size(type));
    bool is_coarse = !conv->quantized && (type == INGOT_FLOAT16 || uses_mma);
    gemm->right = spec_weights(spec, conv, type, (Shape){2, {conv->out_channels, row}},
                               (WeightStrides){row, 1, conv->in_channels / conv->groups},
                               is_coarse ? &epilogue->scales : NULL);
    gemm->right_axis = 1;
    gemm->right_column = row;
    if (conv->groups > 1) gemm->batches.loops[0].strides[RIGHT] = gemm->columns * row;
}

static void spec_tile(Spec *spec, const GpuTile *tile, Type type, bool uses_mma) {
    spec_text(spec, "#define ELEMENT TYPE_%s\n", ingot_type_name(type));
    spec_integer(spec, "IS_INTEGER", type == INGOT_UINT8);
    spec_integer(spec, "USES_MMA", uses_mma);
    spec_integer(spec, "TILE_ROWS", tile->rows);
    spec_integer(spec, "TILE_COLUMNS", tile->columns);
    spec_integer(spec, "CHUNKS", tile->chunks);
    spec_integer(spec, "STAGES", stages_of(&spec->gpu->driver->info, tile, uses_mma));
    spec_integer(spec, "WARPS_DOWN", tile->warps_down);
}

static void spec_gemm_operands(Spec *spec, const GpuGemm *gemm, Type type) {
    const Conv2d *conv = &gemm->conv;
    int64_t channels = conv->in_channels / conv->groups,
            right_depth = gemm->right.shape.dims[gemm->right_axis];
    spec_window(spec, &conv->y, &conv->x);
    spec_integer(spec, "IS_PADDED", is_padded(conv));
    spec_integer(spec, "PADDING", input_zero_point(spec->step->node));
    spec_integer(spec, "TAPS", conv2d_taps(conv));
    spec_integer(spec, "CHANNELS", channels);
    spec_integer(spec, "DEPTH", conv2d_depth(conv));
    spec_integer(spec, "LEFT_Y", gemm->left_y);
    spec_integer(spec, "LEFT_X", gemm->left_x);
    spec_integer(spec, "LEFT_PIECE", lanes_for(channels, type));
    spec_integer(spec, "RIGHT_DEPTH", right_depth);
    spec_integer(spec, "RIGHT_PIECE", lanes_for(right_depth, type));
    spec_integer(spec, "RIGHT_COLUMN", gemm->right_column);
}

void spec_gemm(Spec *spec, const GpuGemm *gemm, bool uses_mma, const GpuEpilogue *epilogue) {
    static const char *const names[WALK_OPERANDS][2] = {{"OUT_BATCH", "OUT_ROW"},
                                                        {"LEFT_BATCH", "LEFT_ROW"},
                                                        {"RESIDUAL_BATCH", "RESIDUAL_ROW"},
                                                        {"RIGHT_BATCH", "ROW_Y"},
                                                        {"CHANNEL_OF_BATCH", "ROW_X"}};
    const GpuTile *tile = spec->step->tactic->variant;
    Type type = tile_type(gemm, uses_mma);
    spec_operand(spec, "out", &gemm->out, gemm->out_axis);
    spec_operand(spec, "left", &gemm->left, gemm->left_axis);
    spec_operand(spec, "right", &gemm->right, gemm->right_axis);
    spec_epilogue(spec, epilogue, gemm->out_axis);
    spec_tile(spec, tile, type, uses_mma);
    spec_gemm_operands(spec, gemm, type);
    for (int i = 0; i < WALK_OPERANDS; i++) {
        spec_offsets(spec, names[i][0], &gemm->batches, i);
        spec_offsets(spec, names[i][1], &gemm->rows, i);
    }
    int64_t own_columns = tile->columns / (tile->warps / tile->warps_down) / 4;
    spec_integer(spec, "IS_BATCHED", gemm->batches.depth > 0);
    spec_integer(spec, "COLUMNS", gemm->columns);
    spec_integer(spec, "LANES", min64(lanes_for(gemm->columns, gemm->out.type), own_columns));
    spec_launch(spec, uses_mma ? "gemm_mma" : "gemm_tiled",
                FILES("activation.cl", "epilogue.cl", "instructions.cl", "gemm.cl"),
                (LaunchConfig){blocks_of(gemm, tile), (int64_t)tile->warps * WARP, walk_count(&gemm->rows)});
}

/* ---- The methods ---- */

bool gemm_lay_out(const Node *node, const View *inputs, Access *wanted) {
    if (!is_matmul(node)) return gpu_conv_lay_out(node, inputs, wanted);
    wanted[0] = ALONG(inputs[0].shape.rank - 1);
    wanted[1] = ANY_LAYOUT;
    if (node_input(node, RESIDUAL_INPUT)) wanted[RESIDUAL_INPUT] = ANY_LAYOUT;
    wanted[node->input_count] = ALONG(node->outputs[0]->tensor.shape.rank - 1);
    return true;
}

static bool estimate(const Tactic *tactic, const Step *step, Cost *cost) {
    GpuGemm gemm = gemm_of_step(step);
    if (conv2d_is_depthwise(&gemm.conv)) cost->cycles = LAST_RESORT;
    return gemm_estimate(tactic, &gemm, tactic->method != &tiled_method.method, cost);
}

static void specify(Spec *spec) {
    GpuGemm gemm = gemm_of_step(spec->step);
    bool uses_mma = spec->step->tactic->method != &tiled_method.method;
    GpuEpilogue epilogue = epilogue_of_step(spec, input_zero_point(spec->step->node));
    if (gemm.right.type == INGOT_NO_TYPE) pack_right(spec, &gemm, uses_mma, &epilogue);
    spec_gemm(spec, &gemm, uses_mma, &epilogue);
}

const GpuMethod tiled_method = {GPU_METHOD("tiled"), gemm_lay_out, estimate, specify, gemm_tile_at};
const GpuMethod mma_method = {GPU_METHOD("mma"), gemm_lay_out, estimate, specify, gemm_tile_at};
const GpuMethod mma_emulated_method = {GPU_METHOD("mma", .on_request = true), gemm_lay_out, estimate, specify,
                                       gemm_tile_at};
