/* INT8 lowering: rules that turn a quantized model's QuantizeLinear and DequantizeLinear (QDQ) nodes, and the
 * float nodes between them, into the operators of ops/integer.h. */
#pragma once

#include "passes/rewrite/match.h"

/* layers.c */
extern const Rule explicit_integer_rules[], dequantized_layer_rules[], leftover_weight_rules[];

/* propagation.c. Hoisting is for a backward sweep. */
extern const Rule unsigned_rules[], quantize_hoisting_rules[], dequantize_sinking_rules[];

/* epilogue.c */
extern const Rule integer_epilogue_rules[];
