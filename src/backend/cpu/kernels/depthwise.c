/* Depthwise convolution: one vector of channels, and a span of neighbouring outputs, at a time.
 *
 * uint8 is widened to float32, in which the accumulators are still exact; see MAX_DEPTHWISE_TAPS. */
#include "backend/cpu/kernels/gemm.h"

enum {
    MAX_SPAN = 8,
    MAX_ROWS = VEC_REGISTERS / 16,
    MAX_KERNEL = 7
};

INLINE Vec load_channels(const void *pixel, int64_t c, VecMask mask, const bool quantized) {
    return quantized ? vec_from_int32(bytes_widen((const uint8_t *)pixel + c, mask))
                     : vec_load_masked((const float *)pixel + c, mask);
}

/* With a known width and stride, each input pixel is loaded once and used by every output that overlaps it.
 * Of `rows` rows of outputs, each takes the row of weights before that of the one above. */
INLINE void slide_row(Vec *acc, const int rows, const int span, const int kernel, const int stride,
                      const bool quantized, const void *const *pixels, int64_t c, VecMask mask,
                      const float *weights) {
    Vec taps[MAX_ROWS][MAX_KERNEL];
    FOR_UNROLLED (r, rows)
        FOR_UNROLLED (k, kernel)
            taps[r][k] = vec_load(weights + (ptrdiff_t)(k - r * kernel) * VEC_LANES);
    FOR_UNROLLED (x, (span - 1) * stride + kernel) {
        Vec input = load_channels(pixels[x], c, mask, quantized);
        FOR_UNROLLED (r, rows)
            FOR_UNROLLED (i, span)
                if (x - i * stride >= 0 && x - i * stride < kernel)
                    acc[r * span + i] = vec_accumulate(acc[r * span + i], input, taps[r][x - i * stride]);
    }
}

INLINE void gather_row(Vec *acc, const int span, const bool quantized, const WindowAxis *x,
                       const void *const *pixels, int64_t c, VecMask mask, const float *weights) {
    for (int64_t k = 0; k < x->kernel; k++) {
        Vec tap = vec_load(weights + k * VEC_LANES);
        FOR_UNROLLED (i, span)
            acc[i] = vec_fma(load_channels(pixels[i * x->stride + k * x->dilation], c, mask, quantized), tap,
                             acc[i]);
    }
}

/* A vector of channels is a short stretch of each pixel, which the processor's own prefetching follows
 * badly. This asks for the same channels of the next span, in the rows of input that are new. */
INLINE void prefetch_next_span(const DepthwiseJob *job, const int span, int64_t first, int64_t c) {
    const WindowAxis *y = job->y;
    int64_t inputs = span * job->x->stride;
    for (int64_t ky = y->kernel > y->stride ? y->kernel - y->stride : 0; ky < y->kernel; ky++) {
        const void *const *pixels =
            job->indirection + ky * y->dilation * job->indirection_width + first * job->x->stride;
        for (int64_t i = 0; i < inputs; i += span)
            FOR_UNROLLED (j, span)
                prefetch((uintptr_t)pixels[i + j] + (size_t)c * sizeof(float) +
                         (size_t)inputs * job->ahead_bytes);
    }
}

