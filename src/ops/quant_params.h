/* Per-tensor linear quantization: real = (quantized - zero_point) * scale. */
#pragma once

#include "graph/tensor.h"

/* A zeroed QuantParams stands for a tensor that is not quantized. */
typedef struct QuantParams {
    Type type; /* of the quantized values */
    float scale;
    int32_t zero_point;
} QuantParams;

static inline bool is_quantized(QuantParams params) {
    return params.type != INGOT_NO_TYPE;
}
