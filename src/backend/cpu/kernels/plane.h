/* Loops over a plane. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "simd/vec.h"

INLINE float *plane_row(const Plane *plane, int operand, int64_t row) {
    return (float *)plane->data[operand] + row * plane->row_strides[operand];
}

/* Runs the statements for each vector of `count` floats, with its position in `i` and its lanes in `mask`.
 * They are compiled twice, so that whole vectors pay nothing for the mask, and the last gets the same
 * arithmetic. */
#define EACH_VECTOR(count, ...)                                                                              \
    do {                                                                                                     \
        int64_t i = 0;                                                                                       \
        for (; i + VEC_LANES <= (count); i += VEC_LANES) {                                                   \
            const VecMask mask = vec_mask(VEC_LANES);                                                        \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
        if (i < (count)) {                                                                                   \
            const VecMask mask = vec_mask((count)-i);                                                        \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    } while (0)

/* From a row whose stride is 1, or 0 for the same value throughout. */
INLINE Vec load_or_splat(const float *row, int64_t stride, int64_t i, VecMask mask) {
    return stride ? vec_load_masked(row + i, mask) : vec_splat(*row);
}
