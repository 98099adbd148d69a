/* Depthwise convolution: one vector of channels, and a span of neighbouring outputs, at a time.
 *
 * Codes are widened to floats, in which their sums are still exact; see MAX_DEPTHWISE_TAPS. */
#include "backend/cpu/kernels/gemm.h"

enum {
    MAX_SPAN = 8,
    MAX_ROWS = VEC_REGISTERS / 16,
    MAX_KERNEL = 7
};

INLINE Vec load_channels(const void *pixel, int64_t c, VecMask mask, const bool coded) {
    return coded ? vec_from_bits(bytes_widen((const uint8_t *)pixel + c, mask))
                 : vec_load_masked((const float *)pixel + c, mask);
}

/* With a known width and stride, each input pixel is loaded once and used by every output that overlaps it.
 * Of `rows` rows of outputs, each takes the row of weights before that of the one above. */
INLINE void slide_row(Vec *sums, const int rows, const int span, const int kernel, const int stride,
                      const bool coded, const void *const *pixels, int64_t c, VecMask mask,
                      const float *weights) {
    Vec taps[MAX_ROWS][MAX_KERNEL];
    FOR_UNROLLED (r, rows)
        FOR_UNROLLED (k, kernel)
            taps[r][k] = vec_load(weights + (ptrdiff_t)(k - r * kernel) * VEC_LANES);
    FOR_UNROLLED (x, (span - 1) * stride + kernel) {
        Vec input = load_channels(pixels[x], c, mask, coded);
        FOR_UNROLLED (r, rows)
            FOR_UNROLLED (i, span)
                if (x - i * stride >= 0 && x - i * stride < kernel)
                    sums[r * span + i] = vec_accumulate(sums[r * span + i], input, taps[r][x - i * stride]);
    }
}

INLINE void gather_row(Vec *sums, const int span, const bool coded, const WindowAxis *x,
                       const void *const *pixels, int64_t c, VecMask mask, const float *weights) {
    for (int64_t k = 0; k < x->kernel; k++) {
        Vec tap = vec_load(weights + k * VEC_LANES);
        FOR_UNROLLED (i, span)
            sums[i] =
                vec_fma(load_channels(pixels[i * x->stride + k * x->dilation], c, mask, coded), tap, sums[i]);
    }
}

/* A vector of channels is a short stretch of each pixel, which the processor's own prefetching follows
 * badly. This asks for the same channels of the next span, in the rows of input that are new. */
INLINE void prefetch_next_span(const DepthwiseJob *job, const int span, int64_t first, int64_t c) {
    const WindowAxis *y = job->y;
    int64_t inputs = span * job->x->stride;
    for (int64_t ky = y->kernel > y->stride ? y->kernel - y->stride : 0; ky < y->kernel; ky++) {
        const void *const *pixels = job->table + ky * y->dilation * job->table_width + first * job->x->stride;
        for (int64_t i = 0; i < inputs; i += span)
            FOR_UNROLLED (j, span)
                prefetch((uintptr_t)pixels[i + j] + (size_t)c * sizeof(float) +
                         (size_t)inputs * job->ahead_bytes);
    }
}

/* A `kernel` of 0 stands for any width, stride and dilation. If `whole`, the channels fill their vectors. */
INLINE void convolve_spans(const DepthwiseJob *job, const int rows, const int span, const int kernel,
                           const int stride, const bool coded, const bool whole) {
    const WindowAxis x = *job->x;
    const Sink sink = job->sink;
    int64_t height = job->y->kernel, table_step = job->y->dilation * job->table_width;
    for (int64_t first = 0; first < x.output; first += span) {
        const float *weights = job->weights;
        for (int64_t c = 0; c < sink.columns; c += VEC_LANES) {
            VecMask mask = vec_mask(whole ? VEC_LANES : sink.columns - c);
            if (!coded && rows == 1 && job->ahead_bytes) prefetch_next_span(job, span, first, c);
            if (!coded && job->cold_sink)
                FOR_UNROLLED (r, rows)
                    prefetch_rows((float *)sink.out + c, sink.out_stride, sizeof(float),
                                  r * x.output + first + span, span, 1, true);
            Terms terms;
            if (coded) read_terms(&terms, 1, weights, VEC_BYTES, &sink, 0);
            Vec sums[MAX_ROWS * MAX_SPAN],
                start = coded ? vec_from_bits(terms.starts[0]) : load_bias(&sink, c);
            FOR_UNROLLED (i, rows * span)
                sums[i] = start;
            if (coded) weights += (ptrdiff_t)COLUMN_TERMS * VEC_LANES;
            const void *const *pixels = job->table + first * x.stride;
            if (rows == 2) slide_row(sums, 1, span, kernel, stride, coded, pixels, c, mask, weights);
            for (int64_t ky = rows - 1; ky < height; ky++) {
                const float *taps = weights + ky * x.kernel * VEC_LANES;
                if (kernel)
                    slide_row(sums, rows, span, kernel, stride, coded, pixels + ky * table_step, c, mask,
                              taps);
                else
                    gather_row(sums, span, coded, &x, pixels + ky * table_step, c, mask, taps);
            }
            weights += height * x.kernel * VEC_LANES;
            if (rows == 2)
                slide_row(sums + span, 1, span, kernel, stride, coded, pixels + height * table_step, c, mask,
                          weights - x.kernel * VEC_LANES);
            FOR_UNROLLED (r, rows) {
                Corner at = {r * x.output + first, c, x.output - first};
                if (coded)
                    finish_code_sums(sums + (ptrdiff_t)r * span, span, 1, &terms, &sink, at);
                else
                    finish_tile(sums + (ptrdiff_t)r * span, span, 1, &sink, at);
            }
        }
    }
}

INLINE void convolve_row(const DepthwiseJob *job, const int span, const bool coded, const bool whole) {
    int64_t kernel = job->x->dilation == 1 ? job->x->kernel : 0, stride = job->x->stride;
    if (MAX_ROWS == 2 && job->rows == 2)
        convolve_spans(job, MAX_ROWS, span, 3, 1, coded, whole);
    else if (kernel == 3 && stride == 1)
        convolve_spans(job, 1, span, 3, 1, coded, whole);
    else if (kernel == 3 && stride == 2)
        convolve_spans(job, 1, span, 3, 2, coded, whole);
    else if (kernel == 5 && stride == 1)
        convolve_spans(job, 1, span, 5, 1, coded, whole);
    else if (kernel == 7 && stride == 1)
        convolve_spans(job, 1, span, 7, 1, coded, whole);
    else
        convolve_spans(job, 1, span, 0, 0, coded, whole);
}

/* Without mask registers, a load that may be partial costs a branch and an addition, a tenth of the time. */
INLINE void convolve_float_row(const DepthwiseJob *job, const int span) {
    if (VEC_LANES < 16 && job->sink.columns % VEC_LANES == 0)
        convolve_row(job, span, false, true);
    else
        convolve_row(job, span, false, false);
}

#define DEFINE_SPAN(span)                                                                                    \
    static void floats_by_##span(const DepthwiseJob *job) {                                                  \
        convolve_float_row(job, span);                                                                       \
    }                                                                                                        \
    static void codes_by_##span(const DepthwiseJob *job) {                                                   \
        convolve_row(job, span, true, false);                                                                \
    }

/* Maps are mostly a multiple of 7 or of 8 wide. */
DEFINE_SPAN(7)
DEFINE_SPAN(8)
const DepthwiseKernels ISA_NAME(depthwise_kernels) = {{8, MAX_ROWS, floats_by_8, codes_by_8},
                                                      {7, MAX_ROWS, floats_by_7, codes_by_7}};
