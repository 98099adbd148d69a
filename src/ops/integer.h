/* Ingot's own operators on 8-bit codes. Lowering makes them from a quantized model, which never holds one.
 *
 *   IntegerConv(X, W, bias?, residual?, w_scale, w_zero?, x_scale, x_zero)
 *       A FusedConv of uint8 X and constant int8 W. Its sum of (X - x_zero) * (W - w_zero) is exact, and is
 *       multiplied by x_scale * w_scale before the bias and the epilogue. w_scale and w_zero are constant,
 *       one for each filter; x_scale and x_zero are single elements that may be computed at run time. With
 *       the attribute `sums`, the result is the int32 sum. A matrix product is the case of a 1x1 map.
 *   IntegerArithmetic(A, B)
 *       Add, Sub or Mul, as the attribute `op` says, with broadcasting and then an epilogue's activation.
 *   Lookup(X, table)
 *       table[the bits of X], for int8 or uint8 X and a constant table of 256 of either.
 *
 * A residual, A, B and a result are float32, or uint8 if the node has a coding attribute for them. */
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

QuantParams quant_params_from_node(const Node *node, const char *attribute);

/* The coding as an attribute, which points into `numbers`. */
Attribute quant_params_attribute(const char *name, QuantParams coding, float numbers[2]);
