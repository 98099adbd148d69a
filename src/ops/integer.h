/* Ingot's own operators on 8-bit quantized tensors. Lowering makes them; a model never holds one.
 *
 *   IntegerConv(X, W, bias?, residual?, w_scale, w_zero_point?, x_scale, x_zero_point)
 *       A FusedConv of uint8 X and constant int8 W. It accumulates (X - x_zero_point) * (W - w_zero_point)
 *       exactly, and multiplies by x_scale * w_scale before the bias and the epilogue. The weights' scale and
 *       zero point are constant and per filter; those of X are single elements, and may be computed at run
 *       time. With the attribute `raw`, the result is the int32 accumulator. MatMul is the case of a 1x1
 * map. IntegerArithmetic(A, B) Add, Sub or Mul, as the attribute `op` says, with broadcasting and then an
 * epilogue's activation. Lookup(X, table) table[the bits of X], for int8 or uint8 X and a constant table of
 * 256 of either.
 *
 * A residual, A, B and a result are float32, or uint8 if the node has their QuantParams as an attribute. Such
 * a result is requantized after the epilogue. */
#pragma once

#include "ops/fused.h"
#include "ops/quant_params.h"

#define INTEGER_CONV "ingot.IntegerConv"
#define INTEGER_ARITHMETIC "ingot.IntegerArithmetic"
#define LOOKUP "ingot.Lookup"

enum {
    WEIGHT_SCALE_INPUT = 4,
    WEIGHT_ZERO_POINT_INPUT,
    DATA_SCALE_INPUT,
    DATA_ZERO_POINT_INPUT,
    INTEGER_CONV_INPUTS
};

enum {
    LOOKUP_ENTRIES = 256,
    MAX_INTEGER_DEPTH = 1 << 15 /* this many products of two 8-bit differences fit an int32 */
};

#define RESULT_QUANT "result_quant"
#define RESIDUAL_QUANT "residual_quant"
#define OPERAND_QUANT(index) ((index) == 0 ? "a_quant" : "b_quant")

QuantParams quant_params_from_node(const Node *node, const char *attribute); /* zeroed if absent */

/* The reverse. The attribute points into `numbers`. */
Attribute quant_params_attribute(const char *name, QuantParams params, float numbers[2]);
