/* Matching and building QuantizeLinear and DequantizeLinear (QDQ) nodes. */
#pragma once

#include "ops/integer.h"
#include "passes/rewrite/match.h"

/* The inputs of QuantizeLinear and DequantizeLinear. */
enum {
    SCALE_INPUT = 1,
    ZERO_POINT_INPUT = 2
};

/* A quantized tensor with its parameters, which need not be constant. `zero_point` may be NULL. */
typedef struct QuantizedValue {
    Value *data, *scale, *zero_point;
} QuantizedValue;

/* It is int8 or uint8, and not empty. */
bool holds_8_bit(const Value *value);

/* The operands of the DequantizeLinear that makes float32 `value` from 8 bits, without blocks. */
bool read_dequantized(const Value *value, QuantizedValue *x);

/* A QuantizeLinear or DequantizeLinear between float32 and 8 bits, with one scale. */
bool is_per_tensor_qdq(const Node *node);

/* The parameters of such a node, if they are for uint8, constant, and have a positive scale. */
bool read_quant_params(const Node *node, QuantParams *params);

/* The same for the node that makes `value`, if that is a DequantizeLinear. */
bool read_dequantized_params(const Value *value, QuantParams *params);

/* The same real numbers, quantized to `type`, which is int8 or uint8. The result has a zero point. */
QuantizedValue emit_as_type(Rewrite *rewrite, QuantizedValue x, Type type);

/* Shifts values by 128, between int8 and uint8. */
Value *emit_other_sign(Rewrite *rewrite, Value *quantized);

/* A table in which entry i holds the bits i ^ flip. */
Value *emit_byte_table(Rewrite *rewrite, Type type, uint8_t flip);

/* Appends the parameters to a list of attributes that has room for it. */
void add_quant_params(Rewrite *rewrite, Attribute *attributes, const char *name, QuantParams params);
