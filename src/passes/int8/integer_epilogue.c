/* Takes the conversions around an IntegerConv, or around arithmetic on codes, into it. */
#include "passes/int8/qdq.h"
#include "passes/int8/rules.h"

/* If `*operand` is dequantized, goes back to its codes. */
static bool take_codes(Rewrite *rewrite, Value **operand, Attribute *attributes, const char *name) {
    QuantParams coding;
    if (!*operand || !read_dequantized_coding(*operand, &coding)) return false;
    *operand = node_input((*operand)->producer, 0);
    add_coding(rewrite, attributes, name, coding);
    return true;
}

static void read_residual_codes(Rewrite *rewrite, Node *node) {
    OperandList operands = operands_of(node);
    Attribute attributes[2] = {0};
    if (take_codes(rewrite, &operands.values[RESIDUAL_INPUT], attributes, RESIDUAL_QUANT))
        replace_node(rewrite, node, emit_extended(rewrite, node, OPERANDS(operands), attributes));
}

/* A clamp whose bounds get the first and the last code does nothing that quantizing does not. */
static bool saturation_covers(const Activation *activation, QuantParams coding) {
    return activation->kind == ACTIVATION_CLAMP &&
           activation->alpha / coding.scale < 0.49f - (float)coding.zero_point &&
           activation->beta / coding.scale > UINT8_MAX - 0.49f - (float)coding.zero_point;
}

static void finish(Rewrite *rewrite, Node *node, Value *codes, Epilogue epilogue, QuantParams coding) {
    if (!codes) return;
    bool activates_last = epilogue.residual_first || !node_input(codes->producer, RESIDUAL_INPUT);
    if (activates_last && saturation_covers(&epilogue.activation, coding))
        epilogue.activation = (Activation){0};
    if (succeeded(rewrite, epilogue_to_node(rewrite->graph, codes->producer, &epilogue)))
        replace_node(rewrite, node, codes);
}

static void write_codes(Rewrite *rewrite, Node *node) {
    const Node *layer = sole_producer_of(node_input(node, 0), INTEGER_CONV);
    QuantParams coding;
    if (!layer || !read_coding(node, &coding)) return;
    OperandList operands = operands_of(layer);
    Attribute attributes[2] = {0};
    add_coding(rewrite, attributes, RESULT_QUANT, coding);
    rewrite->name = node_label(layer);
    finish(rewrite, node, emit_extended(rewrite, layer, OPERANDS(operands), attributes),
           epilogue_from_node(layer), coding);
}

static void fuse_arithmetic(Rewrite *rewrite, Node *node) {
    const Node *work = sole_producer(node_input(node, 0));
    QuantParams coding;
    Epilogue epilogue = {0};
    if (!work || !read_coding(node, &coding)) return;
    if (activation_from_node(work, &epilogue.activation)) work = sole_producer(node_input(work, 0));
    if (!NODE_IS_ANY(work, "Add", "Sub", "Mul")) return;
    Attribute attributes[5] = {STRING_ATTRIBUTE("op", work->op)};
    Value *operands[2] = {node_input(work, 0), node_input(work, 1)};
    bool reads_codes = false;
    for (int i = 0; i < 2; i++)
        reads_codes |= take_codes(rewrite, &operands[i], attributes, OPERAND_QUANT(i));
    if (!reads_codes || !same_shape(work->outputs[0], node->outputs[0])) return;
    add_coding(rewrite, attributes, RESULT_QUANT, coding);
    rewrite->name = node_label(work);
    finish(rewrite, node, emit(rewrite, INTEGER_ARITHMETIC, operands, 2, attributes), epilogue, coding);
}

const Rule integer_epilogue_rules[] = {
    {INTEGER_CONV, read_residual_codes},
    {"QuantizeLinear", write_codes},
    {"QuantizeLinear", fuse_arithmetic},
    {0},
};
