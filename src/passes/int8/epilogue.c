/* Fuses the DequantizeLinear of a residual, and the QuantizeLinear that requantizes a result, into an
 * IntegerConv; and those around Add, Sub or Mul into an IntegerArithmetic. */
#include "passes/int8/qdq.h"
#include "passes/int8/rules.h"

/* If `*operand` is dequantized, goes back to the quantized value. */
static bool take_quantized(Rewrite *rewrite, Value **operand, Attribute *attributes, const char *name) {
    QuantParams params;
    if (!*operand || !read_dequantized_params(*operand, &params)) return false;
    *operand = node_input((*operand)->producer, 0);
    add_quant_params(rewrite, attributes, name, params);
    return true;
}

static void read_quantized_residual(Rewrite *rewrite, Node *node) {
    OperandList operands = operands_of(node);
    Attribute attributes[2] = {0};
    if (take_quantized(rewrite, &operands.values[RESIDUAL_INPUT], attributes, RESIDUAL_QUANT))
        replace_node(rewrite, node, emit_extended(rewrite, node, OPERANDS(operands), attributes));
}

/* A clamp whose bounds quantize to 0 and 255 does nothing that saturation does not. */
static bool saturation_covers(const Activation *activation, QuantParams params) {
    return activation->kind == ACTIVATION_CLAMP &&
           activation->alpha / params.scale < 0.49f - (float)params.zero_point &&
           activation->beta / params.scale > UINT8_MAX - 0.49f - (float)params.zero_point;
}

static void finish(Rewrite *rewrite, Node *node, Value *quantized, Epilogue epilogue, QuantParams params) {
    if (!quantized) return;
    bool activates_last = epilogue.residual_first || !node_input(quantized->producer, RESIDUAL_INPUT);
    if (activates_last && saturation_covers(&epilogue.activation, params))
        epilogue.activation = (Activation){0};
    if (succeeded(rewrite, epilogue_to_node(rewrite->graph, quantized->producer, &epilogue)))
        replace_node(rewrite, node, quantized);
}

static void fuse_requantization(Rewrite *rewrite, Node *node) {
    const Node *layer = sole_producer_of(node_input(node, 0), INTEGER_CONV);
    QuantParams params;
    if (!layer || !read_quant_params(node, &params)) return;
    OperandList operands = operands_of(layer);
    Attribute attributes[2] = {0};
    add_quant_params(rewrite, attributes, RESULT_QUANT, params);
    rewrite->name = node_label(layer);
    finish(rewrite, node, emit_extended(rewrite, layer, OPERANDS(operands), attributes),
           epilogue_from_node(layer), params);
}

static void fuse_arithmetic(Rewrite *rewrite, Node *node) {
    const Node *work = sole_producer(node_input(node, 0));
    QuantParams params;
    Epilogue epilogue = {0};
    if (!work || !read_quant_params(node, &params)) return;
    if (activation_from_node(work, &epilogue.activation)) work = sole_producer(node_input(work, 0));
    if (!NODE_IS_ANY(work, "Add", "Sub", "Mul")) return;
    Attribute attributes[5] = {STRING_ATTRIBUTE("op", work->op)};
    Value *operands[2] = {node_input(work, 0), node_input(work, 1)};
    bool reads_quantized = false;
    for (int i = 0; i < 2; i++)
        reads_quantized |= take_quantized(rewrite, &operands[i], attributes, OPERAND_QUANT(i));
    if (!reads_quantized || !same_shape(work->outputs[0], node->outputs[0])) return;
    add_quant_params(rewrite, attributes, RESULT_QUANT, params);
    rewrite->name = node_label(work);
    finish(rewrite, node, emit(rewrite, INTEGER_ARITHMETIC, operands, 2, attributes), epilogue, params);
}

const Rule integer_epilogue_rules[] = {
    {INTEGER_CONV, read_quantized_residual},
    {"QuantizeLinear", fuse_requantization},
    {"QuantizeLinear", fuse_arithmetic},
    {0},
};
