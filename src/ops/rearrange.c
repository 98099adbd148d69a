/* Operators that rearrange elements in a regular pattern: Transpose, DepthToSpace, SpaceToDepth, Concat,
 * Split, Slice, Expand and Tile. Each one is a strided copy. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/arith.h"
#include "ops/arguments.h"
#include "ops/geometry.h"
#include "ops/operands.h"
#include "ops/strided.h"

/* ---- Transpose ---- */

Status transpose_permutation(const Node *node, int rank, int permutation[MAX_RANK]) {
    size_t count;
    const int64_t *given = attribute_ints(node, "perm", &count);
    if (count > 0 && count != (size_t)rank)
        return FAIL(INGOT_BAD_INPUT, "'perm' has %zu entries, but the input has %d dimensions", count, rank);
    AxisList axes;
    TRY_IN(axes_from_integers(given, count, rank, &axes), "'perm'");
    for (int i = 0; i < rank; i++)
        permutation[i] = count > 0 ? axes.items[i] : rank - 1 - i;
    return INGOT_OK;
}

static Status infer_transpose(OpCall *call) {
    const Tensor *input = &call->inputs[0];
    int rank = input->shape.rank, permutation[MAX_RANK];
    TRY(transpose_permutation(call->node, rank, permutation));
    call->outputs[0] = (Tensor){input->type, {.rank = rank}};
    for (int i = 0; i < rank; i++)
        call->outputs[0].shape.dims[i] = input->shape.dims[permutation[i]];
    return INGOT_OK;
}

/* Writes the transposition of the input, taken to have `shape`. */
static void copy_permuted(const OpCall *call, const Shape *shape, const int *permutation) {
    int64_t strides[MAX_RANK], permuted_dims[MAX_RANK], permuted_strides[MAX_RANK];
    shape_strides(shape, strides);
    for (int i = 0; i < shape->rank; i++) {
        permuted_dims[i] = shape->dims[permutation[i]];
        permuted_strides[i] = strides[permutation[i]];
    }
    strided_copy(call->inputs[0].type, shape->rank, permuted_dims, (Strided){call->outputs[0].data},
                 (Strided){call->inputs[0].data, permuted_strides});
}

static Status run_transpose(const OpCall *call) {
    int permutation[MAX_RANK];
    TRY(transpose_permutation(call->node, call->inputs[0].shape.rank, permutation));
    copy_permuted(call, &call->inputs[0].shape, permutation);
    return INGOT_OK;
}

/* ---- DepthToSpace and SpaceToDepth ---- */

typedef struct PixelBlocks {
    int64_t size;
    bool channel_first; /* a deep channel is (channel, row, column), not (row, column, channel) */
} PixelBlocks;

static Status read_blocks(const OpCall *call, PixelBlocks *blocks) {
    int mode;
    TRY(read_choice(call->node, "mode", (const char *const[]){"DCR", "CRD", NULL}, &mode));
    *blocks = (PixelBlocks){attribute_int(call->node, "blocksize", 0), mode == 1};
    if (blocks->size < 1 || blocks->size > INT16_MAX)
        return FAIL(INGOT_BAD_FILE, "'blocksize' must be from 1 to %d, not %" PRId64, INT16_MAX,
                    blocks->size);
    if (call->inputs[0].shape.rank != 4)
        return FAIL(INGOT_BAD_INPUT, "the input must be N x C x H x W, not %s",
                    SHAPE_TEXT(&call->inputs[0].shape));
    return INGOT_OK;
}

static Status refuse_blocks(const OpCall *call, int64_t size) {
    return FAIL(INGOT_BAD_INPUT, "%s does not divide into blocks of %" PRId64 "x%" PRId64,
                SHAPE_TEXT(&call->inputs[0].shape), size, size);
}

