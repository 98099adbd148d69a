#include "passes/int8/qdq.h"

#include <math.h>

enum {
    SIGN_BIT = 0x80
};

bool holds_bytes(const Value *value) {
    return value && (value->tensor.type == INGOT_INT8 || value->tensor.type == INGOT_UINT8) &&
           shape_count(shape_of(value)) > 0;
}

bool read_dequantized(const Value *value, Coded *coded) {
    const Node *node = producer_of(value, "DequantizeLinear");
    if (!node) return false;
    *coded = (Coded){node_input(node, 0), node_input(node, SCALE_INPUT), node_input(node, ZERO_INPUT)};
    return holds_floats(value) && holds_bytes(coded->codes) && holds_floats(coded->scale) &&
           attribute_int(node, "block_size", 0) == 0;
}

static const Value *codes_of(const Node *node) {
    return node_is(node, "QuantizeLinear") ? node->outputs[0] : node_input(node, 0);
}

bool converts_whole_tensor(const Node *node) {
    if (!node_is_qdq(node)) return false;
    const Value *scale = node_input(node, SCALE_INPUT);
    const Value *reals = node_is(node, "QuantizeLinear") ? node_input(node, 0) : node->outputs[0];
    return holds_floats(reals) && holds_bytes(codes_of(node)) && holds_floats(scale) &&
           shape_count(shape_of(scale)) == 1 &&
           attribute_int(node, "precision", INGOT_FLOAT32) == INGOT_FLOAT32;
}

bool read_coding(const Node *node, QuantParams *coding) {
    if (!converts_whole_tensor(node) || codes_of(node)->tensor.type != INGOT_UINT8) return false;
    const Value *zero = node_input(node, ZERO_INPUT);
    if (zero && !value_is_constant(zero)) return false;
    *coding =
        (QuantParams){INGOT_UINT8, .zero_point = zero ? (int32_t)tensor_get_integer(&zero->tensor, 0) : 0};
    /* Kernels multiply by the inverse. */
    return scalar_of(node_input(node, SCALE_INPUT), &coding->scale) && coding->scale > 0 &&
           isnormal(coding->scale) && isnormal(1 / coding->scale);
}

bool read_dequantized_coding(const Value *value, QuantParams *coding) {
    return value && node_is(value->producer, "DequantizeLinear") && read_coding(value->producer, coding);
}

Value *emit_byte_table(Rewrite *rewrite, Type type, uint8_t flip) {
    uint8_t entries[LOOKUP_ENTRIES];
    for (int i = 0; i < LOOKUP_ENTRIES; i++)
        entries[i] = (uint8_t)(i ^ flip);
    return emit_constant(rewrite, &(Tensor){type, {1, {LOOKUP_ENTRIES}}, entries});
}

Value *emit_other_sign(Rewrite *rewrite, Value *codes) {
    if (!codes) return NULL;
    Type other = codes->tensor.type == INGOT_INT8 ? INGOT_UINT8 : INGOT_INT8;
    return emit_binary(rewrite, LOOKUP, codes, emit_byte_table(rewrite, other, SIGN_BIT));
}

Coded emit_as_type(Rewrite *rewrite, Coded coded, Type type) {
    if (!coded.codes) return coded;
    if (!coded.zero) coded.zero = emit_zero(rewrite, coded.codes->tensor.type);
    if (coded.codes->tensor.type == type) return coded;
    coded.zero = emit_other_sign(rewrite, coded.zero);
    coded.codes = emit_other_sign(rewrite, coded.codes);
    return coded;
}

void add_coding(Rewrite *rewrite, Attribute *attributes, const char *name, QuantParams coding) {
    float *numbers = rewrite_alloc(rewrite, 2, sizeof(float));
    while (attributes->name)
        attributes++;
    if (numbers) *attributes = quant_params_attribute(name, coding, numbers);
}
