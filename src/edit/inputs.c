/* Other inputs in the place of one, with the nodes that turn them into it. */
#include <inttypes.h>
#include <string.h>

#include "edit/graph_edits.h"
#include "passes/rewrite/rewrite.h"

/* An output may be an input under the same name, which then cannot mean both. */
static Status check_is_no_output(const Value *input) {
    if (input->output_count == 0) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "it is also an output of the model; leave that out with --end");
}

Status edit_replace_input(Graph *model, size_t index, Value **input) {
    Value *former = model->inputs.items[index];
    TRY(check_is_no_output(former));
    TRY_ALLOC(*input = model->inputs.items[index] = graph_add_value(model, former->name));
    former->name = "";
    return INGOT_OK;
}

/* ---- Splitting ---- */

static Status add_part(Graph *model, const Value *whole, int axis, bool keeps_axis, size_t number,
                       Value **part) {
    const char *name = region_format(&model->region, "%s_%zu", whole->name, number);
    TRY_ALLOC(name);
    if (graph_has_port(model, name))
        return FAIL(INGOT_BAD_OPTION, "the model already has an input or output '%s'", name);
    TRY_ALLOC(*part = graph_add_value(model, name));
    Tensor *tensor = &(*part)->tensor;
    *tensor = (Tensor){whole->tensor.type};
    for (int i = 0; i < whole->tensor.shape.rank; i++) {
        if (i == axis && !keeps_axis) continue;
        (*part)->dim_names[tensor->shape.rank] = whole->dim_names[i];
        (*part)->may_be_empty[tensor->shape.rank] = whole->may_be_empty[i];
        tensor->shape.dims[tensor->shape.rank++] = i == axis ? 1 : whole->tensor.shape.dims[i];
    }
    return INGOT_OK;
}

static Status check_split(const Shape *shape, int64_t axis) {
    if (shape->rank == UNKNOWN) return FAIL(INGOT_BAD_OPTION, "the model does not say how many axes it has");
    if (axis < -shape->rank || axis >= shape->rank)
        return FAIL(INGOT_BAD_OPTION, "its shape, %s, has no axis %" PRId64, SHAPE_TEXT(shape), axis);
    int64_t count = shape->dims[axis < 0 ? axis + shape->rank : axis];
    if (count == UNKNOWN)
        return FAIL(
            INGOT_BAD_OPTION,
            "its shape, %s, leaves the number of parts free; fix it first, with `ingot export --shape`",
            SHAPE_TEXT(shape));
    if (count < 1 || count > MAX_SPLIT_PARTS)
        return FAIL(INGOT_BAD_OPTION, "that gives %" PRId64 " parts; the limit is %d", count,
                    MAX_SPLIT_PARTS);
    return INGOT_OK;
}

Status edit_split(Graph *model, size_t index, int64_t axis, size_t *part_count) {
    Value *whole = model->inputs.items[index];
    const Shape *shape = &whole->tensor.shape;
    TRY(check_split(shape, axis));
    if (axis < 0) axis += shape->rank;
    size_t count = *part_count = (size_t)shape->dims[axis];
    bool keeps_axis = shape->rank < 5;

    Value **parts = REGION_NEW(&model->region, Value *, 2 * count), **slices = parts + count;
    TRY_ALLOC(parts);
    Rewrite rewrite = {model, .position = model->first, .name = ""};
    for (size_t i = 0; i < count; i++) {
        TRY(add_part(model, whole, (int)axis, keeps_axis, i, &parts[i]));
        slices[i] = keeps_axis
                        ? parts[i]
                        : emit_binary(&rewrite, "Unsqueeze", parts[i], emit_integers(&rewrite, &axis, 1));
    }
    Value *joined = emit(&rewrite, "Concat", slices, (int)count, ATTRIBUTES(INT_ATTRIBUTE("axis", axis)));
    TRY(rewrite.status);
    node_set_output(joined->producer, 0, whole);

    TRY(LIST_RESERVE(&model->inputs, model->inputs.count + count));
    Value **place = model->inputs.items + index;
    memmove(place + count, place + 1, (model->inputs.count - index - 1) * sizeof(Value *));
    memcpy(place, parts, count * sizeof(Value *));
    model->inputs.count += count - 1;
    return INGOT_OK;
}

/* ---- Layout ---- */

Status edit_layout(Graph *model, size_t index, Layout layout) {
    Value *former = model->inputs.items[index], *input;
    int rank = former->tensor.shape.rank;
    if (rank != 3 && rank != 4)
        return FAIL(INGOT_BAD_OPTION, "a layout is for 3 or 4 axes, but its shape is %s",
                    SHAPE_TEXT(&former->tensor.shape));
    ImageAxes from = recipe_axes(&(Recipe){.layout = layout}, rank);
    ImageAxes to = recipe_axes(&(Recipe){.layout = layout == LAYOUT_NHWC ? LAYOUT_NCHW : LAYOUT_NHWC}, rank);
    int64_t permutation[4] = {0};
    permutation[to.channel] = from.channel;
    permutation[to.height] = from.height;
    permutation[to.width] = from.width;

    TRY(edit_replace_input(model, index, &input));
    input->tensor = former->tensor;
    for (int axis = 0; axis < rank; axis++) {
        input->tensor.shape.dims[permutation[axis]] = former->tensor.shape.dims[axis];
        input->dim_names[permutation[axis]] = former->dim_names[axis];
        input->may_be_empty[permutation[axis]] = former->may_be_empty[axis];
    }
    Rewrite rewrite = {model, .position = model->first, .name = ""};
    Value *turned =
        emit(&rewrite, "Transpose", INPUTS(input), ATTRIBUTES(INTS_ATTRIBUTE("perm", permutation, rank)));
    TRY(rewrite.status);
    node_set_output(turned->producer, 0, former);
    return INGOT_OK;
}
