/* Turns whatever only rearranges elements into Reshape, Transpose, Slice and Expand, which a back end can do
 * with strides, and shortens chains of them. */
#include <string.h>

#include "passes/canonical/rules.h"

/* PyTorch transposes the last two axes of attention's keys with the leading axes merged, which can cost a
 * copy. */
static void unmerge_swap(Rewrite *rewrite, Node *node) {
    const Node *swap = sole_producer_of(node_input(node, 0), "Transpose");
    const Node *merge = swap ? sole_producer_of(node_input(swap, 0), "Reshape") : NULL;
    if (!merge || !swaps_last_axes(rewrite, swap)) return;
    Value *x = node_input(merge, 0);
    const Shape *merged = shape_of(merge->outputs[0]);
    Shape swapped = *shape_of(x);
    if (swapped.rank < 2 ||
        memcmp(&swapped.dims[swapped.rank - 2], &merged->dims[merged->rank - 2], 2 * sizeof(int64_t)) != 0)
        return;
    swapped.dims[swapped.rank - 2] = merged->dims[merged->rank - 1];
    swapped.dims[swapped.rank - 1] = merged->dims[merged->rank - 2];
    if (shape_equal(&swapped, shape_of(node->outputs[0]))) replace_node(rewrite, node, emit_swap(rewrite, x));
}

/* Before opset 13, Softmax flattened its input to a matrix. */
static void unflatten_softmax(Rewrite *rewrite, Node *node) {
    const Node *softmax = sole_producer_of(node_input(node, 0), "Softmax");
    const Node *flatten = softmax ? producer_of(node_input(softmax, 0), "Reshape") : NULL;
    if (!flatten) return;
    Value *x = node_input(flatten, 0);
    const Shape *flat = shape_of(flatten->outputs[0]);
    if (rank_of(x) == 0 || axis_of(softmax, -1, flat->rank) != flat->rank - 1 ||
        flat->dims[flat->rank - 1] != shape_of(x)->dims[rank_of(x) - 1] || !same_shape(x, node->outputs[0]))
        return;
    rewrite->name = node_label(softmax);
    replace_node(rewrite, node, emit_unary(rewrite, "Softmax", x));
}

/* An earlier Reshape that others read stays in the chain: if it needs a copy, they share it. */
static void merge_reshapes(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *y = node->outputs[0];
    const Node *earlier = producer_of(x, "Reshape");
    if (earlier && (value_only_reader(x) || same_shape(node_input(earlier, 0), y)))
        x = node_input(earlier, 0);
    else if (node_is(node, "Reshape") && !same_shape(x, y))
        return;
    replace_node(rewrite, node, emit_reshape(rewrite, x, shape_of(y)));
}

static void merge_transposes(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    const Node *earlier = producer_of(x, "Transpose");
    int first[MAX_RANK], permutation[MAX_RANK];
    if (!read_permutation(rewrite, node, permutation)) return;
    if (earlier && !read_permutation(rewrite, earlier, first)) return;
    bool moves = false;
    for (int i = 0; i < rank_of(x); i++) {
        moves |= permutation[i] != i;
        if (earlier) permutation[i] = first[permutation[i]];
    }
    if (earlier || !moves)
        replace_node(rewrite, node,
                     emit_transpose(rewrite, earlier ? node_input(earlier, 0) : x, permutation));
}

static void merge_slices(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    const Node *earlier = producer_of(x, "Slice");
    SliceGeometry first, slice;
    if (!read_slice(rewrite, node, &slice) || (earlier && !read_slice(rewrite, earlier, &first))) return;
    bool changes = !same_shape(x, node->outputs[0]);
    for (int axis = 0; axis < rank_of(x); axis++) {
        changes |= slice.steps[axis] != 1;
        if (!earlier) continue;
        slice.starts[axis] = first.starts[axis] + slice.starts[axis] * first.steps[axis];
        slice.steps[axis] *= first.steps[axis];
    }
    if (earlier || !changes)
        replace_node(rewrite, node, emit_slice(rewrite, earlier ? node_input(earlier, 0) : x, &slice));
}

static void split_to_slices(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    int axis = axis_of(node, 0, rank_of(x));
    SliceGeometry slice = whole_slice(shape_of(x));
    for (int i = 0; i < node->output_count; i++) {
        slice.shape = *shape_of(node->outputs[i]);
        if (value_is_used(node->outputs[i])) replace_output(rewrite, node, i, emit_slice(rewrite, x, &slice));
        slice.starts[axis] += slice.shape.dims[axis];
    }
    retire_node(rewrite, node);
}

/* For a Pad that adds nothing, and may crop. */
static void pad_to_slice(Rewrite *rewrite, Node *node) {
    int64_t before[MAX_RANK], after[MAX_RANK];
    if (!read_pads(rewrite, node, before, after)) return;
    SliceGeometry slice = whole_slice(shape_of(node->outputs[0]));
    for (int axis = 0; axis < slice.shape.rank; axis++) {
        if (before[axis] > 0 || after[axis] > 0) return;
        slice.starts[axis] = -before[axis];
    }
    replace_node(rewrite, node, emit_slice(rewrite, node_input(node, 0), &slice));
}

static bool has_channels_outermost(const Node *node) {
    return strcmp(attribute_string(node, "mode", "DCR"), "CRD") == 0;
}

static void expand_depth_to_space(Rewrite *rewrite, Node *node) {
    const Shape *shape = shape_of(node->outputs[0]);
    if (shape_count(shape) == 0) return;
    int64_t block = attribute_int(node, "blocksize", 1),
            groups = has_channels_outermost(node) ? shape->dims[1] : 1;
    replace_node(rewrite, node, emit_depth_to_space(rewrite, node_input(node, 0), groups, block, block));
}

/* The copy is made with the channels last, as in emit_depth_to_space. */
static void expand_space_to_depth(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    if (shape_count(shape_of(x)) == 0 || has_channels_outermost(node)) return;
    const int64_t *dims = shape_of(node->outputs[0])->dims;
    int64_t block = attribute_int(node, "blocksize", 1), channels = shape_of(x)->dims[1];
    x = emit_reshape(rewrite, x, &(Shape){6, {dims[0], channels, dims[2], block, dims[3], block}});
    x = emit_transpose(rewrite, x, (const int[MAX_RANK]){0, 2, 4, 3, 5, 1});
    x = emit_reshape(rewrite, x, &(Shape){4, {dims[0], dims[2], dims[3], dims[1]}});
    replace_node(rewrite, node, emit_transpose(rewrite, x, (const int[MAX_RANK]){0, 3, 1, 2}));
}

const Rule view_rules[] = {
    {"Reshape", unmerge_swap},
    {"Reshape", unflatten_softmax},
    {"Reshape", merge_reshapes},
    {"Flatten", merge_reshapes},
    {"Squeeze", merge_reshapes},
    {"Unsqueeze", merge_reshapes},
    {"Transpose", merge_transposes},
    {"Slice", merge_slices},
    {"Split", split_to_slices},
    {"Pad", pad_to_slice},
    {"DepthToSpace", expand_depth_to_space},
    {"SpaceToDepth", expand_space_to_depth},
    {0},
};
