/* INT8 lowering: rules that turn a quantized model's QuantizeLinear and DequantizeLinear (QDQ) nodes, and the
 * float nodes between them, into the operators of ops/integer.h. */
#pragma once

#include "passes/rewrite/match.h"

extern const Rule explicit_integer_rules[];  /* in integer.c */
extern const Rule dequantized_layer_rules[]; /* in integer.c */
extern const Rule leftover_weight_rules[];   /* in integer.c */
extern const Rule integer_epilogue_rules[];
extern const Rule sign_rules[];     /* in requantize.c */
extern const Rule raising_rules[];  /* in requantize.c */
extern const Rule lowering_rules[]; /* in requantize.c */
