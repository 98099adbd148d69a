/* Quantized convolutions and matmuls with constant weights become IntegerConv, from each of ONNX's three
 * spellings: QDQ (between DequantizeLinear nodes), QLinear and Integer. */
#include "passes/int8/qdq.h"
#include "passes/int8/rules.h"
#include "passes/rewrite/window.h"

/* What the spellings have in common. Without scales, the result is the int32 accumulator. */
typedef struct QuantizedLayer {
    QuantizedValue x, weights;
    Value *bias;
} QuantizedLayer;

static bool is_single(const Value *value) {
    return !value || shape_count(shape_of(value)) == 1;
}

static bool is_per_filter(const Value *value, int64_t filters) {
    return !value || (value_is_constant(value) &&
                      (is_single(value) || (rank_of(value) == 1 && shape_of(value)->dims[0] == filters)));
}

static bool can_lower(const Node *node, const QuantizedLayer *layer, int filter_axis) {
    const QuantizedValue *x = &layer->x, *w = &layer->weights;
    if (!holds_8_bit(x->data) || !holds_8_bit(w->data) || !value_is_constant(w->data) ||
        shape_count(shape_of(node->outputs[0])) == 0)
        return false;
    int64_t filters = shape_of(w->data)->dims[filter_axis];
    return is_single(x->scale) && is_single(x->zero_point) && is_per_filter(w->scale, filters) &&
           is_per_filter(w->zero_point, filters) && is_per_filter(layer->bias, filters) &&
           (!x->scale || (holds_floats(x->scale) && holds_floats(w->scale))) &&
           shape_count(shape_of(w->data)) / filters <= MAX_INTEGER_DEPTH;
}

static Value *emit_per_filter(Rewrite *rewrite, Value *value, int64_t filters) {
    if (value && is_single(value)) value = emit_reshape(rewrite, value, &(Shape){0});
    return emit_expand(rewrite, value, &(Shape){1, {filters}});
}

/* For data and weights that have four axes. */
static Value *emit_layer(Rewrite *rewrite, const QuantizedLayer *layer, const Window *window,
                         int64_t groups) {
    if (rewrite->status != INGOT_OK) return NULL;
    int64_t filters = shape_of(layer->weights.data)->dims[0];
    QuantizedValue w = emit_as_type(rewrite, layer->weights, INGOT_INT8),
                   x = emit_as_type(rewrite, layer->x, INGOT_UINT8);
    OperandList operands = {{x.data, w.data, emit_per_filter(rewrite, layer->bias, filters)}};
    operands.values[WEIGHT_SCALE_INPUT] =
        emit_per_filter(rewrite, w.scale ? w.scale : emit_scalar(rewrite, 1), filters);
    operands.values[WEIGHT_ZERO_POINT_INPUT] =
        is_filled_with(w.zero_point, 0) ? NULL : emit_per_filter(rewrite, w.zero_point, filters);
    operands.values[DATA_SCALE_INPUT] = x.scale ? x.scale : emit_scalar(rewrite, 1);
    operands.values[DATA_ZERO_POINT_INPUT] = x.zero_point;
    rewrite->heir = NULL;
    return emit_windowed(rewrite, INTEGER_CONV, OPERANDS(operands), window,
                         ATTRIBUTES(INT_ATTRIBUTE("group", groups), INT_ATTRIBUTE("raw", !x.scale)));
}

/* These two give a result of the node's shape, or NULL if the layer does not suit. */

static Value *emit_convolution(Rewrite *rewrite, const Node *node, QuantizedLayer layer, Window window) {
    if (window.rank > 2 || !can_lower(node, &layer, 0)) return NULL;
    window_to_2d(&window);
    layer.x.data = emit_in_2d(rewrite, layer.x.data);
    layer.weights.data = emit_in_2d(rewrite, layer.weights.data);
    return emit_reshape(rewrite, emit_layer(rewrite, &layer, &window, attribute_int(node, "group", 1)),
                        shape_of(node->outputs[0]));
}

static Value *emit_matmul(Rewrite *rewrite, const Node *node, QuantizedLayer layer, int filter_axis) {
    if (rank_of(layer.weights.data) != 2 || !can_lower(node, &layer, filter_axis)) return NULL;
    const int64_t *dims = shape_of(layer.weights.data)->dims;
    int64_t filters = dims[filter_axis], depth = dims[1 - filter_axis];
    if (filter_axis == 1) layer.weights.data = emit_swap(rewrite, layer.weights.data);
    layer.weights.data = emit_reshape(rewrite, layer.weights.data, &(Shape){4, {filters, depth, 1, 1}});
    layer.x.data = emit_reshape(rewrite, layer.x.data,
                                &(Shape){4, {shape_count(shape_of(layer.x.data)) / depth, depth, 1, 1}});
    const WindowAxis point = {1, 1, 1, 1, 1, 0, 0};
    return emit_reshape(rewrite, emit_layer(rewrite, &layer, &(Window){2, {point, point}}, 1),
                        shape_of(node->outputs[0]));
}

/* ---- QLinearConv, QLinearMatMul, ConvInteger and MatMulInteger ---- */

static Value *emit_explicit(Rewrite *rewrite, const Node *node, const QuantizedLayer *layer) {
    if (!node_is(node, "QLinearConv") && !node_is(node, "ConvInteger"))
        return emit_matmul(rewrite, node, *layer, 1);
    Window window;
    if (!succeeded(rewrite,
                   window_from_node(node, shape_of(layer->x.data), shape_of(layer->weights.data), &window)))
        return NULL;
    return emit_convolution(rewrite, node, *layer, window);
}

