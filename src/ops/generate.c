/* Operators that make elements from a shape, a few numbers or their own position: Shape, Size,
 * ConstantOfShape, Range, EyeLike, Trilu and OneHot. */
#include <math.h>

#include "base/arith.h"
#include "ops/arguments.h"
#include "ops/operands.h"
#include "ops/strided.h"

/* ---- Shape and Size ---- */

static int64_t clamped_axis(int64_t axis, int rank) {
    return clamp64(axis < 0 ? axis + rank : axis, 0, rank);
}

static Status infer_shape(OpCall *call) {
    int rank = call->inputs[0].shape.rank;
    int64_t start = clamped_axis(attribute_int(call->node, "start", 0), rank);
    int64_t end = clamped_axis(attribute_int(call->node, "end", rank), rank);
    call->outputs[0] = (Tensor){INGOT_INT64, {1, {max64(end - start, 0)}}};
    return INGOT_OK;
}

static Status run_shape(const OpCall *call) {
    const Shape *shape = &call->inputs[0].shape;
    int64_t start = clamped_axis(attribute_int(call->node, "start", 0), shape->rank);
    memcpy(call->outputs[0].data, shape->dims + start, tensor_bytes(&call->outputs[0]));
    return INGOT_OK;
}

static Status infer_size(OpCall *call) {
    call->outputs[0].type = INGOT_INT64;
    return INGOT_OK;
}

static Status run_size(const OpCall *call) {
    tensor_set_integer(&call->outputs[0], 0, shape_count(&call->inputs[0].shape));
    return INGOT_OK;
}

/* ---- ConstantOfShape ---- */

static Status infer_constant_of_shape(OpCall *call) {
    const Tensor *value = attribute_tensor(call->node, "value");
    if (value && shape_count(&value->shape) != 1)
        return FAIL(INGOT_BAD_FILE, "'value' has shape %s, and must have one element",
                    SHAPE_TEXT(&value->shape));
    call->outputs[0].type = value ? value->type : INGOT_FLOAT32;
    return read_dimensions(&call->inputs[0], "input", &call->outputs[0].shape);
}

static Status run_constant_of_shape(const OpCall *call) {
    const Tensor *value = attribute_tensor(call->node, "value");
    tensor_fill(&call->outputs[0], value ? value->data : NULL);
    return INGOT_OK;
}

/* ---- Range ---- */

/* Unsigned arithmetic holds the distance between any two int64 values. */
static double integer_range_length(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start) return 0;
    uint64_t distance = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t step = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    uint64_t length = (distance - 1) / step + 1;
    return (double)length;
}

static Status infer_range(OpCall *call) {
    const Tensor *start = &call->inputs[0], *limit = &call->inputs[1], *delta = &call->inputs[2];
    TRY(expect_same_type(call, 0, 3, ALL_TYPES));
    for (int i = 0; i < 3; i++)
        TRY(expect_one_element(call, i));
    double from = tensor_get_real(start, 0), to = tensor_get_real(limit, 0), step = tensor_get_real(delta, 0);
    if (step == 0) return FAIL(INGOT_BAD_INPUT, "'delta' is 0");
    double length = type_is_float(start->type)
                        ? ceil((to - from) / step)
                        : integer_range_length(tensor_get_integer(start, 0), tensor_get_integer(limit, 0),
                                               tensor_get_integer(delta, 0));
    if (!(length <= (double)MAX_ELEMENTS))
        return FAIL(INGOT_BAD_INPUT, "the range from %g to %g in steps of %g has no length within 2^48", from,
                    to, step);
    call->outputs[0] = (Tensor){start->type, {1, {(int64_t)fmax(length, 0)}}};
    return INGOT_OK;
}

/* Each element is computed afresh in double precision, which is at least what any `stash_type` asks for. */
static Status run_range(const OpCall *call) {
    const Tensor *start = &call->inputs[0], *delta = &call->inputs[2], *output = &call->outputs[0];
    if (type_is_float(output->type)) {
        double first = tensor_get_real(start, 0), step = tensor_get_real(delta, 0);
        for (int64_t i = 0; i < output->shape.dims[0]; i++)
            tensor_set_real(output, i, first + (double)i * step);
    } else {
        uint64_t first = (uint64_t)tensor_get_integer(start, 0),
                 step = (uint64_t)tensor_get_integer(delta, 0);
        for (int64_t i = 0; i < output->shape.dims[0]; i++)
            tensor_set_integer(output, i, (int64_t)(first + (uint64_t)i * step));
    }
    return INGOT_OK;
}

/* ---- EyeLike and Trilu ---- */