static Status infer_depth_to_space(OpCall *call) {
    PixelBlocks blocks;
    TRY(read_blocks(call, &blocks));
    const int64_t *dims = call->inputs[0].shape.dims, b = blocks.size;
    if (dims[1] % (b * b) != 0) return refuse_blocks(call, b);
    call->outputs[0] =
        (Tensor){call->inputs[0].type, {4, {dims[0], dims[1] / (b * b), dims[2] * b, dims[3] * b}}};
    return INGOT_OK;
}

static Status run_depth_to_space(const OpCall *call) {
    PixelBlocks blocks;
    TRY(read_blocks(call, &blocks));
    const int64_t *dims = call->inputs[0].shape.dims, b = blocks.size, channels = dims[1] / (b * b);
    if (blocks.channel_first)
        copy_permuted(call, &(Shape){6, {dims[0], channels, b, b, dims[2], dims[3]}},
                      (int[]){0, 1, 4, 2, 5, 3});
    else
        copy_permuted(call, &(Shape){6, {dims[0], b, b, channels, dims[2], dims[3]}},
                      (int[]){0, 3, 4, 1, 5, 2});
    return INGOT_OK;
}

static Status infer_space_to_depth(OpCall *call) {
    PixelBlocks blocks;
    TRY(read_blocks(call, &blocks));
    const int64_t *dims = call->inputs[0].shape.dims, b = blocks.size;
    int64_t channels;
    if (dims[2] % b != 0 || dims[3] % b != 0 || !CHECKED_MUL(dims[1], b * b, &channels))
        return refuse_blocks(call, b);
    call->outputs[0] = (Tensor){call->inputs[0].type, {4, {dims[0], channels, dims[2] / b, dims[3] / b}}};
    return INGOT_OK;
}

static Status run_space_to_depth(const OpCall *call) {
    PixelBlocks blocks;
    TRY(read_blocks(call, &blocks));
    const int64_t *dims = call->inputs[0].shape.dims, b = blocks.size;
    copy_permuted(call, &(Shape){6, {dims[0], dims[1], dims[2] / b, b, dims[3] / b, b}},
                  blocks.channel_first ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4});
    return INGOT_OK;
}

/* ---- Concat and Split ---- */

static Status infer_concat(OpCall *call) {
    if (!attribute_find(call->node, "axis")) return FAIL(INGOT_BAD_FILE, "the attribute 'axis' is missing");
    int axis;
    TRY(read_axis(call, 0, &axis));
    const Tensor *first = &call->inputs[0];
    Tensor *output = &call->outputs[0];
    *output = (Tensor){first->type, first->shape};
    for (int i = 1; i < call->node->input_count; i++) {
        const Tensor *part = &call->inputs[i];
        Shape others = part->shape;
        others.dims[axis] = first->shape.dims[axis];
        if (part->type != first->type || !shape_equal(&others, &first->shape))
            return FAIL(INGOT_BAD_INPUT, "%s %s and %s %s (input %d) cannot be joined along axis %d",
                        ingot_type_name(first->type), SHAPE_TEXT(&first->shape), ingot_type_name(part->type),
                        SHAPE_TEXT(&part->shape), i, axis);
        output->shape.dims[axis] += part->shape.dims[axis];
        TRY(shape_check(&output->shape));
    }
    return INGOT_OK;
}

static Status run_concat(const OpCall *call) {
    int axis;
    TRY(read_axis(call, 0, &axis));
    const Tensor *whole = &call->outputs[0];
    int64_t strides[MAX_RANK], position = 0;
    shape_strides(&whole->shape, strides);
    for (int i = 0; i < call->node->input_count; i++) {
        const Tensor *part = &call->inputs[i];
        strided_copy(part->type, part->shape.rank, part->shape.dims,
                     (Strided){tensor_element(whole, position * strides[axis]), strides},
                     (Strided){part->data});
        position += part->shape.dims[axis];
    }
    return INGOT_OK;
}

