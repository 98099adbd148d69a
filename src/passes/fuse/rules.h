/* Operator fusion: rules that turn several nodes into one, most often an operator of ops/fused.h.
 * Only affine_rules apply to a graph without shapes. */
#pragma once

#include "passes/rewrite/match.h"

/* A table lies in the file that it is named after, or in the one named beside it. */
extern const Rule activation_rules[];
extern const Rule affine_rules[], lone_batch_norm_rules[]; /* affine.c */
extern const Rule attention_rules[];
extern const Rule conv_before_resize_rules[], pointwise_merge_rules[]; /* pointwise.c */
extern const Rule convolution_rules[], transposed_convolution_rules[]; /* convolution.c */
extern const Rule epilogue_rules[];
extern const Rule matmul_rules[];
extern const Rule normalization_rules[];