static void lower_integer(Rewrite *rewrite, Node *node) {
    const OperandList operands = operands_of(node);
    Value *const *in = operands.values;
    Value *sums = emit_explicit(rewrite, node, &(QuantizedLayer){{in[0], NULL, in[2]}, {in[1], NULL, in[3]}});
    if (sums) replace_node(rewrite, node, sums);
}

static void lower_qlinear(Rewrite *rewrite, Node *node) {
    const OperandList operands = operands_of(node);
    Value *const *in = operands.values, *bias = node_input(node, 8);
    QuantizedLayer layer = {{in[0], in[1], in[2]}, {in[3], in[4], in[5]}};
    if (!is_float_constant(in[1]) || !is_float_constant(in[4]) || !holds_floats(in[6])) return;
    if (bias) {
        if (!value_is_constant(bias)) return;
        Value *scale = emit_binary(rewrite, "Mul", emit_reshape(rewrite, in[1], &(Shape){0}), in[4]);
        bias = emit(rewrite, "Cast", INPUTS(bias), ATTRIBUTES(INT_ATTRIBUTE("to", INGOT_FLOAT32)));
        layer.bias = emit_binary(rewrite, "Mul", bias, scale);
    }
    Value *reals = emit_explicit(rewrite, node, &layer);
    if (reals)
        replace_node(rewrite, node, emit(rewrite, "QuantizeLinear", INPUTS(reals, in[6], in[7]), NULL));
}

/* Accumulators that are cast straight to float are a layer with scales of 1. */
static void absorb_cast(Rewrite *rewrite, Node *node) {
    ViewChain chain;
    if (!holds_floats(node->outputs[0]) || !trace_views(rewrite, node_input(node, 0), &chain) ||
        !node_is(chain.source, INTEGER_CONV) || !attribute_int(chain.source, "raw", 0))
        return;
    rewrite->name = node_label(chain.source);
    OperandList operands = operands_of(chain.source);
    Value *reals =
        emit_extended(rewrite, chain.source, OPERANDS(operands), ATTRIBUTES(INT_ATTRIBUTE("raw", 0)));
    replace_node(rewrite, node, emit_views(rewrite, &chain, reals));
}

/* Dynamic quantization then multiplies by a scale that is only known at run time. */
static void absorb_factor(Rewrite *rewrite, Node *node) {
    for (int slot = 0; slot < 2; slot++) {
        Value *reals = node_input(node, slot), *factor = node_input(node, 1 - slot);
        ViewChain chain;
        if (!holds_floats(reals) || !is_single(factor) || !same_shape(reals, node->outputs[0]) ||
            !trace_views(rewrite, reals, &chain) || !node_is(chain.source, INTEGER_CONV) ||
            node_input(chain.source, BIAS_INPUT))
            continue;
        rewrite->name = node_label(chain.source);
        OperandList operands = operands_of(chain.source);
        Value **scale = &operands.values[DATA_SCALE_INPUT];
        float known;
        *scale = scalar_of(*scale, &known) ? emit_scaled(rewrite, factor, known)
                                           : emit_binary(rewrite, "Mul", *scale, factor);
        replace_node(rewrite, node,
                     emit_views(rewrite, &chain, emit_like(rewrite, chain.source, OPERANDS(operands))));
        return;
    }
}

const Rule explicit_integer_rules[] = {
    {"ConvInteger", lower_integer},
    {"MatMulInteger", lower_integer},
    {"QLinearConv", lower_qlinear},
    {"QLinearMatMul", lower_qlinear},
    {"Cast", absorb_cast},
    {"Mul", absorb_factor},
    {0},
};

/* ---- Conv, MatMul and Gemm of dequantized operands ---- */

static bool read_layer(const Value *x, const Value *weights, int filter_axis, QuantizedLayer *layer) {
    *layer = (QuantizedLayer){0};
    return read_dequantized(x, &layer->x) && read_dequantized(weights, &layer->weights) &&
           (is_single(layer->weights.scale) ||
            axis_of(weights->producer, 1, rank_of(weights)) == filter_axis);
}

static void lower_convolution(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *weights = node_input(node, 1);
    Window window;
    QuantizedLayer layer;
    if (!succeeded(rewrite, window_from_node(node, shape_of(x), shape_of(weights), &window))) return;
    absorb_padding(rewrite, &x, 0, &window);
    if (!read_layer(x, weights, 0, &layer)) return;
    layer.bias = node_input(node, BIAS_INPUT);
    Value *y = emit_convolution(rewrite, node, layer, window);
    if (y) replace_node(rewrite, node, y);
}

static void lower_matmul(Rewrite *rewrite, Node *node) {
    Value *weights = node_input(node, 1);
    int filter_axis = !attribute_int(node, "transB", 0);
    if (rank_of(weights) != 2 || attribute_int(node, "transA", 0)) return;
    const Node *transpose = producer_of(weights, "Transpose");
    if (transpose && swaps_last_axes(rewrite, transpose)) {
        weights = node_input(transpose, 0);
        filter_axis = !filter_axis;
    }
    QuantizedLayer layer;
    if (!read_layer(node_input(node, 0), weights, filter_axis, &layer)) return;
    Value *y = emit_matmul(rewrite, node, layer, filter_axis);
    if (y) replace_node(rewrite, node, emit_gemm_tail(rewrite, node, y));
}

const Rule dequantized_layer_rules[] = {
    {"Conv", lower_convolution},
    {"MatMul", lower_matmul},
    {"Gemm", lower_matmul},
    {0},
};

/* Specializing has kept these for the rules above. Any that are left belong to float layers. */
static void fold_weights(Rewrite *rewrite, Node *node) {
    if (inputs_are_constant(node)) succeeded(rewrite, node_fold(rewrite->graph, node));
}

const Rule leftover_weight_rules[] = {
    {"DequantizeLinear", fold_weights},
    {"Transpose", fold_weights},
    {0},
};
