/* QDQ propagation: keeps tensors in 8 bits between the layers of a quantized model, with every rounding that
 * the model has.
 *
 * QuantizeLinear moves up and DequantizeLinear down through whatever only selects elements, until they meet
 * each other or a layer. Whatever then lies between the two and is a function of one quantized element
 * becomes a lookup table. */
#include <string.h>

#include "passes/int8/qdq.h"
#include "passes/int8/rules.h"

/* ---- Signs. Kernels know uint8 only; the tables that this adds mostly cancel in pairs. ---- */

static void dequantize_unsigned(Rewrite *rewrite, Node *node) {
    QuantizedValue x;
    if (!is_per_tensor_qdq(node) || !read_dequantized(node->outputs[0], &x) ||
        x.data->tensor.type != INGOT_INT8 || value_is_constant(x.data))
        return;
    x = emit_as_type(rewrite, x, INGOT_UINT8);
    replace_node(rewrite, node, emit(rewrite, node->op, INPUTS(x.data, x.scale, x.zero_point), NULL));
}

static void quantize_unsigned(Rewrite *rewrite, Node *node) {
    if (!is_per_tensor_qdq(node) || node->outputs[0]->tensor.type != INGOT_INT8) return;
    Value *zero_point = node_input(node, ZERO_POINT_INPUT);
    zero_point = emit_other_sign(rewrite, zero_point ? zero_point : emit_zero(rewrite, INGOT_INT8));
    Value *quantized =
        emit(rewrite, node->op, INPUTS(node_input(node, 0), node_input(node, SCALE_INPUT), zero_point), NULL);
    replace_node(rewrite, node, emit_other_sign(rewrite, quantized));
}

/* The scale and the zero point follow from the two extremes alone, and the rest is ordinary quantizing. */
static void expand_dynamic(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    if (shape_count(shape_of(x)) <= 2) return;
    const Shape one = {1, {1}};
    Value *extremes[2] = {emit_reshape(rewrite, emit_unary(rewrite, "ReduceMin", x), &one)};
    extremes[1] = emit_reshape(rewrite, emit_unary(rewrite, "ReduceMax", x), &one);
    Value *range = emit_concat(rewrite, extremes, 2, 0);
    if (!range) return;
    Node *small =
        graph_add_node(rewrite->graph, node, node->op, rewrite->name, &range, 1, ZERO_POINT_INPUT + 1);
    if (!succeeded(rewrite, small ? node_infer(small) : INGOT_OUT_OF_MEMORY) || !small) return;
    Value *scale = small->outputs[SCALE_INPUT], *zero_point = small->outputs[ZERO_POINT_INPUT];
    replace_output(rewrite, node, 0, emit(rewrite, "QuantizeLinear", INPUTS(x, scale, zero_point), NULL));
    for (int i = 1; i < node->output_count; i++)
        replace_output(rewrite, node, i, small->outputs[i]);
    retire_node(rewrite, node);
}

const Rule unsigned_rules[] = {
    {"DequantizeLinear", dequantize_unsigned},
    {"QuantizeLinear", quantize_unsigned},
    {"DynamicQuantizeLinear", expand_dynamic},
    {0},
};

/* ---- Moving ---- */

/* How many leading inputs the node selects its elements from, in a way that commutes with quantizing. */
static int selected_inputs(const Node *node) {
    if (!node || !node_can_infer(node) || !holds_floats(node->outputs[0]) || !only_first_output_is_used(node))
        return 0;
    if (node_is(node, "Concat")) return node->input_count;
    if (node_is(node, "Resize"))
        return strcmp(attribute_string(node, "mode", "nearest"), "nearest") == 0 && !resize_crops(node);
    return node_is_view(node) || node_is(node, "MaxPool");
}

static Value **copy_inputs(Rewrite *rewrite, const Node *node) {
    Value **inputs = (Value **)rewrite_alloc(rewrite, node->input_count, sizeof(Value *));
    for (int i = 0; inputs && i < node->input_count; i++)
        inputs[i] = node_input(node, i);
    return inputs;
}

static Value *emit_qdq_like(Rewrite *rewrite, const Node *model, Value *x) {
    rewrite->name = node_label(model);
    return emit(rewrite, model->op,
                INPUTS(x, node_input(model, SCALE_INPUT), node_input(model, ZERO_POINT_INPUT)), NULL);
}

static void hoist_quantize(Rewrite *rewrite, Node *node) {
    const Node *mover = sole_producer(node_input(node, 0));
    int count = selected_inputs(mover);
    if (!count || !read_quant_params(node, &(QuantParams){0})) return;
    if (node_is(mover, "Slice") && !value_only_reader(node_input(mover, 0))) return;
    Value **inputs = copy_inputs(rewrite, mover);
    for (int i = 0; inputs && i < count; i++)
        inputs[i] = emit_qdq_like(rewrite, node, inputs[i]);
    rewrite->name = node_label(mover);
    replace_node(rewrite, node, emit_like(rewrite, mover, inputs, mover->input_count));
}

