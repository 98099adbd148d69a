/* Operator fusion: rules that turn several nodes into one, most often an operator of ops/fused.h.
 * Only affine_rules apply to a graph without shapes. */
#pragma once

#include "passes/rewrite/match.h"

extern const Rule activation_rules[];
extern const Rule affine_rules[];
extern const Rule lone_batch_norm_rules[]; /* in affine.c */
extern const Rule attention_rules[];
extern const Rule convolution_rules[];
extern const Rule transposed_convolution_rules[]; /* in convolution.c */
extern const Rule epilogue_rules[];
extern const Rule matmul_rules[];
extern const Rule normalization_rules[];
extern const Rule enlargement_rules[]; /* in pointwise.c */
extern const Rule composition_rules[]; /* in pointwise.c */
