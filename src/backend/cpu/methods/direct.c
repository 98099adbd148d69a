/* Convolution as an implicit GEMM whose rows are output pixels.
 *
 * `direct` fills an indirection buffer, which points each tap of each pixel at its input, or at zeros. That
 * is too slow for a network's first layer, where a tap has three channels and the input is usually planar. So
 * `stem` first copies a band of rows into padded, channels-last form, in which a whole row of the window is
 * one tap. `direct8` and `stem8` do the same in INT8. `direct16` and `stem16` are INT8 too, not FP16: they
 * widen it to int16. */
#include <string.h>

#include "backend/cpu/methods/copy.h"
#include "backend/cpu/methods/int8_packing.h"
#include "backend/cpu/methods/paired.h"

typedef struct Direct {
    CpuGemm gemm;
    Conv2d conv;
    ConvEpilogue epilogue;
    int64_t pixel_depth; /* the elements of an input pixel that a panel has weights for */
} Direct;

static Status pack_panels(const Step *step, void *packed) {
    const Direct *direct = step->state;
    const Panels *panels = &direct->gemm.panels;
    if (direct->conv.quantized)
        return int8_panels_pack(step, &direct->conv, direct->pixel_depth, panels, packed);
    for (int64_t panel = 0; panel < panels_count(panels); panel++)
        conv_pack_panel(step, &direct->conv, panels, panel,
                        (float *)((char *)packed + panel * panel_bytes(panels)));
    return panels->tile->kind == TILE_PAIRED ? paired_finish_packing(panels, packed) : INGOT_OK;
}

static bool start_gemm(const Tactic *tactic, const Step *step, Direct *direct) {
    const Tile *tile = tactic->variant;
    Conv2d *conv = &direct->conv;
    if (!cpu_conv_from_node(step->node, conv) || conv2d_is_depthwise(conv) ||
        conv->quantized != tile_is_quantized(tile))
        return false;
    direct->gemm = (CpuGemm){NULL, conv_panels(conv, tile), conv->batch, conv->y.output * conv->x.output};
    direct->pixel_depth = direct->gemm.panels.depth;
    /* Two kinds of tile round differently. Where the pixels are the batch, its size would sway the choice,
     * and with that a sample's result. */
    if (tile->kind != TILE_PAIRED && tile->kind != TILE_COLUMN) return true;
    return direct->gemm.rows > 1 && !batch_is_row(step, conv) &&
           (tile->kind == TILE_COLUMN || paired_plan(step, &direct->gemm.panels));
}

static bool tile_can_read(const Panels *panels) {
    if (panels->tile->kind == TILE_COLUMN)
        return panels->columns <= panels->tile->rows / 4 /* each reads the input again */;
    if (panels->tile->kind == TILE_INT16) return panels->groups == 1 && panels->depth >= WIDENED_AT_A_TIME;
    return panels->tile->kind != TILE_INT8 || panels->depth >= QUAD;
}

static Band band_of_block(const Step *step, const Queue *queue, const GemmBlock *block) {
    return block->band ? *block->band : whole_band(step, queue, block->sample);
}

static void convolve_band(const Step *step, const Queue *queue, const Band *band, CpuWorker *worker) {
    int64_t width = ((const Direct *)step->state)->conv.x.output;
    multiply_band(step, queue, band, band->first * width, (band->end - band->first) * width, worker);
}

/* ---- Direct ---- */

static void locate_pixels(const Step *step, const Queue *queue, GemmBlock *block) {
    const Direct *direct = step->state;
    const WindowAxis *y = &direct->conv.y, *x = &direct->conv.x;
    Band band = band_of_block(step, queue, block);
    PaddedImage image = conv_input(step, queue, &direct->conv, &band, block->scratch);
    int64_t height = indirection_height(block->rows, direct->gemm.panels.tile),
            out_y = block->first / x->output, out_x = block->first % x->output;
    for (int64_t done = 0, count; done < block->rows; done += count, out_y++, out_x = 0) {
        count = min64(x->output - out_x, block->rows - done);
        for (int64_t ky = 0; ky < y->kernel; ky++)
            for (int64_t kx = 0; kx < x->kernel; kx++)
                padded_row(&image, out_y * y->stride + ky * y->dilation, out_x * x->stride + kx * x->dilation,
                           x->stride, count, block->indirection + (ky * x->kernel + kx) * height + done);
    }
    /* What the next block reads for the first time is mostly the input after this block's last tap. */
    const void *last = block->indirection[(direct->gemm.panels.taps - 1) * height + block->rows - 1];
    if (!band.warm_in && last != image.zeros &&
        image.pixel_bytes <= 2 * (int64_t)conv_pixel_bytes(&direct->conv)) {
        block->ahead = last;
        block->ahead_bytes = (size_t)(block->rows * x->stride * image.pixel_bytes);
    }
    block->output = conv_output(step, queue, &direct->conv, &direct->epilogue, &band, block->first);
}

