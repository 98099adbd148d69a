/* softmax(scale * Q Kt + masks) V becomes FusedAttention, which never stores the whole matrix of scores. */
#include <math.h>

#include "ops/fused.h"
#include "passes/fuse/rules.h"

enum {
    MAX_MASKS = 3,
    MAX_SCORE_STEPS = 8,        /* nodes between the MatMul and the Softmax */
    MAX_MASK_ELEMENTS = 1 << 24 /* of a constant mask that has to be written out in full */
};

typedef struct Mask {
    Value *value;
    const Shape *frame; /* the shape that the scores have where it is added */
} Mask;

typedef struct Scores {
    Value *queries, *keys;
    const Shape *shape;
    double scale;
    Value *row_factor; /* a factor that is the same for all keys, such as SwinV2's for each head; or NULL */
    Mask masks[MAX_MASKS];
    int mask_count;
} Scores;

/* If `value` is x times a tensor that does not vary along the keys, notes that tensor and gives x. */
static Value *behind_row_factor(const Value *value, Scores *scores) {
    const Node *product = producer_of(value, "Mul");
    for (int i = 0; product && !scores->row_factor && i < 2; i++) {
        Value *x = node_input(product, i), *factor = node_input(product, 1 - i);
        if (!same_shape(x, value) ||
            (rank_of(factor) > 0 && shape_of(factor)->dims[rank_of(factor) - 1] != 1))
            continue;
        scores->row_factor = factor;
        return x;
    }
    return NULL;
}

/* Finds the MatMul behind its scale factors. */
static bool match_matmul(Value *value, Scores *scores) {
    scores->scale = 1;
    scores->row_factor = NULL;
    for (int i = 0; i < MAX_SCORE_STEPS && value && value_only_reader(value); i++) {
        ScalarAffine factor;
        if (node_is(value->producer, "MatMul")) {
            scores->queries = node_input(value->producer, 0);
            scores->keys = node_input(value->producer, 1);
            return shape_equal(shape_of(value), scores->shape);
        }
        if (match_scalar_affine(value->producer, &factor) && factor.shift == 0) {
            scores->scale *= factor.scale;
            value = factor.x;
        } else {
            value = behind_row_factor(value, scores);
        }
    }
    return false;
}

/* Swin adds its window mask between two Reshapes; a constant one can be rearranged to suit. */
static bool can_take_mask(const Scores *scores, const Mask *mask) {
    return scores->mask_count < MAX_MASKS &&
           (shape_equal(mask->frame, scores->shape) ||
            (value_is_constant(mask->value) && shape_count(mask->frame) <= MAX_MASK_ELEMENTS));
}

static bool match_scores(Value *value, int steps, Scores *scores) {
    if (match_matmul(value, scores)) return true;
    if (steps == MAX_SCORE_STEPS) return false;
    const Node *reshape = sole_producer_of(value, "Reshape"), *add = sole_producer_of(value, "Add");
    if (reshape) return match_scores(node_input(reshape, 0), steps + 1, scores);
    for (int i = 0; add && i < 2; i++) {
        Mask mask = {node_input(add, 1 - i), shape_of(value)};
        if (!same_shape(node_input(add, i), value) || !can_take_mask(scores, &mask)) continue;
        scores->masks[scores->mask_count++] = mask;
        if (match_scores(node_input(add, i), steps + 1, scores)) return true;
        scores->mask_count--;
    }
    return false;
}

/* Whether a mask is known to leave some key visible to every query. */
static bool leaves_a_key(const Value *mask) {
    if (!value_is_constant(mask)) return false;
    int64_t width = rank_of(mask) ? shape_of(mask)->dims[rank_of(mask) - 1] : 1;
    const float *numbers = mask->tensor.data;
    bool visible = false;
    for (int64_t i = 0, count = shape_count(shape_of(mask)); i < count; i++) {
        if (isnan(numbers[i]) || numbers[i] == INFINITY) return false;
        visible |= isfinite(numbers[i]);
        if ((i + 1) % width != 0) continue;
        if (!visible) return false;
        visible = false;
    }
    return true;
}

/* The sum of the masks, or NULL if there are none. */
static Value *emit_mask(Rewrite *rewrite, const Scores *scores) {
    Value *sum = NULL;
    for (int i = scores->mask_count - 1; i >= 0; i--) {
        const Mask *mask = &scores->masks[i];
        Value *term = mask->value;
        if (!shape_equal(mask->frame, scores->shape))
            term = emit_reshape(rewrite, emit_expand(rewrite, term, mask->frame), scores->shape);
        sum = sum ? emit_binary(rewrite, "Add", sum, term) : term;
    }
    return sum;
}

