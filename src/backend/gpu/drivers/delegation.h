/* A convolution or MatMul that is delegated to one of NVIDIA's libraries. */
#pragma once

#include "ops/conv2d.h"

typedef enum Delegate {
    DELEGATE_CUDNN,
    DELEGATE_CUBLASLT,
    DELEGATE_COUNT
} Delegate;

/* Each starts on a multiple of 16 bytes, and the workspace on one of 256. */
enum {
    DELEGATED_OUT,
    DELEGATED_IN,
    DELEGATED_WEIGHTS, /* [filter][tap][channel] */
    DELEGATED_BIAS,
    DELEGATED_RESIDUAL,
    DELEGATED_WORKSPACE,
    DELEGATED_OPERANDS
};

/* Channels are innermost. There is no padding between the members up to conv.quantized, so that they can be
 * hashed. */
typedef struct Delegation {
    Delegate delegate;
    Type type;                                   /* of every operand; accumulators are float32 */
    int64_t in_pitch, out_pitch, residual_pitch; /* from pixel to pixel; only cuBLASLt takes gaps */
    int32_t allows_tf32;
    int32_t has_bias, has_residual, has_relu; /* in this order; the last two only with a bias */
    Conv2d conv;
    size_t workspace_bytes;
} Delegation;
