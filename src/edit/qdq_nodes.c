#include "edit/qdq_nodes.h"

#include "graph/attribute.h"
#include "graph/elements.h"
#include "passes/rewrite/match.h"

Status qdq_read_params(const Node *node, QuantParams *params) {
    const Value *scale = node_input(node, 1), *zero = node_input(node, 2), *integers = node_input(node, 0);
    if (!value_is_constant(scale) || (zero && !value_is_constant(zero)))
        return FAIL(INGOT_BAD_OPTION, "the scale of node '%s' is computed in each run", node_label(node));
    if (shape_count(shape_of(scale)) != 1 || (zero && shape_count(shape_of(zero)) != 1))
        return FAIL(INGOT_BAD_OPTION, "node '%s' has a scale for each channel, not one for the tensor",
                    node_label(node));
    const Node *source = node_is(node, "QuantizeLinear") ? node : integers->producer;
    Type type = zero                                 ? zero->tensor.type
                : !node_is(source, "QuantizeLinear") ? integers->tensor.type
                : node_input(source, 2)              ? node_input(source, 2)->tensor.type
                                        : (Type)attribute_int(source, "output_dtype", INGOT_UINT8);
    *params = (QuantParams){type, (float)tensor_get_real(&scale->tensor, 0),
                            zero ? (int32_t)tensor_get_integer(&zero->tensor, 0) : 0};
    if (type_is_float(type) || ingot_type_size(type) == 0 || ingot_type_size(type) > 2 ||
        !(params->scale > 0 && isfinite(params->scale)))
        return FAIL(INGOT_BAD_OPTION, "node '%s' does not use 8 or 16 bits with a positive scale",
                    node_label(node));
    return INGOT_OK;
}

bool params_of_node(const Node *node, QuantParams *params) {
    return node_is_qdq(node) && qdq_read_params(node, params) == INGOT_OK;
}

int32_t params_quantize(QuantParams params, double real) {
    return (int32_t)type_saturate(params.type, rint(real / params.scale) + params.zero_point);
}

Status qdq_add_node(Graph *graph, Node *position, const char *op, QuantParams params, Value *value,
                    Value **result) {
    Value *scale = graph_add_float(graph, params.scale);
    Value *zero = graph_add_constant(graph, &(Tensor){params.type});
    TRY_ALLOC(scale && zero);
    tensor_set_integer(&zero->tensor, 0, params.zero_point);
    Node *node = graph_add_node(graph, position, op, "", (Value *[]){value, scale, zero}, 3, 1);
    TRY_ALLOC(node);
    *result = node->outputs[0];
    return INGOT_OK;
}

Status qdq_add_pair(Graph *graph, Node *position, QuantParams params, Value *value, Value **rounded) {
    TRY(qdq_add_node(graph, position, "QuantizeLinear", params, value, &value));
    Value *operands[] = {value, node_input(value->producer, 1), node_input(value->producer, 2)};
    Node *node = graph_add_node(graph, position, "DequantizeLinear", "", operands, 3, 1);
    TRY_ALLOC(node);
    *rounded = node->outputs[0];
    return INGOT_OK;
}

Status qdq_add_constant(Graph *graph, Node *position, QuantParams params, const Tensor *constant,
                        Value **rounded) {
    Value *integers = graph_add_constant(graph, &(Tensor){params.type, constant->shape});
    TRY_ALLOC(integers);
    for (int64_t i = 0, count = shape_count(&constant->shape); i < count; i++)
        tensor_set_integer(&integers->tensor, i, params_quantize(params, tensor_get_real(constant, i)));
    return qdq_add_node(graph, position, "DequantizeLinear", params, integers, rounded);
}

Status qdq_feed_symmetric(Graph *graph, Node *node, int slot, Value *integers, Value *scales, int axis) {
    Value *zeros = graph_add_constant(graph, &(Tensor){integers->tensor.type, scales->tensor.shape});
    TRY_ALLOC(zeros);
    Node *dequantize =
        graph_add_node(graph, node, "DequantizeLinear", "", (Value *[]){integers, scales, zeros}, 3, 1);
    TRY_ALLOC(dequantize);
    TRY(attribute_set_int(graph, dequantize, "axis", axis));
    return node_set_input(graph, node, slot, dequantize->outputs[0]);
}
