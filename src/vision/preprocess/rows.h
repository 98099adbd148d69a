/* The steps of preprocessing, each on one row, compiled for every instruction set. All sets give the same
 * bits. */
#pragma once

#include "simd/isa.h"
#include "vision/preprocess/taps.h"

/* Red in the lowest byte, then green and blue. One load fetches a whole pixel, and the resizing steps treat
 * a row as plain bytes. */
typedef uint32_t Pixel;

typedef struct RowKernels {
    /* Columns `begin`, which is even, to `end` of row `y` of a resolved frame,
     * to the same columns of `out`. */
    void (*convert)(const ingot_frame *frame, int64_t y, int64_t begin, int64_t end, Pixel *out);

    /* Leaves the luma in the lowest byte. */
    void (*to_gray)(Pixel *pixels, int64_t count);

    void (*gather)(const Pixel *row, const int32_t *columns, int64_t count, Pixel *out);

    /* `convert` and `gather` in one for NV12 and NV21, so that skipped pixels are not converted.
     */
    void (*gather_semiplanar)(const ingot_frame *frame, int64_t y, const int32_t *columns, int64_t count,
                              Pixel *out);

    /* Linear resizing, with 7 more bits in each sample between its two passes. `weights` holds the left
     * weight of each pixel 4 times, once for each byte, and then likewise the right ones. */
    void (*blend_columns)(const Pixel *left, const Pixel *right, const uint16_t *weights, int64_t count,
                          uint16_t *out);
    void (*blend_rows)(const uint16_t *upper, const uint16_t *lower, uint16_t upper_weight,
                       uint16_t lower_weight, int64_t count, Pixel *out);

    /* Filtered resizing. `sums` has 4 items for each pixel, and starts as zeros. */
    void (*filter_columns)(const Pixel *row, const Taps *taps, Pixel *out);
    void (*add_row)(const Pixel *row, int32_t weight, int64_t count, int32_t *sums);
    void (*round_sums)(const int32_t *sums, int64_t count, Pixel *out);

    /* out[i * step] = (the byte of pixels[i] at `shift`) * gain + bias */
    void (*to_floats)(const Pixel *pixels, int64_t count, int shift, float gain, float bias, float *out,
                      int64_t step);
    void (*fill_floats)(float value, int64_t count, float *out, int64_t step);
} RowKernels;

ISA_DECLARE(const RowKernels, row_kernels);
