/* Recognizes normalization that is spelled out, and brings group normalization to the kernels that exist.
 * The nodes made here neither scale nor shift; affine.c folds into them the Mul and Add that follow. */
#include "passes/fuse/rules.h"

/* What 1 / sqrt(mean((x - mean(x))^2) + epsilon) is made from. */
typedef struct NormPattern {
    Value *x, *mean, *centred;
    unsigned axes; /* a bit for each */
    float epsilon;
} NormPattern;

/* The axes of a ReduceMean that keeps them; 0 for one that does not, and for NULL. */
static unsigned mean_axes(Rewrite *rewrite, const Node *node) {
    OpCall call;
    bool reduced[MAX_RANK];
    if (!node || !attribute_int(node, "keepdims", 1) || !rewrite_call(rewrite, node, &call) ||
        !succeeded(rewrite, reduce_axes(&call, reduced)))
        return 0;
    unsigned axes = 0;
    for (int axis = 0; axis < rank_of(node->outputs[0]); axis++)
        axes |= (unsigned)reduced[axis] << axis;
    return axes;
}

/* sqrt(variance + epsilon) */
static bool match_deviation(Rewrite *rewrite, const Value *deviation, NormPattern *norm) {
    const Node *root = sole_producer_of(deviation, "Sqrt");
    if (!root) return false;
    ScalarAffine sum = {node_input(root, 0), 1, 0};
    const Node *add = producer_of(sum.x, "Add");
    if (add && !match_scalar_affine(add, &sum)) return false;
    norm->epsilon = (float)sum.shift;
    const Node *variance = producer_of(sum.x, "ReduceMean");
    norm->axes = mean_axes(rewrite, variance);
    const Node *square = norm->axes ? producer_of(node_input(variance, 0), "Mul") : NULL;
    if (!square || node_input(square, 0) != node_input(square, 1) || norm->epsilon < 0) return false;
    norm->centred = node_input(square, 0);
    const Node *difference = producer_of(norm->centred, "Sub");
    if (!difference) return false;
    norm->x = node_input(difference, 0);
    norm->mean = node_input(difference, 1);
    const Node *mean = producer_of(norm->mean, "ReduceMean");
    return holds_floats(norm->x) && mean_axes(rewrite, mean) == norm->axes && node_input(mean, 0) == norm->x;
}

static bool match_inverse_deviation(Rewrite *rewrite, const Value *inverse, NormPattern *norm) {
    const Node *reciprocal = producer_of(inverse, "Reciprocal");
    return reciprocal && match_deviation(rewrite, node_input(reciprocal, 0), norm);
}

static Value *emit_unscaled_norm(Rewrite *rewrite, const char *op, Value *x, int64_t width, float epsilon) {
    Shape shape = {1, {width}};
    Value *ones = emit_filled(rewrite, &shape, 1), *zeros = emit_filled(rewrite, &shape, 0);
    return emit(rewrite, op, INPUTS(x, ones, zeros), ATTRIBUTES(FLOAT_ATTRIBUTE("epsilon", epsilon)));
}

/* Unless the axes are an image's rows and columns, they are moved to the end and merged. */
static Value *emit_normalized(Rewrite *rewrite, const NormPattern *norm) {
    const Shape *shape = shape_of(norm->x);
    if (shape->rank == 4 && norm->axes == 0xc)
        return emit_unscaled_norm(rewrite, "InstanceNormalization", norm->x, shape->dims[1], norm->epsilon);
    int permutation[MAX_RANK], inverse[MAX_RANK], kept = shape->rank - __builtin_popcount(norm->axes);
    Shape moved = {.rank = shape->rank};
    for (int axis = 0, front = 0, back = kept; axis < shape->rank; axis++) {
        inverse[axis] = norm->axes >> axis & 1 ? back++ : front++;
        permutation[inverse[axis]] = axis;
        moved.dims[inverse[axis]] = shape->dims[axis];
    }
    Shape merged = moved;
    merged.dims[kept] = shape_product(&moved, kept, moved.rank);
    merged.rank = kept + 1;
    Value *y = emit_reshape(rewrite, emit_transpose(rewrite, norm->x, permutation), &merged);
    y = emit_unscaled_norm(rewrite, "LayerNormalization", y, merged.dims[kept], norm->epsilon);
    return emit_transpose(rewrite, emit_reshape(rewrite, y, &moved), inverse);
}

