/* Depthwise convolution. The padded input under a band of output rows becomes an indirection buffer, so
 * that the kernel has no edges to think about. */
#include "backend/cpu/methods/int8_packing.h"

enum {
    BAND_ROWS = 4
};

typedef struct Depthwise {
    Conv2d conv;
    ConvEpilogue epilogue;
    int64_t indirection_width;
    size_t zeros_at, workspace_bytes; /* the indirection buffer comes first */
} Depthwise;

static bool uses_dot(const Tactic *tactic) {
    return tactic->method == &depthwise8_method.method;
}

static const DepthwiseKernel *kernel_of(const Tactic *tactic) {
    return uses_dot(tactic) ? DOT_KERNELS(dot_depthwise_kernel, tactic) : tactic->variant;
}

static bool suits_dot(const Step *step, const Conv2d *conv) {
    const WindowAxis *y = &conv->y, *x = &conv->x;
    return conv->quantized && !node_input(step->node, WEIGHT_ZERO_POINT_INPUT) && x->kernel == 3 &&
           y->kernel == 3 && x->stride <= 2 && y->dilation == 1 && x->dilation == 1;
}

static bool plan(const Tactic *tactic, const Step *step, Depthwise *depthwise) {
    const DepthwiseKernel *kernel = kernel_of(tactic);
    if (!cpu_conv_from_node(step->node, &depthwise->conv) || !conv2d_is_depthwise(&depthwise->conv))
        return false;
    const Conv2d *conv = &depthwise->conv;
    if (step->outputs[0].type == INGOT_INT32 || (conv->quantized && conv2d_taps(conv) > MAX_DEPTHWISE_TAPS))
        return false;
    if (uses_dot(tactic) && !suits_dot(step, conv)) return false;
    double vectors = (double)divide_up(conv->groups, KERNELS(gemm_kernels, tactic)->lanes);
    if ((double)conv->x.output * (double)conv2d_taps(conv) * vectors > MOST_UNIT_WORK) return false;
    depthwise->indirection_width = window_reach(&conv->x, round_up(conv->x.output, kernel->span));
    if (depthwise->indirection_width > MAX_ELEMENTS / window_reach(&conv->y, BAND_ROWS)) return false;
    depthwise->workspace_bytes = 0;
    carve(&depthwise->workspace_bytes, window_reach(&conv->y, BAND_ROWS) * depthwise->indirection_width,
          sizeof(void *));
    depthwise->zeros_at = carve(&depthwise->workspace_bytes, 1, conv_pixel_bytes(conv));
    return true;
}

/* The dot product is quicker, but works on at least two vectors of channels. */
static double column_cost(const Tactic *tactic, const Conv2d *conv) {
    int64_t vectors = divide_up(conv->groups, KERNELS(gemm_kernels, tactic)->lanes);
    return uses_dot(tactic) ? (double)round_up(vectors, 2) * 0.75 : (double)vectors;
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    Depthwise depthwise;
    if (!plan(tactic, step, &depthwise)) return false;
    *cost = (Cost){(double)depthwise.indirection_width * column_cost(tactic, &depthwise.conv),
                   depthwise.workspace_bytes};
    return true;
}

/* Bound by loads, of which a core does half as many as multiply-adds. */
static double step_cycles(const Step *step, double multiply_adds) {
    (void)step;
    return 2 * multiply_adds;
}

static int64_t floats_per_channel(const Conv2d *conv) {
    return conv2d_taps(conv) + (conv->quantized ? CHANNEL_PARAM_ROWS : 0);
}

static Status pack(const Step *step, void *packed) {
    const Conv2d *conv = &((const Depthwise *)step->state)->conv;
    int64_t lanes = KERNELS(gemm_kernels, step->tactic)->lanes, taps = conv2d_taps(conv);
    for (int64_t c = 0; c < conv->groups; c++) {
        float *lane = (float *)packed + c / lanes * lanes * floats_per_channel(conv) + c % lanes;
        if (!conv->quantized) {
            for (int64_t tap = 0; tap < taps; tap++)
                lane[tap * lanes] = ((const float *)node_input(step->node, 1)->tensor.data)[c * taps + tap];
            continue;
        }
        int16_t filter[MAX_DEPTHWISE_TAPS];
        read_int8_filter(step->node, c, filter, lane, lanes);
        for (int64_t tap = 0; tap < taps; tap++)
            lane[(CHANNEL_PARAM_ROWS + tap) * lanes] = filter[tap];
    }
    return INGOT_OK;
}

