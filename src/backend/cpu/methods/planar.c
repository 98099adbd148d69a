/* A network's usual first layer, which reads a planar image where it lies; see kernels/dot/planar.c. */
#include "backend/cpu/methods/int8_packing.h"

enum {
    KERNEL = 3,
    STRIDE = 2
};

typedef struct Planar {
    Conv2d conv;
    ConvEpilogue epilogue;
} Planar;

static bool suits(const WindowAxis *axis) {
    return axis->kernel == KERNEL && axis->stride == STRIDE && axis->dilation == 1;
}

static bool plan(const Tactic *tactic, const Step *step, Conv2d *conv) {
    return cpu_conv_from_node(step->node, conv) &&
           conv->quantized == (tactic->method == &planar8_method.method) &&
           conv->in_channels <= MAX_STEM_CHANNELS && conv->groups == 1 && suits(&conv->y) &&
           suits(&conv->x) && step->inputs[0].strides[3] == 1 &&
           !(conv->quantized && node_input(step->node, WEIGHT_ZERO_POINT_INPUT));
}

static int64_t vectors_of(const Tactic *tactic, const Conv2d *conv) {
    return divide_up(conv->out_channels, KERNELS(gemm_kernels, tactic)->lanes);
}

static size_t zero_row_bytes(const Conv2d *conv) {
    return (size_t)conv->x.input * (conv->quantized ? 1 : sizeof(float));
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    Conv2d conv;
    if (!plan(tactic, step, &conv)) return false;
    double per_vector = (double)planar_steps(KERNEL * conv.in_channels, conv.quantized) + 4;
    if (conv.quantized && DOT_KERNELS(gemm_int8_kernels, tactic)->pair_limit < DOT_ALWAYS_EXACT)
        per_vector += (double)(KERNEL * conv.in_channels); /* a second turn for each quad */
    *cost =
        (Cost){(double)(conv.y.output * round_up(conv.x.output, 8) * vectors_of(tactic, &conv)) * per_vector};
    carve(&cost->thread_bytes, 1, zero_row_bytes(&conv));
    return true;
}

static Status pack(const Step *step, void *packed) {
    const Conv2d *conv = &((const Planar *)step->state)->conv;
    int64_t lanes = KERNELS(gemm_kernels, step->tactic)->lanes, rows = KERNEL * conv->in_channels,
            taps = KERNEL * rows;
    for (int64_t c = 0; c < conv->out_channels; c++) {
        int64_t first = c - c % (2 * lanes), width = first + lanes < conv->out_channels ? 2 * lanes : lanes;
        float *lane = (float *)packed + first * planar_steps(rows, conv->quantized) + c - first;
        int16_t filter[KERNEL * MAX_PLANAR_ROWS];
        if (conv->quantized) read_int8_filter(step->node, c, filter, lane, width);
        for (int64_t tap = 0; tap < taps; tap++) {
            if (conv->quantized)
                ((int8_t *)&lane[(CHANNEL_PARAM_ROWS + tap / KERNEL) * width])[tap % KERNEL] =
                    (int8_t)filter[tap];
            else
                lane[tap * width] = ((const float *)node_input(step->node, 1)->tensor.data)[c * taps + tap];
        }
    }
    return INGOT_OK;
}

static Status prepare(Step *step) {
    Conv2d conv;
    plan(step->tactic, step, &conv);
    Planar planar = {conv, conv_epilogue(step->node, &conv)};
    TRY(KEEP_STATE(step, &planar));
    int64_t floats = vectors_of(step->tactic, &conv) * KERNELS(gemm_kernels, step->tactic)->lanes *
                     planar_steps(KERNEL * conv.in_channels, conv.quantized);
    return pack_weights(step, step->tactic->name, floats * (int64_t)sizeof(float), pack);
}

static void convolve_band(const Step *step, const Queue *queue, const Band *band, CpuWorker *worker) {
    const Planar *planar = step->state;
    const Conv2d *conv = &planar->conv;
    const PlanarKernels *kernels = DOT_KERNELS(planar_kernels, step->tactic);
    OutputParams output =
        conv_output(step, queue, conv, &planar->epilogue, band, band->first * conv->x.output);
    const char *zeros = memset(worker->workspace, output.input_quant.zero_point, zero_row_bytes(conv));
    int64_t plane_bytes = step->inputs[0].strides[1] * stored_size(output.input_quant);
    PlanarJob job = {.row_count = KERNEL * conv->in_channels,
                     conv->x.input,
                     conv->x.pad_begin,
                     conv->x.output,
                     STRIDE * band->in.row_bytes,
                     step->packed,
                     output};
    for (int64_t y = band->first; y < band->end;
         y++, job.output = output_from(&job.output, conv->x.output, 0)) {
        for (int64_t row = 0; row < job.row_count; row++) {
            int64_t in_y = y * STRIDE - conv->y.pad_begin + row % KERNEL;
            job.rows[row] = in_y >= 0 && in_y < conv->y.input
                                ? row_at(&band->in, in_y) + row / KERNEL * plane_bytes
                                : zeros;
        }
        job.cold_output = !band->warm_out;
        (conv->quantized ? kernels->convolve_uint8 : kernels->convolve_float32)(&job);
    }
}

const CpuMethod planar_method = {
    {"planar", applies, prepare, enqueue_bands, conv_step_cycles}, NULL, ONE_TACTIC, convolve_band};
const CpuMethod planar8_method = {
    {"planar8", applies, prepare, enqueue_bands, conv_step_cycles}, NULL, ONE_TACTIC, convolve_band};