static bool plan_direct(const Tactic *tactic, const Step *step, Direct *direct) {
    if (!start_gemm(tactic, step, direct) || !view_allows(&step->inputs[0], PIXELS)) return false;
    const Conv2d *conv = &direct->conv;
    if (!tile_can_read(&direct->gemm.panels)) return false;
    int64_t new_pixels = min64(conv->y.stride, conv->y.kernel) * min64(conv->x.stride, conv->x.kernel);
    direct->gemm.locate = locate_pixels;
    direct->gemm.scratch_bytes = conv_pixel_bytes(conv);
    direct->gemm.block_rows = gemm_block_rows(&direct->gemm, new_pixels * conv->in_channels);
    return true;
}

static bool direct_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    if (!cpu_conv_from_node(node, &(Conv2d){0})) return false;
    conv_want_pixels(node, wanted);
    return true;
}

/* ---- Stem ---- */

enum {
    BAND_PIXELS = 512
};

static bool is_stem(const Conv2d *conv) {
    return conv->in_channels <= MAX_STEM_CHANNELS && conv->groups == 1 && conv->x.dilation == 1;
}

/* uint8 is staged as a quad for each pixel. */
static int64_t staged_pixel_bytes(const Conv2d *conv) {
    return conv->quantized ? QUAD : (int64_t)conv_pixel_bytes(conv);
}

static void stage_row(const Step *step, const RowBuffer *input, int64_t in_y, int zero, char *staged) {
    const Conv2d *conv = &((const Direct *)step->state)->conv;
    const int64_t *strides = step->inputs[0].strides;
    int64_t channels = conv->in_channels, width = window_reach(&conv->x, conv->x.output),
            pixel = staged_pixel_bytes(conv);
    int64_t left = min64(conv->x.pad_begin, width),
            real = in_y >= 0 && in_y < conv->y.input ? min64(conv->x.input, width - left) : 0;
    memset(staged, zero, (size_t)(left * pixel));
    memset(staged + (left + real) * pixel, zero, (size_t)((width - left - real) * pixel));
    if (real == 0) return;
    Plane plane = {real,
                   channels,
                   {staged + left * pixel, row_at(input, in_y)},
                   {channels, strides[batch_is_row(step, conv) ? 0 : 3]},
                   {1, strides[1]}};
    if (conv->quantized)
        KERNELS(quantized_kernels, step->tactic)->make_quads(&plane);
    else
        copy_plane(KERNELS(elementwise_kernels, step->tactic), &plane, sizeof(float));
}

static void locate_in_band(const Step *step, const Queue *queue, GemmBlock *block) {
    const Direct *direct = step->state;
    const Conv2d *conv = &direct->conv;
    const WindowAxis y = conv->y, x = conv->x;
    int64_t height = indirection_height(block->rows, step->tactic->variant);
    int64_t rows = block->rows / x.output, top = block->first / x.output * y.stride - y.pad_begin;
    int64_t row_bytes = window_reach(&x, x.output) * staged_pixel_bytes(conv),
            step_bytes = x.stride * staged_pixel_bytes(conv);
    char *staged = block->scratch;
    Band band = band_of_block(step, queue, block);
    block->output = conv_output(step, queue, conv, &direct->epilogue, &band, block->first);
    for (int64_t row = 0; row < window_reach(&y, rows); row++)
        stage_row(step, &band.in, top + row, block->output.input_quant.zero_point, staged + row * row_bytes);
    for (int64_t ky = 0; ky < y.kernel; ky++)
        for (int64_t row = 0; row < rows; row++)
            point_along(block->indirection + ky * height + row * x.output, x.output,
                        staged + (row * y.stride + ky * y.dilation) * row_bytes, step_bytes);
}

