/* Newer operators, and newer uses of old ones, in terms of those of LOWEST_OPSET. */
#include <math.h>
#include <string.h>

#include "edit/opset.h"
#include "ops/fused.h"
#include "passes/canonical/rules.h"
#include "passes/fuse/rules.h"

/* ---- Activations ---- */

static Value *emit_plus(Rewrite *rewrite, Value *x, float number) {
    return emit_binary(rewrite, "Add", x, emit_scalar(rewrite, number));
}

/* Swish, Mish and HardSwish are x times a function of x. */
static void expand_self_gated(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *factor;
    if (node_is(node, "Swish"))
        factor = emit_unary(rewrite, "Sigmoid", emit_scaled(rewrite, x, attribute_float(node, "alpha", 1)));
    else if (node_is(node, "Mish"))
        factor = emit_unary(rewrite, "Tanh", emit_unary(rewrite, "Softplus", x));
    else
        factor = emit(rewrite, "HardSigmoid", INPUTS(x),
                      ATTRIBUTES(FLOAT_ATTRIBUTE("alpha", 1.0f / 6), FLOAT_ATTRIBUTE("beta", 0.5f)));
    replace_node(rewrite, node, emit_binary(rewrite, "Mul", x, factor));
}

/* In the order that PyTorch exports, which is the one that vendors' parsers recognize. */
static void expand_gelu(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *curve;
    if (strcmp(attribute_string(node, "approximate", "none"), "tanh") == 0) {
        Value *cube = emit_binary(rewrite, "Mul", x, emit_binary(rewrite, "Mul", x, x));
        Value *sum = emit_binary(rewrite, "Add", x, emit_scaled(rewrite, cube, 0.044715f));
        curve = emit_unary(rewrite, "Tanh", emit_scaled(rewrite, sum, (float)sqrt(2 / M_PI)));
    } else {
        curve = emit_unary(rewrite, "Erf", emit_binary(rewrite, "Div", x, emit_scalar(rewrite, sqrtf(2))));
    }
    Value *product = emit_binary(rewrite, "Mul", x, emit_plus(rewrite, curve, 1));
    replace_node(rewrite, node, emit_scaled(rewrite, product, 0.5f));
}

static void expand_celu(Rewrite *rewrite, Node *node) {
    float alpha = attribute_float(node, "alpha", 1);
    Value *y = emit_unary(rewrite, "Elu", emit_scaled(rewrite, node_input(node, 0), 1 / alpha));
    if (alpha > 0) replace_node(rewrite, node, emit_scaled(rewrite, y, alpha));
}

/* ---- Statistics ---- */

Value *emit_standardized(Rewrite *rewrite, const Node *norm, Value *x, const int64_t *axes, int axis_count) {
    Value *list = emit_integers(rewrite, axes, axis_count);
    if (node_is(norm, "LayerNormalization"))
        x = emit_binary(rewrite, "Sub", x, emit_binary(rewrite, "ReduceMean", x, list));
    Value *square = emit_binary(rewrite, "Pow", x, emit_scalar(rewrite, 2));
    Value *variance = emit_binary(rewrite, "ReduceMean", square, list);
    Value *padded = emit_plus(rewrite, variance, attribute_float(norm, "epsilon", 1e-5f));
    return emit_binary(rewrite, "Div", x, emit_unary(rewrite, "Sqrt", padded));
}

static void expand_norm(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *bias = node_input(node, 2);
    if (!only_first_output_is_used(node)) return;
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int axis = axis_of(node, -1, rank_of(x)); axis < rank_of(x); axis++)
        axes[count++] = axis;
    Value *y = emit_standardized(rewrite, node, x, axes, count);
    y = emit_binary(rewrite, "Mul", y, node_input(node, 1));
    replace_node(rewrite, node, bias ? emit_binary(rewrite, "Add", y, bias) : y);
}

/* Before opset 13 these work on all axes from `axis` on together. */
static void move_axis_last(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    int rank = rank_of(x), axis = axis_of(node, -1, rank), there[MAX_RANK], back[MAX_RANK];
    for (int i = 0; i < rank; i++) {
        there[i] = i < axis ? i : i == rank - 1 ? axis : i + 1;
        back[there[i]] = i;
    }
    Value *y = emit(rewrite, node->op, INPUTS(emit_transpose(rewrite, x, there)),
                    ATTRIBUTES(INT_ATTRIBUTE("axis", rank - 1)));
    replace_node(rewrite, node, emit_transpose(rewrite, y, back));
}

static void expand_attention(Rewrite *rewrite, Node *node) {
    Value *scores = emit_binary(rewrite, "MatMul", node_input(node, 0), node_input(node, 1));
    scores = emit_scaled(rewrite, scores, attribute_float(node, "scale", 1));
    if (node_input(node, 3)) scores = emit_binary(rewrite, "Add", scores, node_input(node, 3));
    Value *weights = emit_unary(rewrite, "Softmax", scores);
    replace_node(rewrite, node, emit_binary(rewrite, "MatMul", weights, node_input(node, 2)));
}

/* ---- Others ---- */

static void expand_comparison(Rewrite *rewrite, Node *node) {
    const char *opposite = node_is(node, "GreaterOrEqual") ? "Less" : "Greater";
    Value *y = emit_binary(rewrite, opposite, node_input(node, 0), node_input(node, 1));
    replace_node(rewrite, node, emit_unary(rewrite, "Not", y));
}