static Status infer_split(OpCall *call) {
    const Tensor *input = &call->inputs[0], *sizes = op_nonempty_input(call, 1);
    int axis, parts = call->node->output_count;
    TRY(read_axis(call, 0, &axis));
    if (sizes) TRY(expect_type(call, 1, INDEX_TYPES));
    int64_t wanted = sizes ? shape_count(&sizes->shape) : attribute_int(call->node, "num_outputs", parts);
    if (wanted != parts)
        return FAIL(INGOT_BAD_INPUT, "%" PRId64 " parts are asked for, but there are %d outputs", wanted,
                    parts);
    int64_t left = input->shape.dims[axis], even = divide_up(left, parts);
    for (int i = 0; i < parts && left >= 0; i++) {
        int64_t size = sizes ? index_at(sizes, i) : min64(even, left);
        call->outputs[i] = (Tensor){input->type, input->shape};
        call->outputs[i].shape.dims[axis] = size;
        left = size < 0 ? -1 : left - size;
    }
    if (left != 0)
        return FAIL(INGOT_BAD_INPUT, "the sizes in 'split' do not add up to axis %d of %s", axis,
                    SHAPE_TEXT(&input->shape));
    return INGOT_OK;
}

static Status run_split(const OpCall *call) {
    int axis;
    TRY(read_axis(call, 0, &axis));
    const Tensor *whole = &call->inputs[0];
    int64_t strides[MAX_RANK], position = 0;
    shape_strides(&whole->shape, strides);
    for (int i = 0; i < call->node->output_count; i++) {
        tensor_copy_from(&call->outputs[i],
                         (Strided){tensor_element(whole, position * strides[axis]), strides});
        position += call->outputs[i].shape.dims[axis];
    }
    return INGOT_OK;
}

/* ---- Slice ---- */

static void slice_axis(SliceGeometry *slice, int axis, int64_t start, int64_t end, int64_t step) {
    int64_t length = slice->shape.dims[axis];
    if (length == 0) return;
    if (step < 0 && (end == INT32_MAX || end == INT64_MAX)) end = INT64_MIN; /* "to the end", either way */
    if (start < 0) start += length;
    if (end < 0) end += length;
    step = clamp64(step, -length, length); /* a longer step takes the same single element */
    start = clamp64(start, 0, step > 0 ? length : length - 1);
    end = step > 0 ? clamp64(end, 0, length) : clamp64(end, -1, length - 1);
    int64_t count = divide_up(max64(step > 0 ? end - start : start - end, 0), llabs(step));
    slice->shape.dims[axis] = count;
    slice->starts[axis] = count > 0 ? start : 0;
    slice->steps[axis] = count > 1 ? step : 1;
}

Status slice_geometry(const OpCall *call, SliceGeometry *slice) {
    *slice = (SliceGeometry){.shape = call->inputs[0].shape};
    for (int axis = 0; axis < MAX_RANK; axis++)
        slice->steps[axis] = 1;
    IntegerList starts, ends, steps;
    AxisList axes;
    TRY(read_integers(&call->inputs[1], "starts", &starts));
    TRY(read_integers(&call->inputs[2], "ends", &ends));
    TRY(read_axes(op_input(call, 3), slice->shape.rank, &axes));
    TRY(read_integers(op_input(call, 4), "steps", &steps));
    if (starts.count > slice->shape.rank)
        return FAIL(INGOT_BAD_INPUT, "'starts' has %d entries, too many for %s", starts.count,
                    SHAPE_TEXT(&slice->shape));
    if (axes.count == 0) axes = leading_axes(starts.count);
    if (ends.count != starts.count || axes.count != starts.count ||
        (steps.count && steps.count != starts.count))
        return FAIL(INGOT_BAD_INPUT, "'starts', 'ends', 'axes' and 'steps' differ in length");
    for (int i = 0; i < axes.count; i++) {
        int64_t step = steps.count ? steps.items[i] : 1;
        if (step == 0) return FAIL(INGOT_BAD_INPUT, "the step along axis %d is 0", axes.items[i]);
        slice_axis(slice, axes.items[i], starts.items[i], ends.items[i], step);
    }
    return INGOT_OK;
}

