#include "vision/identify/element.h"

#include <string.h>

#include "base/arith.h"
#include "ops/arguments.h"
#include "ops/geometry.h"

typedef struct Coordinates {
    int64_t at[MAX_RANK];
} Coordinates;

static const Shape *shape_of(const Value *value) {
    return &value->tensor.shape;
}

static bool has_elements(const Value *value) {
    return shape_is_known(shape_of(value)) && shape_count(shape_of(value)) > 0;
}

static Coordinates unravel(Element element) {
    const Shape *shape = shape_of(element.value);
    Coordinates where = {0};
    for (int axis = shape->rank; axis-- > 0; element.index /= shape->dims[axis])
        where.at[axis] = element.index % shape->dims[axis];
    return where;
}

/* Coordinates past the end wrap around, which is what Expand, Tile and broadcasting do. */
static Element ravel(const Value *value, const int64_t *coordinates) {
    if (!has_elements(value)) return (Element){value, UNKNOWN};
    Element element = {value, 0};
    for (int axis = 0; axis < shape_of(value)->rank; axis++) {
        int64_t size = shape_of(value)->dims[axis];
        element.index = element.index * size + (coordinates[axis] % size + size) % size;
    }
    return element;
}

static int axis_of(const Node *node, int rank) {
    int64_t axis = attribute_int(node, "axis", 0);
    return (int)(axis < 0 ? axis + rank : axis);
}

Element element_operand(Element element, int input) {
    const Value *operand = node_input(element.value->producer, input);
    if (element.index == UNKNOWN || !has_elements(operand)) return (Element){operand, UNKNOWN};
    return ravel(operand, unravel(element).at + shape_of(element.value)->rank - shape_of(operand)->rank);
}

Element element_nearby(Element element) {
    const Value *input = node_input(element.value->producer, 0);
    if (element.index == UNKNOWN || !has_elements(input)) return (Element){input, UNKNOWN};
    double share = (double)element.index / (double)shape_count(shape_of(element.value));
    return (Element){input, (int64_t)(share * (double)shape_count(shape_of(input)))};
}

/* ---- One function for each way of moving ---- */

static Element before_transpose(const Node *node, Element element) {
    Coordinates after = unravel(element), before;
    int rank = shape_of(element.value)->rank, permutation[MAX_RANK];
    if (transpose_permutation(node, rank, permutation) != INGOT_OK) return (Element){0};
    for (int axis = 0; axis < rank; axis++)
        before.at[permutation[axis]] = after.at[axis];
    return ravel(node_input(node, 0), before.at);
}

static Element before_slice(const Node *node, Element element) {
    Tensor inputs[5] = {0};
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i)) inputs[i] = node_input(node, i)->tensor;
    SliceGeometry slice;
    if (!node_can_infer(node) || slice_geometry(&(OpCall){node, inputs}, &slice) != INGOT_OK)
        return (Element){0};
    Coordinates where = unravel(element);
    for (int axis = 0; axis < slice.shape.rank; axis++)
        where.at[axis] = slice.starts[axis] + where.at[axis] * slice.steps[axis];
    return ravel(node_input(node, 0), where.at);
}

static Element before_split(const Node *node, Element element) {
    Coordinates where = unravel(element);
    int axis = axis_of(node, shape_of(element.value)->rank);
    for (int i = 0; node->outputs[i] != element.value; i++)
        where.at[axis] += shape_of(node->outputs[i])->dims[axis];
    return ravel(node_input(node, 0), where.at);
}

static Element before_concat(const Node *node, Element element) {
    Coordinates where = unravel(element);
    int axis = axis_of(node, shape_of(element.value)->rank), i = 0;
    for (; where.at[axis] >= shape_of(node_input(node, i))->dims[axis]; i++)
        where.at[axis] -= shape_of(node_input(node, i))->dims[axis];
    return ravel(node_input(node, i), where.at);
}

/* Gather, GatherElements and GatherND put indexed axes in the place of the indices' own. */
static Element before_gather(const Node *node, Element element, int64_t pick, bool *selected) {
    const Value *data = node_input(node, 0), *indices = node_input(node, 1);
    int rank = shape_of(data)->rank, index_rank = shape_of(indices)->rank;
    Coordinates after = unravel(element), before = after, entry = after;
    int first = axis_of(node, rank), indexed = 1;
    if (node_is(node, "Gather")) {
        for (int axis = 0; axis < index_rank; axis++)
            entry.at[axis] = after.at[first + axis];
    } else if (node_is(node, "GatherND")) {
        first = (int)attribute_int(node, "batch_dims", 0);
        indexed = (int)shape_of(indices)->dims[index_rank - 1];
        entry.at[index_rank - 1] = 0;
    }
    for (int axis = first + indexed; axis < rank; axis++)
        before.at[axis] = after.at[axis + shape_of(element.value)->rank - rank];
    for (int i = 0; i < indexed; i++)
        before.at[first + i] = value_is_constant(indices)
                                   ? index_at(&indices->tensor, ravel(indices, entry.at).index + i)
                                   : min64(pick, shape_of(data)->dims[first + i] - 1);
    *selected |= !value_is_constant(indices);
    return ravel(data, before.at);
}

/* How PyTorch exports an assignment to a slice. */
static Element before_scatter(const Node *node, Element element) {
    const Value *data = node_input(node, 0), *indices = node_input(node, 1);
    if (!value_is_constant(indices) || strcmp(attribute_string(node, "reduction", "none"), "none") != 0)
        return (Element){0};
    const Shape *shape = shape_of(data);
    Coordinates where = unravel(element);
    int64_t depth = shape_of(indices)->dims[shape_of(indices)->rank - 1];
    int64_t inner = shape_product(shape, (int)depth, shape->rank);
    for (int64_t entry = 0, count = shape_count(shape_of(indices)) / depth; entry < count; entry++) {
        int64_t axis = depth - 1;
        while (axis >= 0 &&
               (index_at(&indices->tensor, entry * depth + axis) - where.at[axis]) % shape->dims[axis] == 0)
            axis--;
        if (axis < 0) return (Element){node_input(node, 2), entry * inner + element.index % inner};
    }
    return (Element){data, element.index};
}

static bool operands_have_elements(const Node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !shape_is_known(shape_of(node_input(node, i)))) return false;
    return has_elements(node_input(node, 0)) || node_is(node, "Concat");
}

Element element_origin(Element element, int64_t pick, bool *selected) {
    const Node *node = element.value->producer;
    const Value *first = node_input(node, 0);
    if (op_find(node->op)->flags & OP_RESHAPES)
        return (Element){first, has_elements(first) ? element.index : UNKNOWN};
    bool gathers = NODE_IS_ANY(node, "Gather", "GatherElements", "GatherND");
    if (!gathers &&
        !NODE_IS_ANY(node, "Transpose", "Slice", "Split", "Expand", "Tile", "Concat", "ScatterND"))
        return (Element){0};
    if (element.index == UNKNOWN || !operands_have_elements(node))
        return (Element){NODE_IS_ANY(node, "Concat", "ScatterND") ? NULL : first, UNKNOWN};
    if (gathers) return before_gather(node, element, pick, selected);
    if (node_is(node, "Transpose")) return before_transpose(node, element);
    if (node_is(node, "Slice")) return before_slice(node, element);
    if (node_is(node, "Split")) return before_split(node, element);
    if (node_is(node, "Concat")) return before_concat(node, element);
    return node_is(node, "ScatterND") ? before_scatter(node, element) : element_operand(element, 0);
}
