/* Gives a Concat the fewest and largest inputs, so that their producers can write them in place. A value that
 * is split and joined again, as in YOLO's C2f block, becomes one input. */
#include "passes/canonical/rules.h"

enum {
    MAX_FLATTENED = 64 /* inputs taken over from an inner Concat; keeps a long chain of them linear */
};

/* An input, and the part of `base` that it is. */
typedef struct ConcatPiece {
    Value *value; /* NULL once it has been joined with its neighbour */
    Value *base;
    SliceGeometry slice;
} ConcatPiece;

typedef struct ConcatPieces {
    ConcatPiece *items;
    int count, axis;
    bool changed;
} ConcatPieces;

static bool continues(const ConcatPiece *first, const ConcatPiece *second, int axis) {
    const SliceGeometry *a = &first->slice, *b = &second->slice;
    if (first->base != second->base || a->steps[axis] != 1) return false;
    for (int i = 0; i < a->shape.rank; i++)
        if (b->steps[i] != a->steps[i] || b->starts[i] != a->starts[i] + (i == axis ? a->shape.dims[i] : 0))
            return false;
    return true;
}

static void append_piece(Rewrite *rewrite, ConcatPieces *pieces, Value *value) {
    ConcatPiece piece = {value, value, whole_slice(shape_of(value))};
    const Node *slice = producer_of(value, "Slice");
    if (slice && read_slice(rewrite, slice, &piece.slice)) piece.base = node_input(slice, 0);
    ConcatPiece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
    int64_t size = piece.slice.shape.dims[pieces->axis];
    if (size == 0) {
        pieces->changed = true;
    } else if (last && continues(last, &piece, pieces->axis)) {
        last->slice.shape.dims[pieces->axis] += size;
        last->value = NULL;
        pieces->changed = true;
    } else {
        pieces->items[pieces->count++] = piece;
    }
}

static const Node *inner_concat(const Value *value, int axis) {
    const Node *inner = sole_producer_of(value, "Concat");
    return inner && inner->input_count <= MAX_FLATTENED && axis_of(inner, 0, rank_of(value)) == axis ? inner
                                                                                                     : NULL;
}

static bool collect_pieces(Rewrite *rewrite, const Node *node, ConcatPieces *pieces) {
    int64_t capacity = 0;
    for (int i = 0; i < node->input_count; i++) {
        const Node *inner = inner_concat(node_input(node, i), pieces->axis);
        capacity += inner ? inner->input_count : 1;
    }
    pieces->items = rewrite_alloc(rewrite, capacity, sizeof(ConcatPiece));
    if (!pieces->items) return false;
    for (int i = 0; i < node->input_count; i++) {
        const Node *inner = inner_concat(node_input(node, i), pieces->axis);
        pieces->changed |= inner != NULL;
        for (int j = 0; j < (inner ? inner->input_count : 1); j++)
            append_piece(rewrite, pieces, inner ? node_input(inner, j) : node_input(node, i));
    }
    return true;
}

static void simplify_concat(Rewrite *rewrite, Node *node) {
    const Shape *shape = shape_of(node->outputs[0]);
    ConcatPieces pieces = {.axis = axis_of(node, 0, shape->rank)};
    if (shape_count(shape) == 0 || !collect_pieces(rewrite, node, &pieces) || !pieces.changed) return;
    Value **inputs = (Value **)rewrite_alloc(rewrite, pieces.count, sizeof(Value *));
    if (!inputs) return;
    for (int i = 0; i < pieces.count; i++) {
        const ConcatPiece *piece = &pieces.items[i];
        inputs[i] = piece->value ? piece->value : emit_slice(rewrite, piece->base, &piece->slice);
    }
    replace_node(rewrite, node,
                 pieces.count == 1 ? inputs[0] : emit_like(rewrite, node, inputs, pieces.count));
}

/* Narrows `slice` to the one input that holds all of it; NULL if none does. */
static Value *part_holding(const Node *concat, SliceGeometry *slice) {
    int axis = axis_of(concat, 0, slice->shape.rank);
    int64_t *start = &slice->starts[axis], reach = (slice->shape.dims[axis] - 1) * slice->steps[axis];
    for (int i = 0; i < concat->input_count; i++) {
        int64_t size = shape_of(node_input(concat, i))->dims[axis];
        if (*start < size) return *start + reach >= 0 && *start + reach < size ? node_input(concat, i) : NULL;
        *start -= size;
    }
    return NULL;
}

static bool is_only_sliced(const Value *value) {
    int count = 0;
    FOR_EACH_USE (use, value)
        if (++count > MAX_FLATTENED || !node_is(use->node, "Slice")) return false;
    return value->output_count == 0;
}

/* What is joined only to be split again, as boxes and scores are before a TopK, need not be joined. */
static void slice_part(Rewrite *rewrite, Node *node) {
    const Value *x = node_input(node, 0);
    const Node *transpose = producer_of(x, "Transpose");
    const Node *concat =
        transpose ? sole_producer_of(node_input(transpose, 0), "Concat") : producer_of(x, "Concat");
    int permutation[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    SliceGeometry outer;
    if (!concat || concat->input_count > MAX_FLATTENED || shape_count(shape_of(node->outputs[0])) == 0 ||
        !is_only_sliced(x) || !read_slice(rewrite, node, &outer) ||
        (transpose && !read_permutation(rewrite, transpose, permutation)))
        return;
    SliceGeometry inner = outer;
    for (int i = 0; i < outer.shape.rank; i++) {
        inner.shape.dims[permutation[i]] = outer.shape.dims[i];
        inner.starts[permutation[i]] = outer.starts[i];
        inner.steps[permutation[i]] = outer.steps[i];
    }
    Value *part = part_holding(concat, &inner);
    if (part)
        replace_node(rewrite, node, emit_transpose(rewrite, emit_slice(rewrite, part, &inner), permutation));
}

const Rule concat_rules[] = {
    {"Slice", slice_part},
    {"Concat", simplify_concat},
    {0},
};