static Value *emit_cast_like(Rewrite *rewrite, Value *x, const Value *other) {
    return emit(rewrite, "Cast", INPUTS(x), ATTRIBUTES(INT_ATTRIBUTE("to", other->tensor.type)));
}

static void expand_cast_like(Rewrite *rewrite, Node *node) {
    replace_node(rewrite, node, emit_cast_like(rewrite, node_input(node, 0), node->outputs[0]));
}

static void cast_exponent(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *exponent = node_input(node, 1);
    if (holds_floats(x))
        replace_node(rewrite, node, emit_binary(rewrite, "Pow", x, emit_cast_like(rewrite, exponent, x)));
}

static void expand_trilu(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *diagonal = node_input(node, 1);
    if (!holds_floats(x) || (diagonal && !value_is_constant(diagonal))) return;
    const int64_t *last = &shape_of(x)->dims[rank_of(x) - 2];
    Value *ones = emit_filled(rewrite, &(Shape){2, {last[0], last[1]}}, 1);
    Value *mask = emit(rewrite, "Trilu", INPUTS(ones, diagonal),
                       ATTRIBUTES(INT_ATTRIBUTE("upper", attribute_int(node, "upper", 1))));
    Value *kept = emit_binary(rewrite, "Greater", mask, emit_scalar(rewrite, 0));
    replace_node(rewrite, node, emit(rewrite, "Where", INPUTS(kept, x, emit_scalar(rewrite, 0)), NULL));
}

static void pad_every_axis(Rewrite *rewrite, Node *node) {
    OpCall call;
    int64_t pads[2 * MAX_RANK], after[MAX_RANK];
    int rank = rank_of(node->outputs[0]);
    if (!rewrite_call(rewrite, node, &call) || !succeeded(rewrite, pad_amounts(&call, pads, after))) return;
    memcpy(pads + rank, after, (size_t)rank * sizeof *after);
    Value *amounts = emit_integers(rewrite, pads, 2 * rank);
    replace_node(rewrite, node,
                 emit_like(rewrite, node, INPUTS(node_input(node, 0), amounts, node_input(node, 2))));
}

static void resize_every_axis(Rewrite *rewrite, Node *node) {
    size_t count;
    const int64_t *axes = attribute_ints(node, "axes", &count);
    const Shape *shape = shape_of(node->outputs[0]);
    const Value *given = node_input(node, 2);
    if (!axes || node_input(node, 1) ||
        strcmp(attribute_string(node, "keep_aspect_ratio_policy", "stretch"), "stretch") != 0)
        return;
    Value *scales = holds_floats(given) ? emit_filled(rewrite, &(Shape){1, {shape->rank}}, 1) : NULL;
    for (size_t i = 0; scales && i < count; i++)
        tensor_set_real(&scales->tensor, (axes[i] + shape->rank) % shape->rank,
                        tensor_get_real(&given->tensor, (int64_t)i));
    Value *sizes = scales ? NULL : emit_integers(rewrite, shape->dims, shape->rank);
    static const int64_t all[] = {0, 1, 2, 3, 4, 5, 6, 7};
    Value *y = emit_extended(rewrite, node, INPUTS(node_input(node, 0), NULL, scales, sizes),
                             ATTRIBUTES(INTS_ATTRIBUTE("axes", all, shape->rank)));
    if (y) attribute_remove(y->producer, "axes");
    replace_node(rewrite, node, y);
}

/* For operators that a rule of the optimizer already decomposes. */
static void apply_optimizer_rule(Rewrite *rewrite, Node *node) {
    const Rule *tables[] = {einsum_rules, normalization_rules, attention_rules, view_rules};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Rule *rule = tables[i]; rule->apply && !node->removed; rule++)
            if (rule->op && node_is(node, rule->op)) rule->apply(rewrite, node);
}

static const Rule replacements[] = {
    {"Attention", apply_optimizer_rule},
    {"CastLike", expand_cast_like},
    {"Celu", expand_celu},
    {"Einsum", apply_optimizer_rule},
    {"Gelu", expand_gelu},
    {"GreaterOrEqual", expand_comparison},
    {"GroupNormalization", apply_optimizer_rule},
    {"HardSwish", expand_self_gated},
    {"Hardmax", move_axis_last},
    {"LayerNormalization", expand_norm},
    {"LessOrEqual", expand_comparison},
    {"LogSoftmax", move_axis_last},
    {"Mish", expand_self_gated},
    {"Pad", pad_every_axis},
    {"Pow", cast_exponent},
    {"RMSNormalization", expand_norm},
    {"Resize", resize_every_axis},
    {"Softmax", move_axis_last},
    {"Split", apply_optimizer_rule},
    {"Swish", expand_self_gated},
    {"Trilu", expand_trilu},
    {FUSED_ATTENTION, expand_attention},
    {0},
};

Status opset_replace_operators(Graph *graph, int opset) {
    /* Attention becomes FusedAttention, and that has a Softmax. */
    for (int round = 0; round < 3; round++)
        FOR_EACH_NODE (node, graph)
            if (opset_needed_by(node) > opset) TRY(rewrite_node(graph, replacements, node));
    graph_remove_dead(graph);
    return INGOT_OK;
}