static Status pack_quads(const Step *step, void *packed) {
    const Conv2d *conv = &((const Depthwise *)step->state)->conv;
    int64_t width = (int64_t)QUAD * KERNELS(gemm_kernels, step->tactic)->lanes;
    for (int64_t c = 0; c < conv->groups; c++) {
        int32_t *lane = (int32_t *)packed + c / width * width * DOT_DEPTHWISE_ROWS + c % width;
        int16_t filter[MAX_DEPTHWISE_TAPS];
        read_int8_filter(step->node, c, filter, lane, width);
        for (int64_t tap = 0; tap < 9; tap++)
            ((int8_t *)&lane[(CHANNEL_PARAM_ROWS + tap % 3) * width])[tap / 3] = (int8_t)filter[tap];
    }
    return INGOT_OK;
}

static Status prepare(Step *step) {
    Depthwise depthwise;
    plan(step->tactic, step, &depthwise);
    const Conv2d *conv = &depthwise.conv;
    depthwise.epilogue = conv_epilogue(step->node, conv);
    TRY(KEEP_STATE(step, &depthwise));
    int64_t lanes = KERNELS(gemm_kernels, step->tactic)->lanes;
    if (uses_dot(step->tactic))
        return pack_weights(step, "depthwise8",
                            round_up(conv->groups, QUAD * lanes) * DOT_DEPTHWISE_ROWS * QUAD, pack_quads);
    return pack_weights(step, "depthwise",
                        round_up(conv->groups, lanes) * floats_per_channel(conv) * (int64_t)sizeof(float),
                        pack);
}

static bool is_dense_three(const WindowAxis *axis) {
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

static bool overflows_cache(const Conv2d *conv, int64_t pixels) {
    return !conv->quantized && (size_t)pixels * conv_pixel_bytes(conv) > machine()->l2_bytes * 3 / 4;
}

static void convolve_band(const Step *step, const Queue *queue, const Band *band, CpuWorker *worker) {
    const Depthwise *depthwise = step->state;
    const DepthwiseKernel *kernel = kernel_of(step->tactic);
    const Conv2d *conv = &depthwise->conv;
    const void **indirection = worker->workspace;
    int64_t width = depthwise->indirection_width;
    bool cold = !band->warm_in && overflows_cache(conv, conv->y.input * conv->x.input),
         cold_output = cold || (!band->warm_out && overflows_cache(conv, conv->y.output * conv->x.output));
    /* Two rows share their loads, but read more streams than the prefetcher follows from beyond L2. */
    int together = !cold && is_dense_three(&conv->y) && is_dense_three(&conv->x) ? kernel->max_rows : 1;
    PaddedImage image = conv_input(step, queue, conv, band, WORKSPACE_AT(worker, depthwise->zeros_at));
    for (int64_t first = band->first; first < band->end; first += BAND_ROWS) {
        int64_t rows = min64(BAND_ROWS, band->end - first);
        for (int64_t y = 0; y < window_reach(&conv->y, rows); y++)
            padded_row(&image, first * conv->y.stride + y, 0, 1, width, indirection + y * width);
        OutputParams output =
            conv_output(step, queue, conv, &depthwise->epilogue, band, first * conv->x.output);
        for (int64_t y = 0; y < rows; y += together)
            (conv->quantized ? kernel->convolve_uint8 : kernel->convolve_float32)(&(DepthwiseJob){
                indirection + y * conv->y.stride * width, width, step->packed, &conv->y, &conv->x,
                output_from(&output, y * conv->x.output, 0), cold ? (size_t)image.pixel_bytes : 0,
                cold_output, (int)min64(together, rows - y)});
    }
}

const CpuMethod depthwise_method = {
    {"depthwise", applies, prepare, enqueue_bands, step_cycles}, NULL, PER_DEPTHWISE_KERNEL, convolve_band};
const CpuMethod depthwise8_method = {
    {"depthwise8", applies, prepare, enqueue_bands, step_cycles}, NULL, ONE_TACTIC, convolve_band, EXACT_DOT};
