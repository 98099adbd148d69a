/* Gather and Scatter in all their forms. Each Scatter visits the same places as the Gather that it undoes. */
#include <inttypes.h>
#include <math.h>

#include "ops/arguments.h"
#include "ops/operands.h"
#include "ops/strided.h"

/* Index `i` as a position along an axis of `data`. */
static inline Status checked_index(const Tensor *indices, int64_t i, const Shape *data, int axis,
                                   int64_t *position) {
    int64_t index = index_at(indices, i), length = data->dims[axis];
    if (index < -length || index >= length)
        return FAIL(INGOT_BAD_INPUT, "the index %" PRId64 " is out of range for axis %d of %s", index, axis,
                    SHAPE_TEXT(data));
    *position = index < 0 ? index + length : index;
    return INGOT_OK;
}

/* Appends dimensions `begin` to `end` - 1 of `source`. */
static Status append_dimensions(Shape *shape, const Shape *source, int begin, int end) {
    TRY(shape_check(&(Shape){.rank = shape->rank + end - begin}));
    for (int i = begin; i < end; i++)
        shape->dims[shape->rank++] = source->dims[i];
    return INGOT_OK;
}

/* ---- Gather ---- */

static Status infer_gather(OpCall *call) {
    const Shape *data = &call->inputs[0].shape, *indices = &call->inputs[1].shape;
    int axis;
    TRY(read_axis(call, 0, &axis));
    TRY(expect_type(call, 1, INDEX_TYPES));
    call->outputs[0].type = call->inputs[0].type;
    TRY(append_dimensions(&call->outputs[0].shape, data, 0, axis));
    TRY(append_dimensions(&call->outputs[0].shape, indices, 0, indices->rank));
    return append_dimensions(&call->outputs[0].shape, data, axis + 1, data->rank);
}

static Status run_gather(const OpCall *call) {
    const Tensor *data = &call->inputs[0], *indices = &call->inputs[1];
    int axis;
    TRY(read_axis(call, 0, &axis));
    int64_t outer = shape_product(&data->shape, 0, axis), count = shape_count(&indices->shape);
    int64_t run =
        shape_product(&data->shape, axis + 1, data->shape.rank) * (int64_t)ingot_type_size(data->type);
    const char *from = data->data;
    char *to = call->outputs[0].data;
    for (int64_t block = 0; block < outer && !cancelled_after(count);
         block++, from += data->shape.dims[axis] * run) {
        for (int64_t i = 0, position; i < count; i++, to += run) {
            TRY(checked_index(indices, i, &data->shape, axis, &position));
            copy_bytes(to, from + position * run, run);
        }
    }
    return INGOT_OK;
}

/* ---- The places that indices name ---- */

/* The indices name `count` runs of `run` elements each. Their offsets in the data are kept in the scratch. */
typedef struct Places {
    int64_t count, run;
    int64_t *offsets;
} Places;

/* ...Elements: an index replaces one coordinate of its own position. `picked` is the shape of what is
 * named. */
static Status infer_element_places(OpCall *call, Shape *picked) {
    const Shape *data = &call->inputs[0].shape, *indices = &call->inputs[1].shape;
    int axis;
    TRY(read_axis(call, 0, &axis));
    TRY(expect_type(call, 1, INDEX_TYPES));
    bool fits = indices->rank == data->rank;
    for (int i = 0; fits && i < data->rank; i++)
        fits = i == axis || indices->dims[i] <= data->dims[i];
    if (!fits)
        return FAIL(INGOT_BAD_INPUT, "indices of shape %s along axis %d do not fit data of shape %s",
                    SHAPE_TEXT(indices), axis, SHAPE_TEXT(data));
    *picked = *indices;
    call->scratch_bytes = (size_t)shape_count(indices) * sizeof(int64_t);
    return INGOT_OK;
}

static Status find_element_places(const OpCall *call, Places *places) {
    const Tensor *indices = &call->inputs[1];
    const Shape *data = &call->inputs[0].shape;
    int axis, last = data->rank - 1;
    TRY(read_axis(call, 0, &axis));
    *places = (Places){shape_count(&indices->shape), 1, call->scratch};
    int64_t strides[MAX_RANK], row[MAX_RANK] = {0};
    shape_strides(data, strides);
    int64_t axis_stride = strides[axis], width = indices->shape.dims[last];
    strides[axis] = 0;
    Shape rows = indices->shape;
    rows.rank = last;
    for (int64_t i = 0; i < places->count; shape_next_index(&rows, row)) {
        int64_t base = 0;
        for (int outer = 0; outer < last; outer++)
            base += row[outer] * strides[outer];
        for (int64_t column = 0, position; column < width; column++, i++) {
            TRY(checked_index(indices, i, data, axis, &position));
            places->offsets[i] = base + column * strides[last] + position * axis_stride;
        }
    }
    return INGOT_OK;
}

