/* The ranges of element types, saturation, and access to single elements; inline, for the loops over them. */
#pragma once

#include <math.h>

#include "graph/tensor.h"

/* The range of an integer type of up to 32 bits. */

static inline int64_t type_lowest(Type type) {
    return type == INGOT_INT8    ? INT8_MIN
           : type == INGOT_INT16 ? INT16_MIN
           : type == INGOT_INT32 ? INT32_MIN
                                 : 0;
}

static inline int64_t type_highest(Type type) {
    return type_lowest(type) + ((int64_t)1 << 8 * ingot_type_size(type)) - 1;
}

/* The nearest number within the range of an integer type of any width. NaN gives the lowest. */
static inline double type_saturate(Type type, double value) {
    bool is_signed = type == INGOT_INT8 || type == INGOT_INT16 || type == INGOT_INT32 || type == INGOT_INT64;
    double end = ldexp(1, 8 * (int)ingot_type_size(type) - is_signed);
    return fmin(fmax(value, is_signed ? -end : 0), end - 1);
}

/* NaN gives 0. */
static inline int64_t truncate_saturating(double value) {
    if (fabs(value) < 0x1p63) return (int64_t)value;
    return isnan(value) ? 0 : value > 0 ? INT64_MAX : INT64_MIN;
}

/* tensor_get_real and tensor_set_real, without a call for float32. */

static inline double real_at(const Tensor *tensor, int64_t i) {
    return tensor->type == INGOT_FLOAT32 ? ((const float *)tensor->data)[i] : tensor_get_real(tensor, i);
}

static inline void set_real_at(const Tensor *tensor, int64_t i, double value) {
    if (tensor->type == INGOT_FLOAT32)
        ((float *)tensor->data)[i] = (float)value;
    else
        tensor_set_real(tensor, i, value);
}
