/* Col2Im: adds each sliding block, given as a column, to its place in an image. */
#include "base/arith.h"
#include "graph/elements.h"
#include "ops/arguments.h"
#include "ops/strided.h"

/* Along each axis, element k of block b lies at b * stride + k * dilation - pad. */
typedef struct Col2ImGeometry {
    Shape image, block;
    Shape blocks; /* how many lie along each axis */
    int64_t strides[MAX_RANK], dilations[MAX_RANK], pads[2 * MAX_RANK];
} Col2ImGeometry;

/* An absent attribute means `least` everywhere. */
static Status read_per_axis(const Node *node, const char *name, int count, int64_t least, int64_t *values) {
    size_t given_count;
    const int64_t *given = attribute_ints(node, name, &given_count);
    if (given_count > 0 && given_count != (size_t)count)
        return FAIL(INGOT_BAD_INPUT, "'%s' must have %d entries, not %zu", name, count, given_count);
    for (int i = 0; i < count; i++) {
        values[i] = given_count > 0 ? given[i] : least;
        if (values[i] < least || values[i] > MAX_ELEMENTS)
            return FAIL(INGOT_BAD_INPUT, "the entries of '%s' must be from %d to 2^48", name, (int)least);
    }
    return INGOT_OK;
}

static Status read_geometry(const OpCall *call, Col2ImGeometry *geometry) {
    Shape *image = &geometry->image, *block = &geometry->block;
    TRY(read_dimensions(&call->inputs[1], "image_shape", image));
    TRY(read_dimensions(&call->inputs[2], "block_shape", block));
    TRY(shape_check(image));
    TRY(shape_check(block));
    int rank = image->rank;
    TRY(shape_check(&(Shape){.rank = rank + 2}));
    TRY(read_per_axis(call->node, "strides", rank, 1, geometry->strides));
    TRY(read_per_axis(call->node, "dilations", rank, 1, geometry->dilations));
    TRY(read_per_axis(call->node, "pads", 2 * rank, 0, geometry->pads));
    geometry->blocks.rank = rank;
    bool fits = rank > 0 && block->rank == rank && shape_count(block) > 0;
    for (int i = 0; fits && i < rank; i++) {
        int64_t padded = image->dims[i] + geometry->pads[i] + geometry->pads[rank + i], reach;
        fits = CHECKED_MUL(block->dims[i] - 1, geometry->dilations[i], &reach) && reach < padded;
        if (fits) geometry->blocks.dims[i] = (padded - 1 - reach) / geometry->strides[i] + 1;
    }
    if (!fits)
        return FAIL(INGOT_BAD_INPUT, "blocks of %s do not fit an image of %s", SHAPE_TEXT(block),
                    SHAPE_TEXT(image));
    return shape_check(&geometry->blocks);
}

static Status infer_col2im(OpCall *call) {
    const Shape *columns = &call->inputs[0].shape;
    Col2ImGeometry geometry;
    TRY(read_geometry(call, &geometry));
    int64_t block_size = shape_count(&geometry.block);
    if (columns->rank != 3 || columns->dims[1] % block_size != 0 ||
        columns->dims[2] != shape_count(&geometry.blocks))
        return FAIL(INGOT_BAD_INPUT, "an input of shape %s does not hold %s blocks of %s",
                    SHAPE_TEXT(columns), SHAPE_TEXT(&geometry.blocks), SHAPE_TEXT(&geometry.block));
    call->outputs[0] = (Tensor){call->inputs[0].type,
                                {geometry.image.rank + 2, {columns->dims[0], columns->dims[1] / block_size}}};
    for (int i = 0; i < geometry.image.rank; i++)
        call->outputs[0].shape.dims[2 + i] = geometry.image.dims[i];
    return INGOT_OK;
}

/* The offset in the output, or -1 for a place in the padding. */
static int64_t place_of(const Col2ImGeometry *geometry, int64_t plane, const int64_t *block,
                        const int64_t *element) {
    int64_t offset = plane;
    for (int i = 0; i < geometry->image.rank; i++) {
        int64_t x = block[i] * geometry->strides[i] + element[i] * geometry->dilations[i] - geometry->pads[i];
        if (x < 0 || x >= geometry->image.dims[i]) return -1;
        offset = offset * geometry->image.dims[i] + x;
    }
    return offset;
}

static void add_element(const Tensor *output, int64_t to, const Tensor *input, int64_t from) {
    if (type_is_float(input->type))
        set_real_at(output, to, real_at(output, to) + real_at(input, from));
    else
        tensor_set_integer(
            output, to,
            (int64_t)((uint64_t)tensor_get_integer(output, to) + (uint64_t)tensor_get_integer(input, from)));
}

static Status run_col2im(const OpCall *call) {
    const Tensor *output = &call->outputs[0];
    Col2ImGeometry geometry;
    TRY(read_geometry(call, &geometry));
    tensor_fill(output, NULL);
    int64_t element[MAX_RANK] = {0}, block[MAX_RANK] = {0}, from = 0;
    for (int64_t plane = 0; plane < shape_product(&output->shape, 0, 2); plane++) {
        do {
            do {
                int64_t to = place_of(&geometry, plane, block, element);
                if (to >= 0) add_element(output, to, &call->inputs[0], from);
                from++;
            } while (shape_next_index(&geometry.blocks, block));
            if (cancelled_after(shape_count(&geometry.blocks))) return INGOT_OK;
        } while (shape_next_index(&geometry.block, element));
    }
    return INGOT_OK;
}

OP_FAMILY(col2im) = {
    {"Col2Im", 3, 3, 1, "dilations:ints pads:ints strides:ints", infer_col2im, run_col2im,
     READS(1) | READS(2)},
    {0},
};
