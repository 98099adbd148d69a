/* Pad. Negative amounts crop first; what is left is then padded. */
#include <inttypes.h>

#include "base/arith.h"
#include "ops/arguments.h"
#include "ops/geometry.h"
#include "ops/operands.h"
#include "ops/strided.h"

enum {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP
};

static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};

typedef struct Padding {
    int mode;
    int64_t before[MAX_RANK], after[MAX_RANK];
    Shape kept; /* the input after cropping */
} Padding;

Status pad_amounts(const OpCall *call, int64_t before[MAX_RANK], int64_t after[MAX_RANK]) {
    const Shape *input = &call->inputs[0].shape;
    IntegerList pads;
    AxisList axes = leading_axes(input->rank);
    TRY(read_integers(&call->inputs[1], "pads", &pads));
    if (op_input(call, 3)) TRY(read_axes(&call->inputs[3], input->rank, &axes));
    if (pads.count != 2 * axes.count)
        return FAIL(INGOT_BAD_INPUT, "'pads' has %d entries, but %d axes of %s need %d", pads.count,
                    axes.count, SHAPE_TEXT(input), 2 * axes.count);
    for (int i = 0; i < pads.count; i++)
        if (pads.items[i] < -MAX_ELEMENTS || pads.items[i] > MAX_ELEMENTS)
            return FAIL(INGOT_BAD_INPUT, "a pad of %" PRId64 " is past the limit of 2^48", pads.items[i]);
    for (int axis = 0; axis < MAX_RANK; axis++)
        before[axis] = after[axis] = 0;
    for (int i = 0; i < axes.count; i++) {
        before[axes.items[i]] = pads.items[i];
        after[axes.items[i]] = pads.items[axes.count + i];
    }
    return INGOT_OK;
}

static Status read_padding(const OpCall *call, Padding *padding) {
    TRY(read_choice(call->node, "mode", modes, &padding->mode));
    TRY(pad_amounts(call, padding->before, padding->after));
    Shape *kept = &padding->kept;
    *kept = call->inputs[0].shape;
    for (int i = 0; i < kept->rank; i++)
        kept->dims[i] = max64(kept->dims[i] + min64(padding->before[i], 0) + min64(padding->after[i], 0), 0);
    return INGOT_OK;
}

static Status infer_pad(OpCall *call) {
    const Tensor *input = &call->inputs[0];
    Padding padding;
    TRY(read_padding(call, &padding));
    if (op_nonempty_input(call, 2)) {
        TRY(expect_one_element(call, 2));
        TRY(expect_type(call, 2, 1u << input->type));
    }
    Shape shape = input->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] += padding.before[axis] + padding.after[axis];
        if (shape.dims[axis] < 0)
            return FAIL(INGOT_BAD_INPUT, "'pads' crops more than axis %d of %s has", axis,
                        SHAPE_TEXT(&input->shape));
        if (padding.mode != PAD_CONSTANT && padding.kept.dims[axis] == 0 && shape.dims[axis] > 0)
            return FAIL(INGOT_BAD_INPUT, "axis %d of %s leaves no elements to pad with in the mode '%s'",
                        axis, SHAPE_TEXT(&input->shape), modes[padding.mode]);
    }
    call->outputs[0] = (Tensor){input->type, shape};
    return INGOT_OK;
}

/* The position in [0, length) whose element stands at `position`. */
static int64_t source_position(int mode, int64_t position, int64_t length) {
    if (mode == PAD_EDGE || length < 2) return clamp64(position, 0, length - 1);
    int64_t period = mode == PAD_WRAP ? length : 2 * (length - 1);
    int64_t phase = (position % period + period) % period;
    return phase < length ? phase : period - phase;
}

/* Copies whole planes of the output to its borders along `axis`. Their corners come right once the later axes
 * have had their turn. */
static void fill_borders(const Padding *padding, const Tensor *output, int axis) {
    int64_t first = max64(padding->before[axis], 0), length = padding->kept.dims[axis], strides[MAX_RANK];
    shape_strides(&output->shape, strides);
    Shape plane = output->shape;
    plane.dims[axis] = 1;
    for (int64_t i = 0; i < output->shape.dims[axis]; i++) {
        if (i >= first && i < first + length) continue;
        int64_t source = first + source_position(padding->mode, i - first, length);
        strided_copy(output->type, plane.rank, plane.dims,
                     (Strided){tensor_element(output, i * strides[axis]), strides},
                     (Strided){tensor_element(output, source * strides[axis]), strides});
    }
}

static Status run_pad(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *output = &call->outputs[0], *value = op_nonempty_input(call, 2);
    Padding padding;
    TRY(read_padding(call, &padding));
    if (padding.mode == PAD_CONSTANT) tensor_fill(output, value ? value->data : NULL);
    if (shape_count(&padding.kept) == 0) return INGOT_OK;

    int rank = input->shape.rank;
    int64_t input_strides[MAX_RANK], output_strides[MAX_RANK], from = 0, to = 0;
    shape_strides(&input->shape, input_strides);
    shape_strides(&output->shape, output_strides);
    for (int axis = 0; axis < rank; axis++) {
        from += max64(-padding.before[axis], 0) * input_strides[axis];
        to += max64(padding.before[axis], 0) * output_strides[axis];
    }
    strided_copy(input->type, rank, padding.kept.dims, (Strided){tensor_element(output, to), output_strides},
                 (Strided){tensor_element(input, from), input_strides});
    for (int axis = 0; axis < rank && padding.mode != PAD_CONSTANT; axis++)
        fill_borders(&padding, output, axis);
    return INGOT_OK;
}

OP_FAMILY(pad) = {
    {"Pad", 2, 4, 1, "mode:string", infer_pad, run_pad, READS(1) | READS(3)},
    {0},
};
