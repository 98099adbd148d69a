/* The builders of rewrite.h. */
#include "passes/rewrite/match.h"

static Node *add_node(Rewrite *rewrite, const char *op, Value *const *inputs, int input_count) {
    if (rewrite->status != INGOT_OK) return NULL;
    while (input_count > 0 && !inputs[input_count - 1])
        input_count--;
    Node *node = graph_add_node(rewrite->graph, rewrite->position, op, rewrite->name, inputs, input_count, 1);
    if (!node) rewrite->status = INGOT_OUT_OF_MEMORY;
    return node;
}

static Value *finish_node(Rewrite *rewrite, Node *node) {
    if (rewrite->typed && !succeeded(rewrite, node_infer(node))) return NULL;
    if (!rewrite->heir && !node_is_view(node) && !node_is(node, "Expand")) rewrite->heir = node;
    return node->outputs[0];
}

static bool set_attributes(Rewrite *rewrite, Node *node, const Attribute *attributes) {
    for (const Attribute *attribute = attributes; attribute && attribute->name; attribute++)
        if (!succeeded(rewrite, attribute_set(rewrite->graph, node, attribute))) return false;
    return true;
}

Value *emit(Rewrite *rewrite, const char *op, Value *const *inputs, int input_count,
            const Attribute *attributes) {
    Node *node = add_node(rewrite, op, inputs, input_count);
    if (!node || !set_attributes(rewrite, node, attributes)) return NULL;
    if (!rewrite->typed || !inputs_are_constant(node)) return finish_node(rewrite, node);
    return succeeded(rewrite, node_fold(rewrite->graph, node)) ? node->outputs[0] : NULL;
}

Value *emit_unary(Rewrite *rewrite, const char *op, Value *x) {
    return emit(rewrite, op, INPUTS(x), NULL);
}

Value *emit_binary(Rewrite *rewrite, const char *op, Value *a, Value *b) {
    return emit(rewrite, op, INPUTS(a, b), NULL);
}

Value *emit_extended(Rewrite *rewrite, const Node *model, Value *const *inputs, int input_count,
                     const Attribute *attributes) {
    Node *node = add_node(rewrite, model->op, inputs, input_count);
    if (!node || !succeeded(rewrite, attribute_copy_all(rewrite->graph, node, model)) ||
        !set_attributes(rewrite, node, attributes))
        return NULL;
    return finish_node(rewrite, node);
}

Value *emit_like(Rewrite *rewrite, const Node *model, Value *const *inputs, int input_count) {
    return emit_extended(rewrite, model, inputs, input_count, NULL);
}

OperandList operands_of(const Node *node) {
    OperandList operands;
    for (int i = 0; i < MAX_OPERANDS; i++)
        operands.values[i] = node_input(node, i);
    return operands;
}

Value *emit_constant(Rewrite *rewrite, const Tensor *tensor) {
    if (rewrite->status != INGOT_OK) return NULL;
    Value *value = graph_add_constant(rewrite->graph, tensor);
    if (!value) rewrite->status = INGOT_OUT_OF_MEMORY;
    return value;
}

Value *emit_scalar(Rewrite *rewrite, float number) {
    return emit_constant(rewrite, &(Tensor){.type = INGOT_FLOAT32, .data = &number});
}

Value *emit_zero(Rewrite *rewrite, Type type) {
    return emit_constant(rewrite, &(Tensor){.type = type});
}

Value *emit_integers(Rewrite *rewrite, const int64_t *integers, int count) {
    return emit_constant(rewrite, &(Tensor){INGOT_INT64, {1, {count}}, (void *)integers});
}

Value *emit_filled(Rewrite *rewrite, const Shape *shape, float number) {
    Value *value = emit_constant(rewrite, &(Tensor){INGOT_FLOAT32, *shape, NULL});
    if (!value || number == 0) return value;
    float *data = value->tensor.data;
    for (int64_t i = 0, count = shape_count(shape); i < count; i++)
        data[i] = number;
    return value;
}

Value *emit_scaled(Rewrite *rewrite, Value *x, float factor) {
    return factor == 1 ? x : emit_binary(rewrite, "Mul", x, emit_scalar(rewrite, factor));
}

Value *emit_reshape(Rewrite *rewrite, Value *x, const Shape *shape) {
    if (!x || shape_equal(shape_of(x), shape)) return x;
    Value *dims = emit_integers(rewrite, shape->dims, shape->rank);
    return emit(rewrite, "Reshape", INPUTS(x, dims), ATTRIBUTES(INT_ATTRIBUTE("allowzero", 1)));
}