const Rule quantize_hoisting_rules[] = {
    {"QuantizeLinear", hoist_quantize},
    {0},
};

static void sink_dequantize(Rewrite *rewrite, Node *node) {
    QuantParams first, other;
    if (!read_dequantized_params(node_input(node, 0), &first) ||
        inputs_are_constant(node_input(node, 0)->producer))
        return;
    int count = selected_inputs(node);
    for (int i = 1; i < count; i++)
        if (!read_dequantized_params(node_input(node, i), &other) || other.scale != first.scale ||
            other.zero_point != first.zero_point)
            return;
    Value **inputs = count ? copy_inputs(rewrite, node) : NULL;
    if (!inputs) return;
    for (int i = 0; i < count; i++)
        inputs[i] = node_input(inputs[i]->producer, 0);
    Value *quantized = emit_like(rewrite, node, inputs, node->input_count);
    replace_node(rewrite, node, emit_qdq_like(rewrite, node_input(node, 0)->producer, quantized));
}

/* ---- Tables ---- */

enum {
    MAX_TABLED_NODES = 32
};

/* A search for the one quantized tensor that a value is a function of. */
typedef struct TableSource {
    Value *data;
    int nodes;
} TableSource;

static bool is_single_constant(const Value *value) {
    return value_is_constant(value) && shape_count(shape_of(value)) == 1;
}

static bool works_on_elements(const Node *node) {
    return node && node->output_count == 1 && node->input_count <= MAX_OPERANDS && node_can_infer(node) &&
           (is_per_tensor_qdq(node) || (op_find(node->op)->flags & OP_ELEMENTWISE));
}

static bool find_source(const Node *node, TableSource *source);

static bool stems_from_source(Value *value, TableSource *source) { // NOLINT(misc-no-recursion): bounded
    if (!holds_8_bit(value))
        return works_on_elements(value->producer) && find_source(value->producer, source);
    if (node_is(value->producer, LOOKUP)) value = node_input(value->producer, 0);
    if (!source->data) source->data = value;
    return source->data == value;
}

static bool find_source(const Node *node, TableSource *source) { // NOLINT(misc-no-recursion): bounded
    if (++source->nodes > MAX_TABLED_NODES) return false;
    for (int i = 0; i < (node_is(node, LOOKUP) ? 1 : node->input_count); i++) {
        Value *input = node_input(node, i);
        if (input && !is_single_constant(input) && !stems_from_source(input, source)) return false;
    }
    return source->data != NULL;
}

/* The node's result for each of the source's 256 values. */
static Value *emit_table(Rewrite *rewrite, const Node *node) { // NOLINT(misc-no-recursion): as find_source
    OperandList operands = operands_of(node);
    for (int i = 0; i < (node_is(node, LOOKUP) ? 1 : node->input_count); i++) {
        Value **x = &operands.values[i];
        if (!*x) continue;
        if (is_single_constant(*x))
            *x = emit_reshape(rewrite, *x, &(Shape){0});
        else if (!holds_8_bit(*x))
            *x = emit_table(rewrite, (*x)->producer);
        else if (node_is((*x)->producer, LOOKUP))
            *x = node_input((*x)->producer, 1);
        else
            *x = emit_byte_table(rewrite, (*x)->tensor.type, 0);
    }
    Node *heir = rewrite->heir;
    Value *table = emit_like(rewrite, node, OPERANDS(operands));
    rewrite->heir = heir;
    return table && succeeded(rewrite, node_fold(rewrite->graph, table->producer)) ? table : NULL;
}

static bool changes_nothing(const Value *table, const Value *quantized) {
    for (int i = 0; i < LOOKUP_ENTRIES; i++)
        if (((const uint8_t *)table->tensor.data)[i] != i) return false;
    return table->tensor.type == quantized->tensor.type;
}

static void tabulate(Rewrite *rewrite, Node *node) {
    TableSource source = {0};
    bool applies =
        node_is(node, LOOKUP) ? node_is(node_input(node, 0)->producer, LOOKUP) : is_per_tensor_qdq(node);
    if (!applies || !find_source(node, &source) || !same_shape(source.data, node->outputs[0])) return;
    Value *table = emit_table(rewrite, node);
    if (!table) return;
    replace_node(rewrite, node,
                 changes_nothing(table, source.data) ? source.data
                                                     : emit_binary(rewrite, LOOKUP, source.data, table));
}

const Rule dequantize_sinking_rules[] = {
    {"QuantizeLinear", tabulate},
    {LOOKUP, tabulate},
    {NULL, sink_dequantize},
    {0},
};
