/* Reading and building quantization, for the passes that keep tensors in 8 bits. */
#pragma once

#include "ops/integer.h"
#include "passes/rewrite/match.h"

/* The inputs of QuantizeLinear and DequantizeLinear. */
enum {
    SCALE_INPUT = 1,
    ZERO_INPUT = 2
};

/* Codes with what gives them their meaning. `zero` may be NULL. */
typedef struct Coded {
    Value *codes, *scale, *zero;
} Coded;

/* It is int8 or uint8, and not empty. */
bool holds_bytes(const Value *value);

/* The operands of the DequantizeLinear that makes float32 `value` from bytes, without blocks. */
bool read_dequantized(const Value *value, Coded *coded);

/* A QuantizeLinear or DequantizeLinear between float32 and bytes, with one scale. */
bool converts_whole_tensor(const Node *node);

/* The coding of such a node, if that is for uint8, constant and has a positive scale. */
bool read_coding(const Node *node, QuantParams *coding);

/* The same for the node that makes `value`, if that is a DequantizeLinear. */
bool read_dequantized_coding(const Value *value, QuantParams *coding);

/* The same reals as codes of `type`, which is int8 or uint8. The result has a zero point. */
Coded emit_as_type(Rewrite *rewrite, Coded coded, Type type);

/* Moves codes by 128, between int8 and uint8. */
Value *emit_other_sign(Rewrite *rewrite, Value *codes);

/* A table in which entry i holds the bits i ^ flip. */
Value *emit_byte_table(Rewrite *rewrite, Type type, uint8_t flip);

/* Appends the coding to a list of attributes that has room for it. */
void add_coding(Rewrite *rewrite, Attribute *attributes, const char *name, QuantParams coding);
