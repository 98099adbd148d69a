/* Spells rarer arithmetic with the operators that have fast kernels and that other patterns look for. */
#include <math.h>

#include "ops/activation.h"
#include "passes/canonical/rules.h"

static bool keeps_shape(const Node *node, const Value *x) {
    return holds_floats(x) && same_shape(x, node->outputs[0]);
}

static void expand_power(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *power = node_input(node, 1);
    if (!keeps_shape(node, x) || !value_is_constant(power) || shape_count(shape_of(power)) != 1) return;
    double exponent = tensor_get_real(&power->tensor, 0);
    if (fabs(exponent) == 0.5) {
        x = emit_unary(rewrite, "Sqrt", x);
    } else if (fabs(exponent) == 2 || fabs(exponent) == 3) {
        Value *square = emit_binary(rewrite, "Mul", x, x);
        x = fabs(exponent) == 3 ? emit_binary(rewrite, "Mul", square, x) : square;
    } else if (fabs(exponent) != 1) {
        return;
    }
    replace_node(rewrite, node, exponent < 0 ? emit_unary(rewrite, "Reciprocal", x) : x);
}

static void expand_sum(Rewrite *rewrite, Node *node) {
    if (!holds_floats(node->outputs[0])) return;
    Value *sum = node_input(node, 0);
    for (int i = 1; i < node->input_count; i++)
        sum = emit_binary(rewrite, "Add", sum, node_input(node, i));
    if (node_is(node, "Mean")) sum = emit_scaled(rewrite, sum, 1.0f / (float)node->input_count);
    replace_node(rewrite, node, sum);
}

static void expand_sum_of_squares(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    if (!holds_floats(x) || attribute_int(node, "noop_with_empty_axes", 0)) return;
    Value *squares = emit_binary(rewrite, "Mul", x, x);
    Value *sum = emit(rewrite, "ReduceSum", INPUTS(squares, node_input(node, 1)),
                      ATTRIBUTES(INT_ATTRIBUTE("keepdims", attribute_int(node, "keepdims", 1))));
    replace_node(rewrite, node, node_is(node, "ReduceL2") ? emit_unary(rewrite, "Sqrt", sum) : sum);
}

static void prelu_to_leaky(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    float slope;
    if (keeps_shape(node, x) && scalar_of(node_input(node, 1), &slope))
        replace_node(rewrite, node,
                     emit(rewrite, "LeakyRelu", INPUTS(x), ATTRIBUTES(FLOAT_ATTRIBUTE("alpha", slope))));
}

static void expand_scaled_swish(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    float alpha = attribute_float(node, "alpha", 1);
    if (!holds_floats(x) || alpha == 1) return;
    Value *gate = emit_unary(rewrite, "Sigmoid", emit_scaled(rewrite, x, alpha));
    replace_node(rewrite, node, emit_binary(rewrite, "Mul", x, gate));
}

static void divide_one_to_reciprocal(Rewrite *rewrite, Node *node) {
    float numerator;
    if (scalar_of(node_input(node, 0), &numerator) && numerator == 1 &&
        keeps_shape(node, node_input(node, 1)))
        replace_node(rewrite, node, emit_unary(rewrite, "Reciprocal", node_input(node, 1)));
}

typedef struct Clamp {
    Value *x;
    float low, high;
} Clamp;

/* Relu, Clip, or Min or Max with a scalar. */
static bool match_clamp(const Node *node, Clamp *clamp) {
    Activation activation;
    if (node_is(node, "Min") || node_is(node, "Max")) {
        int slot = value_is_constant(node_input(node, 0)) ? 1 : 0;
        float bound;
        if (node->input_count != 2 || !scalar_of(node_input(node, 1 - slot), &bound)) return false;
        Value *x = node_input(node, slot);
        *clamp = node_is(node, "Min") ? (Clamp){x, -INFINITY, bound} : (Clamp){x, bound, INFINITY};
    } else if (node && activation_from_node(node, &activation) && activation.kind == ACTIVATION_CLAMP) {
        *clamp = (Clamp){node_input(node, 0), activation.alpha, activation.beta};
    } else {
        return false;
    }
    return clamp->low <= clamp->high && keeps_shape(node, clamp->x);
}

/* ReLU6 often comes as two steps, and an epilogue has room for one. */
static void merge_clamps(Rewrite *rewrite, Node *node) {
    Clamp clamp, first;
    if (!match_clamp(node, &clamp)) return;
    if (match_clamp(sole_producer(clamp.x), &first))
        clamp = (Clamp){first.x, fminf(fmaxf(first.low, clamp.low), clamp.high),
                        fminf(fmaxf(first.high, clamp.low), clamp.high)};
    else if (node_is(node, "Relu") || node_is(node, "Clip"))
        return;
    Value *low = emit_scalar(rewrite, clamp.low), *high = emit_scalar(rewrite, clamp.high);
    replace_node(rewrite, node, emit(rewrite, "Clip", INPUTS(clamp.x, low, high), NULL));
}

const Rule arithmetic_rules[] = {
    {"Pow", expand_power},
    {"Sum", expand_sum},
    {"Mean", expand_sum},
    {"ReduceL2", expand_sum_of_squares},
    {"ReduceSumSquare", expand_sum_of_squares},
    {"PRelu", prelu_to_leaky},
    {"Swish", expand_scaled_swish},
    {"Div", divide_one_to_reciprocal},
    {"Relu", merge_clamps},
    {"Clip", merge_clamps},
    {"Min", merge_clamps},
    {"Max", merge_clamps},
    {0},
};