/* A `kernel` of 0 stands for any width, stride and dilation. If `whole`, the channels fill their vectors. */
INLINE void convolve_spans(const DepthwiseJob *job, const int rows, const int span, const int kernel,
                           const int stride, const bool quantized, const bool whole) {
    const WindowAxis x = *job->x;
    const OutputParams output = job->output;
    int64_t height = job->y->kernel, row_step = job->y->dilation * job->indirection_width;
    for (int64_t first = 0; first < x.output; first += span) {
        const float *weights = job->weights;
        for (int64_t c = 0; c < output.columns; c += VEC_LANES) {
            VecMask mask = vec_mask(whole ? VEC_LANES : output.columns - c);
            if (!quantized && rows == 1 && job->ahead_bytes) prefetch_next_span(job, span, first, c);
            if (!quantized && job->cold_output)
                FOR_UNROLLED (r, rows)
                    prefetch_rows((float *)output.out + c, output.out_stride, sizeof(float),
                                  r * x.output + first + span, span, 1, true);
            ChannelParams params;
            if (quantized) load_channel_params(&params, 1, weights, VEC_BYTES, &output, 0);
            Vec acc[MAX_ROWS * MAX_SPAN],
                start = quantized ? vec_from_int32(params.starts[0]) : load_bias(&output, c);
            FOR_UNROLLED (i, rows * span)
                acc[i] = start;
            if (quantized) weights += (ptrdiff_t)CHANNEL_PARAM_ROWS * VEC_LANES;
            const void *const *pixels = job->indirection + first * x.stride;
            if (rows == 2) slide_row(acc, 1, span, kernel, stride, quantized, pixels, c, mask, weights);
            for (int64_t ky = rows - 1; ky < height; ky++) {
                const float *taps = weights + ky * x.kernel * VEC_LANES;
                if (kernel)
                    slide_row(acc, rows, span, kernel, stride, quantized, pixels + ky * row_step, c, mask,
                              taps);
                else
                    gather_row(acc, span, quantized, &x, pixels + ky * row_step, c, mask, taps);
            }
            weights += height * x.kernel * VEC_LANES;
            if (rows == 2)
                slide_row(acc + span, 1, span, kernel, stride, quantized, pixels + height * row_step, c, mask,
                          weights - x.kernel * VEC_LANES);
            FOR_UNROLLED (r, rows) {
                TileOrigin at = {r * x.output + first, c, x.output - first};
                if (quantized)
                    requantize_tile(acc + (ptrdiff_t)r * span, span, 1, &params, &output, at);
                else
                    finish_tile(acc + (ptrdiff_t)r * span, span, 1, &output, at);
            }
        }
    }
}

INLINE void convolve_row(const DepthwiseJob *job, const int span, const bool quantized, const bool whole) {
    int64_t kernel = job->x->dilation == 1 ? job->x->kernel : 0, stride = job->x->stride;
    if (MAX_ROWS == 2 && job->rows == 2)
        convolve_spans(job, MAX_ROWS, span, 3, 1, quantized, whole);
    else if (kernel == 3 && stride == 1)
        convolve_spans(job, 1, span, 3, 1, quantized, whole);
    else if (kernel == 3 && stride == 2)
        convolve_spans(job, 1, span, 3, 2, quantized, whole);
    else if (kernel == 5 && stride == 1)
        convolve_spans(job, 1, span, 5, 1, quantized, whole);
    else if (kernel == 7 && stride == 1)
        convolve_spans(job, 1, span, 7, 1, quantized, whole);
    else
        convolve_spans(job, 1, span, 0, 0, quantized, whole);
}

/* Without mask registers, a load that may be partial costs a branch and an addition, a tenth of the time. */
INLINE void convolve_float_row(const DepthwiseJob *job, const int span) {
    if (VEC_LANES < 16 && job->output.columns % VEC_LANES == 0)
        convolve_row(job, span, false, true);
    else
        convolve_row(job, span, false, false);
}

#define DEFINE_SPAN(span)                                                                                    \
    static void float32_by_##span(const DepthwiseJob *job) {                                                 \
        convolve_float_row(job, span);                                                                       \
    }                                                                                                        \
    static void uint8_by_##span(const DepthwiseJob *job) {                                                   \
        convolve_row(job, span, true, false);                                                                \
    }

/* Maps are mostly a multiple of 7 or of 8 wide. */
DEFINE_SPAN(7)
DEFINE_SPAN(8)
const DepthwiseKernels ISA_NAME(depthwise_kernels) = {{8, MAX_ROWS, float32_by_8, uint8_by_8},
                                                      {7, MAX_ROWS, float32_by_7, uint8_by_7}};
