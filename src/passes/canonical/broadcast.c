/* Keeps the small operands of broadcasting arithmetic small, and does on them what need not be done on the
 * large one. */
#include <math.h>

#include "passes/canonical/rules.h"

/* A constant beyond this factor from 1 could overflow in another order of operations. */
static const float MODERATE = 1024;

/* The operator broadcasts by itself, as long as the other operand has the whole shape. */
static void skip_expand(Rewrite *rewrite, Node *node) {
    for (int i = 0; i < 2 && !node->removed; i++) {
        const Node *expand = producer_of(node_input(node, i), "Expand");
        Value *operands[2] = {node_input(node, 0), node_input(node, 1)};
        if (!expand || !same_shape(operands[1 - i], node->outputs[0])) continue;
        operands[i] = node_input(expand, 0);
        replace_node(rewrite, node, emit_like(rewrite, node, operands, 2));
    }
}

const Rule broadcast_rules[] = {
    {"Add", skip_expand}, {"Sub", skip_expand}, {"Mul", skip_expand}, {"Div", skip_expand}, {0},
};

/* The first axis does not count, so that a sample gets the same arithmetic in a batch of any size. */
static bool is_smaller(const Value *a, const Value *b) {
    return rank_of(b) > 1 && shape_product(shape_of(a), rank_of(a) == rank_of(b), rank_of(a)) <
                                 shape_product(shape_of(b), 1, rank_of(b));
}

/* x + x * g = x * (1 + g), as in a residual squeeze-and-excite. */
static void add_to_gate(Rewrite *rewrite, Node *node) {
    for (int i = 0; i < 2 && !node->removed; i++) {
        Value *x = node_input(node, i);
        Value *gate = other_operand(sole_producer_of(node_input(node, 1 - i), "Mul"), x);
        if (!holds_floats(gate) || !is_smaller(gate, x)) continue;
        gate = emit_binary(rewrite, "Add", gate, emit_scalar(rewrite, 1));
        replace_node(rewrite, node, emit_binary(rewrite, "Mul", x, gate));
    }
}

static bool is_moderate_constant(const Value *value) {
    if (!is_float_constant(value)) return false;
    for (int64_t i = 0, count = shape_count(shape_of(value)); i < count; i++) {
        float size = fabsf(((const float *)value->tensor.data)[i]);
        if (!(size >= 1 / MODERATE && size <= MODERATE)) return false;
    }
    return true;
}

/* (x / n) * c = x / (n / c), as in cosine attention. */
static void scale_divisor(Rewrite *rewrite, Node *node) {
    int slot = value_is_constant(node_input(node, 0)) ? 1 : 0;
    const Node *division = sole_producer_of(node_input(node, slot), "Div");
    if (!division) return;
    Value *x = node_input(division, 0), *divisor = node_input(division, 1),
          *factor = node_input(node, 1 - slot);
    if (!is_smaller(divisor, x) || !shape_broadcasts_to(shape_of(factor), shape_of(divisor)) ||
        !is_moderate_constant(factor))
        return;
    divisor = emit_binary(rewrite, "Div", divisor, factor);
    replace_node(rewrite, node, emit_binary(rewrite, "Div", x, divisor));
}

const Rule small_operand_rules[] = {
    {"Add", add_to_gate},
    {"Mul", scale_divisor},
    {0},
};