static bool plan_stem(const Tactic *tactic, const Step *step, Direct *direct) {
    if (!start_gemm(tactic, step, direct) || !is_stem(&direct->conv)) return false;
    const Conv2d *conv = &direct->conv;
    CpuGemm *gemm = &direct->gemm;
    /* Bands overlap by the window's height less its stride, so a band is several times that tall. */
    int64_t overlap = window_reach(&conv->y, 1) - conv->y.stride;
    int64_t rows = min64(max64(divide_up(BAND_PIXELS, conv->x.output), 4 * overlap / conv->y.stride),
                         conv->y.output),
            band_pixels;
    double row_work = (double)conv->x.output * (double)conv2d_taps(conv) * (double)conv->in_channels;
    if (row_work > MOST_UNIT_WORK) return false;
    rows = clamp64((int64_t)(MOST_UNIT_WORK / 8 / row_work), 1, rows);
    if (!CHECKED_MUL(window_reach(&conv->y, rows), window_reach(&conv->x, conv->x.output), &band_pixels) ||
        band_pixels > MAX_ELEMENTS)
        return false;
    gemm->locate = locate_in_band;
    gemm->panels.taps = conv->y.kernel;
    if (conv->quantized) direct->pixel_depth = QUAD;
    gemm->panels.depth = conv->x.kernel * direct->pixel_depth;
    gemm->block_rows = rows * conv->x.output;
    gemm->scratch_bytes = (size_t)(band_pixels * staged_pixel_bytes(conv));
    return tile_can_read(&gemm->panels);
}

static bool stem_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    Conv2d conv;
    if (!cpu_conv_from_node(node, &conv) || !is_stem(&conv)) return false;
    conv_want_pixels(node, wanted);
    wanted[0] = ANY_LAYOUT;
    return true;
}

/* ---- The methods ---- */

static bool plan(const Tactic *tactic, const Step *step, Direct *direct) {
    const CpuMethod *method = cpu_method_of(tactic);
    bool stages_rows = method == &stem_method || method == &stem8_method || method == &stem16_method;
    return (stages_rows ? plan_stem : plan_direct)(tactic, step, direct);
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    Direct direct;
    if (!plan(tactic, step, &direct)) return false;
    *cost = gemm_cost(tactic, &direct.gemm);
    if (direct.gemm.panels.tile->kind == TILE_PAIRED && weights_cancel(step->node))
        cost->cycles *= LAST_RESORT;
    return true;
}

static Status prepare(Step *step) {
    Direct direct;
    plan(step->tactic, step, &direct);
    direct.epilogue = conv_epilogue(step->node, &direct.conv);
    Panels *panels = &direct.gemm.panels;
    if (direct.conv.quantized) TRY(int8_panels_measure(step, &direct.conv, direct.pixel_depth, panels));
    TRY(KEEP_STATE(step, &direct));
    const char *format = region_format(&step->memory, "%s %d %ld", step->tactic->method->name,
                                       panels->tile->columns, (long)direct.conv.groups);
    return pack_weights(step, format, packed_bytes(panels), pack_panels);
}

#define METHOD(name)                                                                                         \
    { name, applies, prepare, enqueue_gemm, conv_step_cycles }

const CpuMethod direct_method = {METHOD("direct"), direct_lay_out, PER_TILE, convolve_band};
const CpuMethod paired_direct_method = {METHOD("paired"), NULL, PER_PAIRED_TILE, convolve_band};
const CpuMethod column_method = {METHOD("column"), NULL, PER_COLUMN_TILE, convolve_band};
const CpuMethod direct8_method = {METHOD("direct8"), NULL, PER_INT8_TILE, convolve_band};
const CpuMethod direct16_method = {METHOD("direct16"), NULL, PER_INT16_TILE, convolve_band, SATURATING_DOT};
const CpuMethod stem_method = {METHOD("stem"), stem_lay_out, PER_TILE, convolve_band};
const CpuMethod stem8_method = {METHOD("stem8"), NULL, PER_INT8_TILE, convolve_band};
const CpuMethod stem16_method = {METHOD("stem16"), NULL, PER_INT16_TILE, convolve_band, SATURATING_DOT};