/* ...ND: the indices' last axis holds tuples of coordinates, which follow those of the batch axes. */
static Status infer_tuple_places(OpCall *call, Shape *picked) {
    const Shape *data = &call->inputs[0].shape, *indices = &call->inputs[1].shape;
    TRY(expect_type(call, 1, INDEX_TYPES));
    int64_t batch_axes = attribute_int(call->node, "batch_dims", 0);
    int last = indices->rank - 1;
    bool fits = batch_axes >= 0 && batch_axes <= last && batch_axes + indices->dims[last] <= data->rank;
    for (int i = 0; fits && i < batch_axes; i++)
        fits = indices->dims[i] == data->dims[i];
    if (!fits)
        return FAIL(INGOT_BAD_INPUT,
                    "indices of shape %s with %" PRId64 " batch axes do not fit data of shape %s",
                    SHAPE_TEXT(indices), batch_axes, SHAPE_TEXT(data));
    call->scratch_bytes = (size_t)shape_product(indices, 0, last) * sizeof(int64_t);
    *picked = *indices;
    picked->rank = last;
    return append_dimensions(picked, data, (int)(batch_axes + indices->dims[last]), data->rank);
}

static Status find_tuple_places(const OpCall *call, Places *places) {
    const Tensor *indices = &call->inputs[1];
    const Shape *data = &call->inputs[0].shape;
    int last = indices->shape.rank - 1, length = (int)indices->shape.dims[last];
    int batch_axes = (int)attribute_int(call->node, "batch_dims", 0);
    int64_t per_batch = shape_product(&indices->shape, batch_axes, last);
    *places = (Places){shape_product(&indices->shape, 0, last),
                       shape_product(data, batch_axes + length, data->rank), call->scratch};
    for (int64_t i = 0; i < places->count; i++) {
        int64_t place = i / per_batch, position;
        for (int k = 0; k < length; k++) {
            TRY(checked_index(indices, i * length + k, data, batch_axes + k, &position));
            place = place * data->dims[batch_axes + k] + position;
        }
        places->offsets[i] = place * places->run;
    }
    return INGOT_OK;
}

typedef struct Addressing {
    Status (*infer)(OpCall *call, Shape *picked);
    Status (*find)(const OpCall *call, Places *places);
} Addressing;

static const Addressing by_element = {infer_element_places, find_element_places};
static const Addressing by_tuple = {infer_tuple_places, find_tuple_places};

static const Addressing *addressing(const OpCall *call) {
    return op_variant(call);
}

/* ---- GatherElements and GatherND ---- */

static Status infer_pick(OpCall *call) {
    call->outputs[0].type = call->inputs[0].type;
    return addressing(call)->infer(call, &call->outputs[0].shape);
}

static Status run_pick(const OpCall *call) {
    Places places;
    TRY(addressing(call)->find(call, &places));
    int64_t size = (int64_t)ingot_type_size(call->inputs[0].type), run = places.run * size;
    const char *from = call->inputs[0].data;
    char *to = call->outputs[0].data;
    for (int64_t i = 0; i < places.count; i++)
        copy_bytes(to + i * run, from + places.offsets[i] * size, run);
    return INGOT_OK;
}

/* ---- ScatterElements and ScatterND ---- */

enum {
    REPLACE,
    ADD,
    MULTIPLY,
    MAXIMUM,
    MINIMUM,
    MEAN
};

static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean", NULL};

/* What the mean of an output element and its updates needs. An integer sum could overflow, so each term is
 * divided at once, and the remainders are kept. */
typedef struct Mean {
    int64_t terms, remainder;
    union {
        uint64_t quotient;
        double real;
    };
} Mean;

static Status infer_scatter(OpCall *call) {
    const Tensor *data = &call->inputs[0], *updates = &call->inputs[2];
    int reduction;
    Shape picked;
    TRY(read_choice(call->node, "reduction", reductions, &reduction));
    TRY(addressing(call)->infer(call, &picked));
    TRY(expect_type(call, 0, reduction == MEAN ? NUMBER_TYPES : ALL_TYPES));
    TRY(expect_type(call, 2, 1u << data->type));
    if (!shape_equal(&picked, &updates->shape))
        return FAIL(INGOT_BAD_INPUT, "the indices call for updates of shape %s, not %s", SHAPE_TEXT(&picked),
                    SHAPE_TEXT(&updates->shape));
    if (reduction == MEAN) call->scratch_bytes += (size_t)shape_count(&data->shape) * sizeof(Mean);
    call->outputs[0] = (Tensor){data->type, data->shape};
    return INGOT_OK;
}

