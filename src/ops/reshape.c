/* Operators that keep the elements and their order, and at most change the shape. */
#include <inttypes.h>

#include "ops/arguments.h"
#include "ops/fused.h"
#include "ops/operands.h"
#include "ops/strided.h"

static Status set_output(OpCall *call, const Shape *shape) {
    call->outputs[0] = (Tensor){call->inputs[0].type, *shape};
    return INGOT_OK;
}

static Status copy_input(const OpCall *call) {
    if (call->outputs[0].data != call->inputs[0].data)
        tensor_copy_from(&call->outputs[0], (Strided){call->inputs[0].data});
    return INGOT_OK;
}

static Status infer_identity(OpCall *call) {
    return set_output(call, &call->inputs[0].shape);
}

static Status infer_dropout(OpCall *call) {
    const Tensor *training = op_input(call, 2);
    TRY(expect_one_element(call, 2));
    if (training && tensor_get_integer(training, 0))
        return FAIL(INGOT_UNSUPPORTED, "'training_mode' is true; export the model in evaluation mode");
    declare_output(call, 1, INGOT_BOOL, call->inputs[0].shape);
    return infer_identity(call);
}

static Status run_dropout(const OpCall *call) {
    if (call->node->output_count > 1) tensor_fill(&call->outputs[1], &(uint8_t){true});
    return copy_input(call);
}

/* Whether the input would fit `target` if only the target's first dimension followed the batch. */
static bool only_batch_differs(const Shape *input, const Shape *target, bool has_free_dimension) {
    int64_t count = shape_count(input);
    if (input->rank == 0 || target->rank < 2 || count == 0 || shape_count(target) == 0) return false;
    if (input->dims[0] == target->dims[0]) return false;
    int64_t sample_size = shape_product(target, 1, target->rank);
    if (has_free_dimension) return target->dims[0] > 1 && count / input->dims[0] % sample_size == 0;
    return count % sample_size == 0 && input->dims[0] % (count / sample_size) == 0;
}

/* `target` has a 1 in place of the free dimension, if there is one. */
static Status refuse_reshape(const Shape *input, const Shape *target, int free_axis) {
    Shape shown = *target;
    if (free_axis >= 0) shown.dims[free_axis] = UNKNOWN;
    if (free_axis == 0 || !only_batch_differs(input, target, free_axis > 0))
        return FAIL(INGOT_BAD_INPUT, "%s cannot be reshaped to %s", SHAPE_TEXT(input), SHAPE_TEXT(&shown));
    return FAIL(INGOT_BAD_INPUT,
                "%s cannot be reshaped to %s. The export seems fixed at %" PRId64
                " samples in a batch: use that batch, or export the model again with a free batch",
                SHAPE_TEXT(input), SHAPE_TEXT(&shown), target->dims[0]);
}

static Status infer_reshape(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    bool zero_copies = !attribute_int(call->node, "allowzero", 0);
    Shape target;
    TRY(read_dimensions(&call->inputs[1], "shape", &target));
    int free_axis = -1;
    for (int i = 0; i < target.rank; i++) {
        if (target.dims[i] == -1) {
            if (free_axis >= 0) return FAIL(INGOT_BAD_INPUT, "the target shape has more than one -1");
            free_axis = i;
            target.dims[i] = 1;
        } else if (target.dims[i] == 0 && zero_copies) {
            if (i >= input->rank)
                return FAIL(INGOT_BAD_INPUT, "the target shape copies dimension %d, which %s lacks", i,
                            SHAPE_TEXT(input));
            target.dims[i] = input->dims[i];
        }
    }
    TRY(shape_check(&target));
    int64_t count = shape_count(input), fixed = shape_count(&target);
    if (free_axis < 0 ? count != fixed : fixed == 0 || count % fixed != 0)
        return refuse_reshape(input, &target, free_axis);
    if (free_axis >= 0) target.dims[free_axis] = count / fixed;
    return set_output(call, &target);
}

static Status infer_flatten(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    int64_t given = attribute_int(call->node, "axis", 1);
    int axis = input->rank;
    if (given != input->rank) TRY(op_axis(given, input->rank, &axis));
    return set_output(call,
                      &(Shape){2, {shape_product(input, 0, axis), shape_product(input, axis, input->rank)}});
}

static Status infer_squeeze(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    AxisList axes;
    TRY(read_axes(op_input(call, 1), input->rank, &axes));
    bool listed[MAX_RANK] = {false};
    for (int i = 0; i < axes.count; i++)
        listed[axes.items[i]] = true;
    Shape shape = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        if (listed[axis] && input->dims[axis] != 1)
            return FAIL(INGOT_BAD_INPUT, "axis %d of %s cannot be squeezed", axis, SHAPE_TEXT(input));
        bool dropped = axes.count > 0 ? listed[axis] : input->dims[axis] == 1;
        if (!dropped) shape.dims[shape.rank++] = input->dims[axis];
    }
    return set_output(call, &shape);
}

static Status infer_unsqueeze(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    IntegerList given;
    TRY(read_integers(&call->inputs[1], "axes", &given));
    Shape shape = {.rank = input->rank + given.count};
    TRY(shape_check(&shape));
    AxisList axes;
    TRY(axes_from_integers(given.items, (size_t)given.count, shape.rank, &axes));
    for (int i = 0; i < axes.count; i++)
        shape.dims[axes.items[i]] = 1;
    for (int axis = 0, source = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == 0) shape.dims[axis] = input->dims[source++];
    return set_output(call, &shape);
}

OP_FAMILY(reshape) = {
    {"Identity", 1, 1, 1, NULL, infer_identity, copy_input, .flags = OP_RESHAPES},
    {DEFERRED, 1, 1, 1, NULL, infer_identity, copy_input},
    {"Dropout", 1, 3, 2, "seed:int", infer_dropout, run_dropout, READS(2), OP_RESHAPES},
    {"Reshape", 2, 2, 1, "allowzero:int", infer_reshape, copy_input, READS(1), OP_RESHAPES},
    {"Flatten", 1, 1, 1, "axis:int", infer_flatten, copy_input, .flags = OP_RESHAPES},
    {"Squeeze", 1, 2, 1, NULL, infer_squeeze, copy_input, READS(1), OP_RESHAPES},
    {"Unsqueeze", 2, 2, 1, NULL, infer_unsqueeze, copy_input, READS(1), OP_RESHAPES},
    {0},
};
