/* Removes nodes that, for these shapes and constants, hand on their input. Views do so in view.c. */
#include "passes/canonical/rules.h"

static void remove_if_same_type(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    if (x->tensor.type == node->outputs[0]->tensor.type) replace_node(rewrite, node, x);
}

static void remove_if_same_shape(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    if (same_shape(x, node->outputs[0])) replace_node(rewrite, node, x);
}

static void remove_if_alone(Rewrite *rewrite, Node *node) {
    if (node->input_count == 1) replace_node(rewrite, node, node_input(node, 0));
}

static void remove_neutral(Rewrite *rewrite, Node *node) {
    double neutral = node_is(node, "Mul") || node_is(node, "Div");
    int slots = node_is(node, "Mul") || node_is(node, "Add") ? 2 : 1;
    for (int i = 0; i < slots && !node->removed; i++)
        if (same_shape(node_input(node, i), node->outputs[0]) &&
            is_filled_with(node_input(node, 1 - i), neutral))
            replace_node(rewrite, node, node_input(node, i));
}

static bool taps_copy(const ResizeTaps *taps, int64_t size) {
    for (int64_t i = 0; i < size; i++) {
        float own = 0;
        for (int64_t t = i * taps->taps; t < (i + 1) * taps->taps; t++) {
            if (taps->indices[t] == i)
                own += taps->weights[t];
            else if (taps->weights[t] != 0)
                return false;
        }
        if (own != 1) return false;
    }
    return true;
}

/* Equal shapes are not enough: a scale of 1.1 keeps 5 pixels, but moves them. */
static void remove_resize(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    OpCall call;
    if (!holds_floats(x) || !same_shape(x, node->outputs[0]) || resize_crops(node) ||
        !rewrite_call(rewrite, node, &call))
        return;
    for (int axis = 0; axis < rank_of(x); axis++) {
        ResizeTaps taps;
        if (!succeeded(rewrite, resize_taps(&call, axis, &rewrite->scratch, &taps))) return;
        if (!taps_copy(&taps, shape_of(x)->dims[axis])) return;
    }
    replace_node(rewrite, node, x);
}

const Rule noop_rules[] = {
    {"Cast", remove_if_same_type}, {"CastLike", remove_if_same_type}, {"Expand", remove_if_same_shape},
    {"Concat", remove_if_alone},   {"Min", remove_if_alone},          {"Max", remove_if_alone},
    {"Add", remove_neutral},       {"Sub", remove_neutral},           {"Mul", remove_neutral},
    {"Div", remove_neutral},       {"Resize", remove_resize},         {0},
};