static double combine_reals(int reduction, double a, double b) {
    switch (reduction) {
    case ADD: return a + b;
    case MULTIPLY: return a * b;
    case MAXIMUM: return a > b || isnan(a) ? a : b;
    default: return a < b || isnan(a) ? a : b;
    }
}

static int64_t combine_integers(int reduction, Type type, int64_t a, int64_t b) {
    bool less = type == INGOT_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
    switch (reduction) {
    case ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case MULTIPLY: return (int64_t)((uint64_t)a * (uint64_t)b);
    case MAXIMUM: return less ? b : a;
    default: return less ? a : b;
    }
}

static void scatter_combining(int reduction, const Places *places, const Tensor *updates,
                              const Tensor *output) {
    bool real = type_is_float(output->type);
    for (int64_t i = 0, from = 0; i < places->count; i++) {
        for (int64_t to = places->offsets[i]; to < places->offsets[i] + places->run; to++, from++) {
            if (real)
                tensor_set_real(
                    output, to,
                    combine_reals(reduction, tensor_get_real(output, to), tensor_get_real(updates, from)));
            else
                tensor_set_integer(output, to,
                                   combine_integers(reduction, output->type, tensor_get_integer(output, to),
                                                    tensor_get_integer(updates, from)));
        }
    }
}

/* Integer means round down. */
static void add_term(Mean *mean, const Tensor *tensor, int64_t i) {
    if (type_is_float(tensor->type)) {
        mean->real += tensor_get_real(tensor, i) / (double)mean->terms;
        return;
    }
    int64_t term = tensor_get_integer(tensor, i), terms = mean->terms;
    bool is_unsigned = tensor->type == INGOT_UINT64;
    mean->quotient += is_unsigned ? (uint64_t)term / (uint64_t)terms : (uint64_t)(term / terms);
    mean->remainder += is_unsigned ? (int64_t)((uint64_t)term % (uint64_t)terms) : term % terms;
    int64_t carry = mean->remainder < 0 ? -1 : mean->remainder >= terms;
    mean->quotient += (uint64_t)carry;
    mean->remainder -= carry * terms;
}

static void scatter_averaging(const Places *places, const Tensor *updates, const Tensor *output) {
    Mean *means = (Mean *)(places->offsets + places->count);
    int64_t elements = shape_count(&output->shape), run = places->run;
    for (int64_t i = 0; i < elements; i++)
        means[i] = (Mean){.terms = 1};
    for (int64_t i = 0; i < places->count * run; i++)
        means[places->offsets[i / run] + i % run].terms++;
    for (int64_t i = 0; i < places->count * run; i++)
        add_term(&means[places->offsets[i / run] + i % run], updates, i);
    for (int64_t i = 0; i < elements; i++) {
        if (means[i].terms == 1) continue;
        add_term(&means[i], output, i);
        if (type_is_float(output->type))
            tensor_set_real(output, i, means[i].real);
        else
            tensor_set_integer(output, i, (int64_t)means[i].quotient);
    }
}

static void scatter_replacing(const Places *places, const Tensor *updates, const Tensor *output) {
    int64_t size = (int64_t)ingot_type_size(output->type), run = places->run * size;
    const char *from = updates->data;
    char *to = output->data;
    for (int64_t i = 0; i < places->count; i++)
        copy_bytes(to + places->offsets[i] * size, from + i * run, run);
}

static Status run_scatter(const OpCall *call) {
    const Tensor *updates = &call->inputs[2], *output = &call->outputs[0];
    int reduction;
    Places places;
    TRY(read_choice(call->node, "reduction", reductions, &reduction));
    TRY(addressing(call)->find(call, &places));
    tensor_copy_from(output, (Strided){call->inputs[0].data});
    switch (reduction) {
    case REPLACE: scatter_replacing(&places, updates, output); break;
    case MEAN: scatter_averaging(&places, updates, output); break;
    default: scatter_combining(reduction, &places, updates, output);
    }
    return INGOT_OK;
}

OP_FAMILY(gather) = {
    {"Gather", 2, 2, 1, "axis:int", infer_gather, run_gather},
    {"GatherElements", 2, 2, 1, "axis:int", infer_pick, run_pick, .variant = &by_element},
    {"GatherND", 2, 2, 1, "batch_dims:int", infer_pick, run_pick, .variant = &by_tuple},
    {"ScatterElements", 3, 3, 1, "axis:int reduction:string", infer_scatter, run_scatter,
     .variant = &by_element},
    {"ScatterND", 3, 3, 1, "reduction:string", infer_scatter, run_scatter, .variant = &by_tuple},
    {0},
};