Value *emit_expand(Rewrite *rewrite, Value *x, const Shape *shape) {
    if (!x || shape_equal(shape_of(x), shape)) return x;
    return emit_binary(rewrite, "Expand", x, emit_integers(rewrite, shape->dims, shape->rank));
}

Value *emit_transpose(Rewrite *rewrite, Value *x, const int *permutation) {
    if (!x) return NULL;
    int64_t axes[MAX_RANK];
    bool moves = false;
    for (int i = 0; i < rank_of(x); i++) {
        axes[i] = permutation[i];
        moves |= permutation[i] != i;
    }
    if (!moves) return x;
    return emit(rewrite, "Transpose", INPUTS(x), ATTRIBUTES(INTS_ATTRIBUTE("perm", axes, rank_of(x))));
}

Value *emit_swap(Rewrite *rewrite, Value *x) {
    if (!x) return NULL;
    int permutation[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7}, last = rank_of(x) - 1;
    permutation[last] = last - 1;
    permutation[last - 1] = last;
    return emit_transpose(rewrite, x, permutation);
}

SliceGeometry whole_slice(const Shape *shape) {
    return (SliceGeometry){.shape = *shape, .steps = {1, 1, 1, 1, 1, 1, 1, 1}};
}

Value *emit_slice(Rewrite *rewrite, Value *x, const SliceGeometry *slice) {
    if (!x) return NULL;
    int64_t bounds[4][MAX_RANK]; /* starts, ends, axes and steps */
    int count = 0;
    for (int axis = 0; axis < rank_of(x); axis++) {
        int64_t size = slice->shape.dims[axis], start = size ? slice->starts[axis] : 0;
        int64_t step = size > 1 ? slice->steps[axis] : 1, end = start + size * step;
        if (step == 1 && size == shape_of(x)->dims[axis]) continue;
        bounds[0][count] = start;
        bounds[1][count] = end < 0 ? INT64_MIN : end; /* -1 would count from the end */
        bounds[2][count] = axis;
        bounds[3][count++] = step;
    }
    if (count == 0) return x;
    Value *inputs[5] = {x};
    for (int i = 0; i < 4; i++)
        inputs[i + 1] = emit_integers(rewrite, bounds[i], count);
    return emit(rewrite, "Slice", inputs, 5, NULL);
}

Value *emit_range(Rewrite *rewrite, Value *x, AxisRange range) {
    SliceGeometry slice = whole_slice(shape_of(x));
    slice.starts[range.axis] = range.start;
    slice.steps[range.axis] = range.step;
    slice.shape.dims[range.axis] = range.count;
    return emit_slice(rewrite, x, &slice);
}

Value *emit_concat(Rewrite *rewrite, Value *const *parts, int count, int axis) {
    if (count == 1) return parts[0];
    return emit(rewrite, "Concat", parts, count, ATTRIBUTES(INT_ATTRIBUTE("axis", axis)));
}

/* Only the second Reshape needs a copy. It is made with the channels last, so that it moves whole runs of
 * them and leaves the layout that convolutions want. */
Value *emit_depth_to_space(Rewrite *rewrite, Value *x, int64_t groups, int64_t rows, int64_t columns) {
    if (!x || rows * columns == 1) return x;
    const int64_t *dims = shape_of(x)->dims;
    int64_t batch = dims[0], channels = dims[1] / (rows * columns), height = dims[2], width = dims[3];
    x = emit_reshape(rewrite, x,
                     &(Shape){7, {batch, groups, rows, columns, channels / groups, height, width}});
    x = emit_transpose(rewrite, x, (const int[MAX_RANK]){0, 5, 2, 6, 3, 1, 4});
    x = emit_reshape(rewrite, x, &(Shape){4, {batch, height * rows, width * columns, channels}});
    return emit_transpose(rewrite, x, (const int[MAX_RANK]){0, 3, 1, 2});
}

Value *emit_gemm_tail(Rewrite *rewrite, const Node *gemm, Value *matmul) {
    Value *y = emit_scaled(rewrite, matmul, attribute_float(gemm, "alpha", 1)), *c = node_input(gemm, 2);
    float beta = attribute_float(gemm, "beta", 1);
    if (c && beta != 0) y = emit_binary(rewrite, "Add", y, emit_scaled(rewrite, c, beta));
    return emit_reshape(rewrite, y, shape_of(gemm->outputs[0]));
}