static bool masks_are_constant(const Scores *scores) {
    for (int i = 0; i < scores->mask_count; i++)
        if (!value_is_constant(scores->masks[i].value)) return false;
    return true;
}

/* Moves a positive scalar factor of the queries or keys, even from behind a Transpose, into `*scale`. */
static Value *emit_unscaled(Rewrite *rewrite, Value *operand, double *scale) {
    const Node *transpose = sole_producer_of(operand, "Transpose");
    const Value *scaled = transpose ? node_input(transpose, 0) : operand;
    ScalarAffine factor;
    if (!match_scalar_affine(sole_producer(scaled), &factor) || factor.shift != 0 || factor.scale <= 0 ||
        !isnormal((float)(*scale * factor.scale)))
        return operand;
    *scale *= factor.scale;
    return transpose ? emit_like(rewrite, transpose, INPUTS(factor.x)) : factor.x;
}

static Value *emit_attention(Rewrite *rewrite, Value *queries, Value *keys, Value *values, Value *mask,
                             double scale) {
    rewrite->heir = NULL; /* not a node that prepares an operand */
    return emit(rewrite, FUSED_ATTENTION, INPUTS(queries, keys, values, mask),
                ATTRIBUTES(FLOAT_ATTRIBUTE("scale", (float)scale)));
}

static bool share_leading_axes(const Value *a, const Value *b) {
    if (!holds_floats(a) || !holds_floats(b) || rank_of(a) < 2 || rank_of(a) != rank_of(b)) return false;
    for (int axis = 0; axis < rank_of(a) - 2; axis++)
        if (shape_of(a)->dims[axis] != shape_of(b)->dims[axis]) return false;
    return true;
}

/* PyTorch writes Where(IsNaN(p), 0, p), so that a query that sees no key gets zeros. Gives p, or NULL. */
static Value *behind_nan_guard(const Value *value) {
    const Node *where = sole_producer_of(value, "Where");
    const Node *test = where ? sole_producer_of(node_input(where, 0), "IsNaN") : NULL;
    float fill;
    if (!test || node_input(test, 0) != node_input(where, 2) || !scalar_of(node_input(where, 1), &fill) ||
        fill != 0)
        return NULL;
    Value *p = node_input(test, 0);
    return p->output_count == 0 && !p->uses->next->next && same_shape(p, value) ? p : NULL;
}

/* `weights` V; or, if `transposed`, Vt times their transpose, which is the transpose of the result. */
static void fuse_weighted_sum(Rewrite *rewrite, Node *node, Value *weights, Value *values, bool transposed) {
    Value *guarded = behind_nan_guard(weights);
    const Node *softmax = guarded ? producer_of(guarded, "Softmax") : sole_producer_of(weights, "Softmax");
    Scores scores = {.shape = shape_of(weights)};
    if (!softmax || axis_of(softmax, -1, rank_of(weights)) != rank_of(weights) - 1 ||
        !match_scores(node_input(softmax, 0), 0, &scores) || scores.scale <= 0 ||
        !isnormal((float)scores.scale) || !share_leading_axes(scores.queries, scores.keys) ||
        !share_leading_axes(scores.queries, values) || (guarded && !masks_are_constant(&scores)))
        return;
    rewrite->name = node_label(softmax);
    Value *mask = emit_mask(rewrite, &scores);
    if (guarded && mask && !leaves_a_key(mask)) return;
    Value *queries = emit_unscaled(rewrite, scores.queries, &scores.scale);
    Value *keys = emit_unscaled(rewrite, scores.keys, &scores.scale);
    if (scores.row_factor) queries = emit_binary(rewrite, "Mul", queries, scores.row_factor);
    if (transposed) values = emit_swap(rewrite, values);
    Value *y = emit_attention(rewrite, queries, keys, values, mask, scores.scale);
    replace_node(rewrite, node, transposed ? emit_swap(rewrite, y) : y);
}

static void recognize_attention(Rewrite *rewrite, Node *node) {
    fuse_weighted_sum(rewrite, node, node_input(node, 0), node_input(node, 1), false);
}

static void recognize_transposed_attention(Rewrite *rewrite, Node *node) {
    const Node *swap = sole_producer_of(node_input(node, 1), "Transpose");
    if (swap && swaps_last_axes(rewrite, swap))
        fuse_weighted_sum(rewrite, node, node_input(swap, 0), node_input(node, 0), true);
}

