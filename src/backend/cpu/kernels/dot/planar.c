/* The usual first layer, 3x3 at stride 2, straight from a planar image.
 *
 * The GEMM finds each output's inputs through an indirection buffer, and this layer has too few to pay for
 * that. Here a span of neighbouring outputs slides along the image's own rows. uint8 goes a quad at a time,
 * of which the last has no weight. */
#include "backend/cpu/kernels/gemm.h"

enum {
    KERNEL = 3,
    STRIDE = 2,
    MAX_SPAN = 16,
    EDGE_FLOATS = 3 * MAX_SPAN /* whole vectors, and more than a span reads */
};

/* Tap by tap, so that the multiply-adds into one accumulator lie as far apart as they can. */
INLINE void add_float32(Vec *acc, const int span, const int vectors, const float *inputs,
                        const char *weights) {
    FOR_UNROLLED (k, KERNEL) {
        Vec taps[2];
        FOR_UNROLLED (v, vectors)
            taps[v] = (Vec)int32_load(weights + (k * vectors + v) * VEC_BYTES);
        FOR_UNROLLED (x, span) {
            Vec input = vec_splat_at(inputs + (ptrdiff_t)STRIDE * x + k);
            FOR_UNROLLED (v, vectors)
                acc[x * vectors + v] = vec_accumulate(acc[x * vectors + v], input, taps[v]);
        }
    }
}

INLINE void add_uint8(VecInt32 *acc, const int span, const int vectors, const uint8_t *inputs,
                      const char *weights) {
    FOR_UNROLLED (x, span)
        FOR_UNROLLED (v, vectors)
            acc[x * vectors + v] =
                vec_exact_dot(acc[x * vectors + v], splat_quad(inputs + (ptrdiff_t)STRIDE * x),
                              int32_load(weights + v * VEC_BYTES));
}

/* For a span that reaches past either end of the rows: copies them, from `left` on, into their padding. */
static void copy_edge(const PlanarJob *job, int64_t left, int64_t reach, float edge[][EDGE_FLOATS]) {
    const QuantParams *quant = &job->output.input_quant;
    int64_t size = stored_size(*quant), begin = max64(left, 0),
            bytes = (min64(left + reach, job->width) - begin) * size;
    memset(edge, quant->zero_point, (size_t)job->row_count * sizeof *edge);
    for (int64_t row = 0; bytes > 0 && row < job->row_count; row++)
        memcpy((char *)edge[row] + (begin - left) * size, job->rows[row] + begin * size, (size_t)bytes);
}

/* One panel: `vectors` vectors of output channels, from `column` on. */
INLINE void convolve_panel(const PlanarJob *job, const int span, const int vectors, const bool quantized,
                           int64_t column, const char *panel) {
    const int64_t size = quantized ? 1 : sizeof(float), reach = (int64_t)STRIDE * span + (quantized ? 2 : 1),
                  row_bytes = vectors * VEC_BYTES;
    const OutputParams output = output_from(&job->output, 0, column);
    ChannelParams params;
    if (quantized) load_channel_params(&params, vectors, panel, row_bytes, &output, DOT_INPUT_OFFSET);
    for (int64_t first = 0; first < job->outputs; first += span) {
        float edge[MAX_PLANAR_ROWS][EDGE_FLOATS];
        int64_t left = first * STRIDE - job->pad;
        bool is_inside = left >= 0 && left + reach <= job->width;
        if (!is_inside) copy_edge(job, left, reach, edge);
        if (!quantized && job->cold_output)
            prefetch_rows(output.out, output.out_stride, size, first, span, vectors, true);
        Vec floats[MAX_ACCUMULATORS];
        VecInt32 acc[MAX_ACCUMULATORS];
        if (quantized) start_int32_tile(acc, span, vectors, &params);
        FOR_UNROLLED (i, span * vectors)
            if (!quantized) floats[i] = load_bias(&output, (int64_t)(i % vectors) * VEC_LANES);
        const char *weights = panel + (quantized ? CHANNEL_PARAM_ROWS * row_bytes : 0);
        for (int64_t row = 0; row < job->row_count; row++, weights += (quantized ? 1 : KERNEL) * row_bytes) {
            const void *inputs = is_inside ? job->rows[row] + left * size : (const char *)edge[row];
            for (int64_t i = 0; i < span * size * STRIDE; i += CACHE_LINE)
                prefetch((uintptr_t)job->rows[row] + (size_t)(left * size + i + job->next_bytes));
            if (quantized)
                add_uint8(acc, span, vectors, inputs, weights);
            else
                add_float32(floats, span, vectors, inputs, weights);
        }
        TileOrigin at = {first, 0, job->outputs - first};
        if (quantized)
            finish_int32_tile(acc, span, vectors, &params, &output, at);
        else
            finish_tile(floats, span, vectors, &output, at);
    }
}

INLINE void convolve_row(const PlanarJob *job, const bool quantized) {
    const int acc = VEC_REGISTERS / 2;
    const char *panel = job->weights;
    int64_t column = 0;
    for (; column + VEC_LANES < job->output.columns;
         column += (int64_t)2 * VEC_LANES, panel += 2 * planar_steps(job->row_count, quantized) * VEC_BYTES)
        convolve_panel(job, acc / 2, 2, quantized, column, panel);
    if (column < job->output.columns) convolve_panel(job, acc, 1, quantized, column, panel);
}

static void convolve_float32(const PlanarJob *job) {
    convolve_row(job, false);
}

static void convolve_uint8(const PlanarJob *job) {
    convolve_row(job, true);
}

const PlanarKernels DOT_NAME(planar_kernels) = {convolve_float32, convolve_uint8};