static Status infer_eye_like(OpCall *call) {
    const Tensor *input = &call->inputs[0];
    TRY(expect_rank(call, 0, 2, 2));
    call->outputs[0].shape = input->shape;
    return expect_type_attribute(call->node, "dtype", input->type, ALL_TYPES, &call->outputs[0].type);
}

static Status run_eye_like(const OpCall *call) {
    const Tensor *output = &call->outputs[0];
    int64_t rows = output->shape.dims[0], columns = output->shape.dims[1];
    int64_t diagonal = clamp64(attribute_int(call->node, "k", 0), -rows, columns);
    tensor_fill(output, NULL);
    for (int64_t row = max64(-diagonal, 0); row < min64(rows, columns - diagonal); row++)
        tensor_set_integer(output, row * columns + row + diagonal, 1);
    return INGOT_OK;
}

static Status infer_trilu(OpCall *call) {
    const Tensor *input = &call->inputs[0];
    TRY(expect_rank(call, 0, 2, MAX_RANK));
    TRY(expect_one_element(call, 1));
    call->outputs[0] = (Tensor){input->type, input->shape};
    return INGOT_OK;
}

static Status run_trilu(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *k = op_input(call, 1), *output = &call->outputs[0];
    int rank = input->shape.rank;
    int64_t rows = input->shape.dims[rank - 2], columns = input->shape.dims[rank - 1];
    int64_t diagonal = k ? clamp64(tensor_get_integer(k, 0), -rows, columns) : 0;
    bool upper = attribute_int(call->node, "upper", 1);
    tensor_fill(output, NULL);
    for (int64_t row = 0, all_rows = shape_product(&input->shape, 0, rank - 1); row < all_rows; row++) {
        int64_t begin = upper ? clamp64(row % rows + diagonal, 0, columns) : 0;
        int64_t end = upper ? columns : clamp64(row % rows + diagonal + 1, 0, columns);
        memcpy(tensor_element(output, row * columns + begin), tensor_element(input, row * columns + begin),
               (size_t)(end - begin) * ingot_type_size(input->type));
    }
    return INGOT_OK;
}

/* ---- OneHot ---- */

static Status one_hot_axis(const OpCall *call, int *axis) {
    return op_axis(attribute_int(call->node, "axis", -1), call->inputs[0].shape.rank + 1, axis);
}

static Status infer_one_hot(OpCall *call) {
    const Tensor *indices = &call->inputs[0], *depth = &call->inputs[1], *values = &call->inputs[2];
    TRY(expect_one_element(call, 1));
    if (shape_count(&values->shape) != 2)
        return FAIL(INGOT_BAD_INPUT, "'values' must be two numbers, but has the shape %s",
                    SHAPE_TEXT(&values->shape));
    Shape shape = {.rank = indices->shape.rank + 1};
    TRY(shape_check(&shape));
    int axis;
    TRY(one_hot_axis(call, &axis));
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == axis ? tensor_get_integer(depth, 0) : indices->shape.dims[i - (i > axis)];
    call->outputs[0] = (Tensor){values->type, shape};
    return INGOT_OK;
}

static Status run_one_hot(const OpCall *call) {
    const Tensor *indices = &call->inputs[0], *values = &call->inputs[2], *output = &call->outputs[0];
    int axis;
    TRY(one_hot_axis(call, &axis));
    int64_t depth = output->shape.dims[axis],
            inner = shape_product(&indices->shape, axis, indices->shape.rank);
    tensor_fill(output, values->data);
    for (int64_t i = 0, count = shape_count(&indices->shape); i < count; i++) {
        int64_t hot = tensor_get_integer(indices, i);
        if (hot < 0 && indices->type != INGOT_UINT64) hot += depth;
        if (hot < 0 || hot >= depth) continue;
        memcpy(tensor_element(output, (i / inner * depth + hot) * inner + i % inner),
               tensor_element(values, 1), ingot_type_size(values->type));
    }
    return INGOT_OK;
}

OP_FAMILY(generate) = {
    {"Shape", 1, 1, 1, "start:int end:int", infer_shape, run_shape, .flags = OP_SHAPE_ONLY},
    {"Size", 1, 1, 1, NULL, infer_size, run_size, .flags = OP_SHAPE_ONLY},
    {"ConstantOfShape", 1, 1, 1, "value:tensor", infer_constant_of_shape, run_constant_of_shape, READS(0)},
    {"Range", 3, 3, 1, "stash_type:int", infer_range, run_range, READS(0) | READS(1) | READS(2)},
    {"EyeLike", 1, 1, 1, "dtype:int k:int", infer_eye_like, run_eye_like, .flags = OP_SHAPE_ONLY},
    {"Trilu", 1, 2, 1, "upper:int", infer_trilu, run_trilu},
    {"OneHot", 3, 3, 1, "axis:int", infer_one_hot, run_one_hot, READS(1)},
    {0},
};