/* ---- The standard operator ---- */

static const int swap_heads_and_positions[MAX_RANK] = {0, 2, 1, 3};

static int64_t head_count(const Node *node, int input) {
    const Shape *shape = shape_of(node_input(node, input));
    return shape->rank == 4 ? shape->dims[1] : attribute_int(node, input ? "kv_num_heads" : "q_num_heads", 0);
}

static int64_t length_of(const Value *operand) {
    return shape_of(operand)->dims[rank_of(operand) - 2];
}

/* To [batch, heads, positions, features]. */
static Value *emit_heads(Rewrite *rewrite, Value *x, int64_t heads) {
    const int64_t *dims = shape_of(x)->dims;
    if (rank_of(x) == 4) return x;
    x = emit_reshape(rewrite, x, &(Shape){4, {dims[0], dims[1], heads, dims[2] / heads}});
    return emit_transpose(rewrite, x, swap_heads_and_positions);
}

static Value *emit_causal_mask(Rewrite *rewrite, int64_t queries, int64_t keys) {
    Value *mask = emit_filled(rewrite, &(Shape){2, {queries, keys}}, 0);
    for (int64_t query = 0; mask && query < queries; query++)
        for (int64_t key = query + 1; key < keys; key++)
            ((float *)mask->tensor.data)[query * keys + key] = -INFINITY;
    return mask;
}

/* The operator gives zeros to a query that sees no key, so its masks must be known to leave one. */
static bool emit_standard_mask(Rewrite *rewrite, const Node *node, Value **result) {
    Value *mask = node_input(node, 3);
    int64_t queries = length_of(node_input(node, 0)), keys = length_of(node_input(node, 1));
    if (mask &&
        (!value_is_constant(mask) || rank_of(mask) == 0 || shape_of(mask)->dims[rank_of(mask) - 1] != keys))
        return false;
    if (mask && mask->tensor.type == INGOT_BOOL) {
        Value *open = emit_scalar(rewrite, 0), *shut = emit_scalar(rewrite, -INFINITY);
        mask = emit(rewrite, "Where", INPUTS(mask, open, shut), NULL);
    }
    if (mask && !holds_floats(mask)) return false;
    if (attribute_int(node, "is_causal", 0)) {
        if (queries > MAX_MASK_ELEMENTS / keys) return false;
        Value *causal = emit_causal_mask(rewrite, queries, keys);
        mask = mask ? emit_binary(rewrite, "Add", mask, causal) : causal;
    }
    *result = mask;
    return !mask || leaves_a_key(mask);
}

static bool is_basic_attention(const Node *node) {
    for (int i = 4; i < node->input_count; i++)
        if (node_input(node, i)) return false;
    for (int i = 0; i < 3; i++)
        if (!holds_floats(node_input(node, i)) || head_count(node, i) != head_count(node, 0) ||
            shape_of(node_input(node, i))->dims[0] != shape_of(node->outputs[0])->dims[0])
            return false;
    return only_first_output_is_used(node) && attribute_float(node, "softcap", 0) == 0 &&
           attribute_int(node, "softmax_precision", INGOT_FLOAT32) == INGOT_FLOAT32 &&
           attribute_int(node, "left_window_size", -1) < 0 &&
           attribute_int(node, "right_window_size", -1) < 0 && isnormal(attribute_float(node, "scale", 1)) &&
           attribute_float(node, "scale", 1) > 0;
}

static void lower_attention(Rewrite *rewrite, Node *node) {
    Value *mask, *operands[3];
    if (!is_basic_attention(node) || !emit_standard_mask(rewrite, node, &mask)) return;
    for (int i = 0; i < 3; i++)
        operands[i] = emit_heads(rewrite, node_input(node, i), head_count(node, i));
    if (!operands[0]) return;
    float scale = attribute_float(node, "scale", 1 / sqrtf((float)shape_of(operands[0])->dims[3]));
    Value *y =
        emit_attention(rewrite, operands[0], emit_swap(rewrite, operands[1]), operands[2], mask, scale);
    if (rank_of(node->outputs[0]) == 3)
        y = emit_reshape(rewrite, emit_transpose(rewrite, y, swap_heads_and_positions),
                         shape_of(node->outputs[0]));
    replace_node(rewrite, node, y);
}

const Rule attention_rules[] = {
    {"MatMul", recognize_attention},
    {"MatMul", recognize_transposed_attention},
    {"Attention", lower_attention},
    {0},
};