static void recognize_quotient(Rewrite *rewrite, Node *node) {
    NormPattern norm;
    if (match_deviation(rewrite, node_input(node, 1), &norm) && norm.centred == node_input(node, 0))
        replace_node(rewrite, node, emit_normalized(rewrite, &norm));
}

static void recognize_multiplication(Rewrite *rewrite, Node *node) {
    NormPattern norm;
    for (int i = 0; i < 2 && !node->removed; i++)
        if (match_inverse_deviation(rewrite, node_input(node, i), &norm) &&
            norm.centred == node_input(node, 1 - i))
            replace_node(rewrite, node, emit_normalized(rewrite, &norm));
}

/* inverse deviation * gamma, where `*gamma` is NULL if there is none. */
static bool match_gain(Rewrite *rewrite, const Value *gain, NormPattern *norm, Value **gamma) {
    const Node *product = producer_of(gain, "Mul");
    *gamma = NULL;
    if (!product) return match_inverse_deviation(rewrite, gain, norm);
    int slot = value_is_constant(node_input(product, 0)) ? 1 : 0;
    *gamma = node_input(product, 1 - slot);
    return value_is_constant(*gamma) && match_inverse_deviation(rewrite, node_input(product, slot), norm);
}

/* TensorFlow's form: x * gain + (beta - mean * gain). */
static void recognize_gain_and_offset(Rewrite *rewrite, Node *node) {
    for (int i = 0; i < 4 && !node->removed; i++) {
        const Node *scaled = sole_producer_of(node_input(node, i / 2), "Mul");
        const Node *offset = sole_producer_of(node_input(node, 1 - i / 2), "Sub");
        if (!scaled || !offset) continue;
        Value *gain = node_input(scaled, i % 2), *gamma;
        NormPattern norm;
        if (!match_gain(rewrite, gain, &norm, &gamma) || node_input(scaled, 1 - i % 2) != norm.x ||
            other_operand(producer_of(node_input(offset, 1), "Mul"), gain) != norm.mean)
            continue;
        Value *y = emit_normalized(rewrite, &norm);
        if (gamma) y = emit_binary(rewrite, "Mul", y, gamma);
        replace_node(rewrite, node, emit_binary(rewrite, "Add", y, node_input(offset, 0)));
    }
}

static void expand_group_norm(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *scale = node_input(node, 1), *bias = node_input(node, 2);
    if (!holds_floats(x) || rank_of(x) < 2) return;
    const Shape *shape = shape_of(x);
    int64_t groups = attribute_int(node, "num_groups", 1), channels = shape->dims[1];
    if (shape_count(shape_of(scale)) != channels || shape_count(shape_of(bias)) != channels) return;
    Shape grouped = {3, {shape->dims[0], groups, shape_product(shape, 1, shape->rank) / groups}};
    Shape column = {shape->rank - 1, {channels, 1, 1, 1, 1, 1, 1}};
    Value *y = emit_unscaled_norm(rewrite, "InstanceNormalization", emit_reshape(rewrite, x, &grouped),
                                  groups, attribute_float(node, "epsilon", 1e-5f));
    y = emit_reshape(rewrite, y, shape);
    y = emit_binary(rewrite, "Mul", y, emit_reshape(rewrite, scale, &column));
    replace_node(rewrite, node, emit_binary(rewrite, "Add", y, emit_reshape(rewrite, bias, &column)));
}

const Rule normalization_rules[] = {
    {"Div", recognize_quotient},
    {"Mul", recognize_multiplication},
    {"Add", recognize_gain_and_offset},
    {"GroupNormalization", expand_group_norm},
    {0},
};