static Status infer_slice(OpCall *call) {
    SliceGeometry slice;
    TRY(slice_geometry(call, &slice));
    call->outputs[0] = (Tensor){call->inputs[0].type, slice.shape};
    return INGOT_OK;
}

static Status run_slice(const OpCall *call) {
    SliceGeometry slice;
    TRY(slice_geometry(call, &slice));
    int64_t strides[MAX_RANK], first = 0;
    shape_strides(&call->inputs[0].shape, strides);
    for (int axis = 0; axis < call->inputs[0].shape.rank; axis++) {
        first += slice.starts[axis] * strides[axis];
        strides[axis] *= slice.steps[axis];
    }
    tensor_copy_from(&call->outputs[0], (Strided){tensor_element(&call->inputs[0], first), strides});
    return INGOT_OK;
}

/* ---- Expand and Tile ---- */

static Status infer_expand(OpCall *call) {
    Shape wanted;
    TRY(read_dimensions(&call->inputs[1], "shape", &wanted));
    TRY(shape_check(&wanted));
    call->outputs[0].type = call->inputs[0].type;
    return shape_broadcast(&call->inputs[0].shape, &wanted, &call->outputs[0].shape);
}

static Status run_expand(const OpCall *call) {
    int64_t strides[MAX_RANK];
    shape_broadcast_strides(&call->inputs[0].shape, call->outputs[0].shape.rank, strides);
    tensor_copy_from(&call->outputs[0], (Strided){call->inputs[0].data, strides});
    return INGOT_OK;
}

static Status infer_tile(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    Shape repeats, shape = {.rank = input->rank};
    TRY(read_dimensions(&call->inputs[1], "repeats", &repeats));
    bool fits = repeats.rank == input->rank && shape_is_known(&repeats);
    for (int axis = 0; fits && axis < input->rank; axis++)
        fits = CHECKED_MUL(input->dims[axis], repeats.dims[axis], &shape.dims[axis]);
    if (!fits)
        return FAIL(INGOT_BAD_INPUT, "%s cannot be repeated %s times", SHAPE_TEXT(input),
                    SHAPE_TEXT(&repeats));
    call->outputs[0] = (Tensor){call->inputs[0].type, shape};
    return INGOT_OK;
}

/* Each output axis is two: the repeat, which does not move in the input, and the input's own. */
static Status run_tile(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *output = &call->outputs[0];
    int64_t input_strides[MAX_RANK], dims[MAX_COPY_RANK], strides[MAX_COPY_RANK];
    shape_strides(&input->shape, input_strides);
    int rank = 0;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        dims[rank] = output->shape.dims[axis] / input->shape.dims[axis];
        strides[rank++] = 0;
        dims[rank] = input->shape.dims[axis];
        strides[rank++] = input_strides[axis];
    }
    strided_copy(input->type, rank, dims, (Strided){output->data}, (Strided){input->data, strides});
    return INGOT_OK;
}

OP_FAMILY(rearrange) = {
    {"Transpose", 1, 1, 1, "perm:ints", infer_transpose, run_transpose},
    {"DepthToSpace", 1, 1, 1, "blocksize:int mode:string", infer_depth_to_space, run_depth_to_space},
    {"SpaceToDepth", 1, 1, 1, "blocksize:int mode:string", infer_space_to_depth, run_space_to_depth},
    {"Concat", 1, VARIADIC, 1, "axis:int", infer_concat, run_concat},
    {"Split", 1, 2, VARIADIC, "axis:int num_outputs:int", infer_split, run_split, READS(1)},
    {"Slice", 3, 5, 1, NULL, infer_slice, run_slice, READS(1) | READS(2) | READS(3) | READS(4)},
    {"Expand", 2, 2, 1, NULL, infer_expand, run_expand, READS(1)},
    {"Tile", 2, 2, 1, NULL, infer_tile, run_tile, READS(1)},
    {0},
};
