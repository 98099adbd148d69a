#include "passes/int8/qdq.h"

#include <math.h>

enum {
    SIGN_BIT = 0x80
};

bool holds_8_bit(const Value *value) {
    return value && (value->tensor.type == INGOT_INT8 || value->tensor.type == INGOT_UINT8) &&
           shape_count(shape_of(value)) > 0;
}

bool read_dequantized(const Value *value, QuantizedValue *x) {
    const Node *node = producer_of(value, "DequantizeLinear");
    if (!node) return false;
    *x = (QuantizedValue){node_input(node, 0), node_input(node, SCALE_INPUT),
                          node_input(node, ZERO_POINT_INPUT)};
    return holds_floats(value) && holds_8_bit(x->data) && holds_floats(x->scale) &&
           attribute_int(node, "block_size", 0) == 0;
}

static const Value *quantized_side(const Node *node) {
    return node_is(node, "QuantizeLinear") ? node->outputs[0] : node_input(node, 0);
}

bool is_per_tensor_qdq(const Node *node) {
    if (!node_is_qdq(node)) return false;
    const Value *scale = node_input(node, SCALE_INPUT);
    const Value *reals = node_is(node, "QuantizeLinear") ? node_input(node, 0) : node->outputs[0];
    return holds_floats(reals) && holds_8_bit(quantized_side(node)) && holds_floats(scale) &&
           shape_count(shape_of(scale)) == 1 &&
           attribute_int(node, "precision", INGOT_FLOAT32) == INGOT_FLOAT32;
}

bool read_quant_params(const Node *node, QuantParams *params) {
    if (!is_per_tensor_qdq(node) || quantized_side(node)->tensor.type != INGOT_UINT8) return false;
    const Value *zero_point = node_input(node, ZERO_POINT_INPUT);
    if (zero_point && !value_is_constant(zero_point)) return false;
    *params = (QuantParams){
        INGOT_UINT8, .zero_point = zero_point ? (int32_t)tensor_get_integer(&zero_point->tensor, 0) : 0};
    /* Kernels multiply by the inverse. */
    return scalar_of(node_input(node, SCALE_INPUT), &params->scale) && params->scale > 0 &&
           isnormal(params->scale) && isnormal(1 / params->scale);
}

bool read_dequantized_params(const Value *value, QuantParams *params) {
    return value && node_is(value->producer, "DequantizeLinear") &&
           read_quant_params(value->producer, params);
}

Value *emit_byte_table(Rewrite *rewrite, Type type, uint8_t flip) {
    uint8_t entries[LOOKUP_ENTRIES];
    for (int i = 0; i < LOOKUP_ENTRIES; i++)
        entries[i] = (uint8_t)(i ^ flip);
    return emit_constant(rewrite, &(Tensor){type, {1, {LOOKUP_ENTRIES}}, entries});
}

Value *emit_other_sign(Rewrite *rewrite, Value *quantized) {
    if (!quantized) return NULL;
    Type other = quantized->tensor.type == INGOT_INT8 ? INGOT_UINT8 : INGOT_INT8;
    return emit_binary(rewrite, LOOKUP, quantized, emit_byte_table(rewrite, other, SIGN_BIT));
}

QuantizedValue emit_as_type(Rewrite *rewrite, QuantizedValue x, Type type) {
    if (!x.data) return x;
    if (!x.zero_point) x.zero_point = emit_zero(rewrite, x.data->tensor.type);
    if (x.data->tensor.type == type) return x;
    x.zero_point = emit_other_sign(rewrite, x.zero_point);
    x.data = emit_other_sign(rewrite, x.data);
    return x;
}

void add_quant_params(Rewrite *rewrite, Attribute *attributes, const char *name, QuantParams params) {
    float *numbers = rewrite_alloc(rewrite, 2, sizeof(float));
    while (attributes->name)
        attributes++;
    if (numbers) *attributes = quant_params_attribute(name, params, numbers);
}
