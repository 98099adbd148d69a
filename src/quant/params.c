#include "quant/params.h"

#include "graph/attribute.h"
#include "graph/elements.h"
#include "passes/rewrite/match.h"

#define SMALLEST_SCALE 1e-12f

QuantParams params_for_range(Range range, Type type) {
    bool is_signed = type_lowest(type) < 0;
    float steps = (float)(type_highest(type) - type_lowest(type));
    float scale = is_signed ? fmaxf(-range.low, range.high) / (float)type_highest(type)
                            : range.high / steps - range.low / steps;
    if (scale == 0) scale = 1 / steps; /* only zeros were seen */
    scale = fmaxf(scale, SMALLEST_SCALE);
    return (QuantParams){type, scale, is_signed ? 0 : (int32_t)lrintf(-range.low / scale)};
}

Range params_range(QuantParams params) {
    return (Range){(float)(type_lowest(params.type) - params.zero_point) * params.scale,
                   (float)(type_highest(params.type) - params.zero_point) * params.scale};
}

int32_t params_quantize(QuantParams params, double real) {
    return (int32_t)fmin(
        fmax(rint(real / params.scale) + params.zero_point, (double)type_lowest(params.type)),
        (double)type_highest(params.type));
}

/* ---- Nodes ---- */

static bool is_one_constant(const Value *value) {
    return value_is_constant(value) && shape_count(shape_of(value)) == 1;
}

bool params_of_node(const Node *node, QuantParams *params) {
    if (!node_is_qdq(node)) return false;
    const Value *codes = node_input(node, 0), *scale = node_input(node, 1), *zero = node_input(node, 2);
    if (!is_one_constant(scale) || (zero && !is_one_constant(zero))) return false;
    Type type = zero                              ? zero->tensor.type
                : node_is(node, "QuantizeLinear") ? (Type)attribute_int(node, "output_dtype", INGOT_UINT8)
                                                  : codes->tensor.type;
    *params = (QuantParams){type ? type : INGOT_UINT8, (float)tensor_get_real(&scale->tensor, 0),
                            zero ? (int32_t)tensor_get_integer(&zero->tensor, 0) : 0};
    return params->scale > 0 && !type_is_float(params->type) && ingot_type_size(params->type) <= 2;
}

static Status add_parameters(Graph *graph, QuantParams params, Value *operands[3]) {
    TRY_ALLOC(operands[1] = graph_add_float(graph, params.scale));
    TRY_ALLOC(operands[2] = graph_add_constant(graph, &(Tensor){params.type}));
    tensor_set_integer(&operands[2]->tensor, 0, params.zero_point);
    return INGOT_OK;
}

static Status add_conversion(Graph *graph, Node *position, const char *op, Value *const operands[3],
                             Value **result) {
    Node *node = graph_add_node(graph, position, op, "", operands, 3, 1);
    TRY_ALLOC(node);
    *result = node->outputs[0];
    return INGOT_OK;
}

Status qdq_add_pair(Graph *graph, Node *position, QuantParams params, Value *value, Value **rounded) {
    Value *operands[3] = {value};
    TRY(add_parameters(graph, params, operands));
    TRY(add_conversion(graph, position, "QuantizeLinear", operands, &operands[0]));
    return add_conversion(graph, position, "DequantizeLinear", operands, rounded);
}

Status qdq_add_constant(Graph *graph, Node *position, QuantParams params, const Tensor *constant,
                        Value **rounded) {
    Value *operands[3] = {graph_add_constant(graph, &(Tensor){params.type, constant->shape})};
    TRY_ALLOC(operands[0]);
    for (int64_t i = 0, count = shape_count(&constant->shape); i < count; i++)
        tensor_set_integer(&operands[0]->tensor, i, params_quantize(params, tensor_get_real(constant, i)));
    TRY(add_parameters(graph, params, operands));
    return add_conversion(graph, position, "DequantizeLinear", operands, rounded);
}
