/* Normalizations. All but LRN compute (x - mean) * inverse deviation * scale + bias, and differ in where the
 * statistics come from and along which axes the operands vary. Statistics are taken in double, which
 * satisfies any `stash_type`. */
#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "ops/arguments.h"
#include "ops/iterator.h"
#include "ops/operands.h"

/* Views that all broadcast to the shape of `input`. */
typedef struct NormOperands {
    Tensor input, mean, inverse, scale, bias, output;
} NormOperands;

static Tensor view_as(const Tensor *tensor, Shape shape) {
    return (Tensor){tensor->type, shape, tensor->data};
}

static void normalize(const NormOperands *n) {
    const Tensor *tensors[] = {&n->input, &n->mean, &n->inverse, &n->scale, &n->bias, &n->output};
    for (TensorIterator it = iterator_broadcast(&n->input.shape, tensors, 6); iterator_next(&it);) {
        Chunk x, mean, inverse, scale, bias;
        iterator_load(&it, 0, DOMAIN_REAL, &x);
        iterator_load(&it, 1, DOMAIN_REAL, &mean);
        iterator_load(&it, 2, DOMAIN_REAL, &inverse);
        iterator_load(&it, 3, DOMAIN_REAL, &scale);
        iterator_load(&it, 4, DOMAIN_REAL, &bias);
        for (int64_t i = 0; i < it.count; i++)
            x.reals[i] = (x.reals[i] - mean.reals[i]) * inverse.reals[i] * scale.reals[i] + bias.reals[i];
        iterator_store(&it, 5, DOMAIN_REAL, &x);
    }
}

/* The mean of the first or second power of the distances from `centre`. */
static double moment(const Tensor *tensor, int64_t offset, int64_t count, double centre, bool squared) {
    double sum = 0, values[CHUNK_LENGTH];
    for (int64_t done = 0; done < count; done += CHUNK_LENGTH) {
        int64_t length = min64(count - done, CHUNK_LENGTH);
        load_reals(tensor, offset + done, 1, length, values);
        for (int64_t i = 0; i < length; i++)
            sum += squared ? (values[i] - centre) * (values[i] - centre) : values[i] - centre;
    }
    return sum / (double)count;
}

static double inverse_deviation(const Node *node, double variance) {
    return 1 / sqrt(variance + attribute_float(node, "epsilon", 1e-5f));
}

static Shape statistics_shape(Shape shape, int first_axis) {
    for (int axis = first_axis; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    return shape;
}

/* Takes the statistics of the input over the axes from `first_axis` on, into the scratch. */
static void measure(const OpCall *call, int first_axis, bool centred, NormOperands *n) {
    Shape shape = statistics_shape(n->input.shape, first_axis);
    int64_t rows = shape_count(&shape), length = shape_product(&n->input.shape, first_axis, shape.rank);
    double *means = call->scratch, *inverses = means + rows;
    for (int64_t row = 0; row < rows && !cancelled_after(length); row++) {
        means[row] = centred ? moment(&n->input, row * length, length, 0, false) : 0;
        inverses[row] =
            inverse_deviation(call->node, moment(&n->input, row * length, length, means[row], true));
    }
    n->mean = (Tensor){INGOT_FLOAT64, shape, means};
    n->inverse = (Tensor){INGOT_FLOAT64, shape, inverses};
}

static Status declare_like_input(OpCall *call, int least_rank) {
    for (int i = 0; i < call->node->input_count; i++)
        TRY(expect_type(call, i, FLOAT_TYPES));
    declare_output(call, 0, call->inputs[0].type, call->inputs[0].shape);
    return expect_rank(call, 0, least_rank, MAX_RANK);
}

/* ---- With a scale and a bias for each channel ---- */

static int64_t channels_of(const Shape *shape) {
    return shape->rank > 1 ? shape->dims[1] : 1;
}

static Status declare_per_channel(OpCall *call, int least_rank) {
    TRY(declare_like_input(call, least_rank));
    for (int i = 1; i < call->node->input_count; i++)
        TRY(expect_shape(call, i, (Shape){1, {channels_of(&call->inputs[0].shape)}}));
    return INGOT_OK;
}

/* Sees the input as batch x groups x channels of a group x positions. */
static NormOperands in_groups(const OpCall *call, int64_t groups) {
    const Shape *input = &call->inputs[0].shape;
    Shape whole = {
        4, {input->dims[0], groups, channels_of(input) / groups, shape_product(input, 2, input->rank)}};
    Shape per_channel = {3, {groups, whole.dims[2], 1}};
    return (NormOperands){.input = view_as(&call->inputs[0], whole),
                          .scale = view_as(&call->inputs[1], per_channel),
                          .bias = view_as(&call->inputs[2], per_channel),
                          .output = view_as(&call->outputs[0], whole)};
}

static Status infer_batch(OpCall *call) {
    if (attribute_int(call->node, "training_mode", 0))
        return FAIL(INGOT_UNSUPPORTED,
                    "the attribute 'training_mode' is not supported; export the model for inference");
    call->scratch_bytes = (size_t)channels_of(&call->inputs[0].shape) * sizeof(double);
    return declare_per_channel(call, 1);
}

static Status run_batch(const OpCall *call) {
    NormOperands n = in_groups(call, 1);
    double *inverses = call->scratch;
    for (int64_t c = 0; c < channels_of(&call->inputs[0].shape); c++)
        inverses[c] = inverse_deviation(call->node, tensor_get_real(&call->inputs[4], c));
    n.mean = view_as(&call->inputs[3], n.scale.shape);
    n.inverse = (Tensor){INGOT_FLOAT64, n.scale.shape, inverses};
    normalize(&n);
    return INGOT_OK;
}

/* InstanceNormalization has a group for each channel. */
static int64_t group_count(const OpCall *call) {
    if (node_is(call->node, "GroupNormalization")) return attribute_int(call->node, "num_groups", 0);
    return max64(call->inputs[0].shape.dims[1], 1);
}

static Status infer_group(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    TRY(declare_per_channel(call, 2));
    int64_t groups = group_count(call);
    if (groups < 1 || input->dims[1] % groups != 0)
        return FAIL(INGOT_BAD_INPUT, "an input of shape %s does not suit 'num_groups' %" PRId64,
                    SHAPE_TEXT(input), groups);
    call->scratch_bytes = (size_t)(input->dims[0] * min64(groups, input->dims[1])) * 2 * sizeof(double);
    return INGOT_OK;
}

static Status run_group(const OpCall *call) {
    NormOperands n = in_groups(call, group_count(call));
    measure(call, 2, true, &n);
    normalize(&n);
    return INGOT_OK;
}

/* ---- Over the last axes ---- */

static Status infer_layer(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    int axis;
    Type stash;
    TRY(declare_like_input(call, 1));
    TRY(read_axis(call, -1, &axis));
    TRY(expect_type_attribute(call->node, "stash_type", INGOT_FLOAT32, FLOAT_TYPES | 1u << INGOT_FLOAT16,
                              &stash));
    TRY(expect_broadcasts_to(call, 1, input));
    TRY(expect_broadcasts_to(call, 2, input));
    if (node_is(call->node, "RMSNormalization")) call->outputs[0].type = call->inputs[1].type;
    declare_output(call, 1, stash, statistics_shape(*input, axis));
    declare_output(call, 2, stash, statistics_shape(*input, axis));
    call->scratch_bytes = (size_t)shape_product(input, 0, axis) * 2 * sizeof(double);
    return INGOT_OK;
}

static Status run_layer(const OpCall *call) {
    int axis;
    TRY(read_axis(call, -1, &axis));
    Tensor no_bias = {.type = INGOT_FLOAT64, .data = &(double){0}};
    NormOperands n = {.input = call->inputs[0],
                      .scale = call->inputs[1],
                      .bias = op_input(call, 2) ? call->inputs[2] : no_bias,
                      .output = call->outputs[0]};
    measure(call, axis, node_is(call->node, "LayerNormalization"), &n);
    normalize(&n);
    if (op_output(call, 1)) store_reals(&call->outputs[1], 0, 1, shape_count(&n.mean.shape), n.mean.data);
    if (op_output(call, 2)) store_reals(&call->outputs[2], 0, 1, shape_count(&n.mean.shape), n.inverse.data);
    return INGOT_OK;
}

/* ---- LRN: over neighbouring channels ---- */

static Status infer_local(OpCall *call) {
    if (attribute_int(call->node, "size", 0) < 1)
        return FAIL(INGOT_BAD_FILE, "the attribute 'size' must be 1 or more");
    call->scratch_bytes = (size_t)channels_of(&call->inputs[0].shape) * 2 * sizeof(double);
    return declare_like_input(call, 2);
}

static Status run_local(const OpCall *call) {
    int64_t size = attribute_int(call->node, "size", 1);
    double alpha = attribute_float(call->node, "alpha", 1e-4f),
           beta = attribute_float(call->node, "beta", 0.75f), bias = attribute_float(call->node, "bias", 1);
    Lanes lanes = lanes_along(&call->inputs[0].shape, 1);
    double *x = call->scratch, *y = x + lanes.length;
    for (int64_t lane = 0; lane < lanes.count && !cancelled_after(1); lane++) {
        load_reals(&call->inputs[0], lane_offset(&lanes, lane), lanes.step, lanes.length, x);
        for (int64_t c = 0; c < lanes.length && !cancelled_after(min64(size, lanes.length)); c++) {
            double squares = 0;
            for (int64_t i = max64(c - (size - 1) / 2, 0); i <= min64(c + size / 2, lanes.length - 1); i++)
                squares += x[i] * x[i];
            y[c] = x[c] / pow(bias + alpha / (double)size * squares, beta);
        }
        store_reals(&call->outputs[0], lane_offset(&lanes, lane), lanes.step, lanes.length, y);
    }
    return INGOT_OK;
}

OP_FAMILY(normalization) = {
    {"BatchNormalization", 5, 5, 1, "epsilon:float momentum:float training_mode:int", infer_batch, run_batch},
    {"InstanceNormalization", 3, 3, 1, "epsilon:float", infer_group, run_group},
    {"GroupNormalization", 3, 3, 1, "epsilon:float num_groups:int stash_type:int", infer_group, run_group},
    {"LayerNormalization", 2, 3, 3, "axis:int epsilon:float stash_type:int", infer_layer, run_layer},
    {"RMSNormalization", 2, 2, 1, "axis:int epsilon:float stash_type:int", infer_layer, run_layer},
    {"LRN", 1, 1, 1, "alpha:float beta:float bias:float size:int", infer_local, run_local},
    {0},
};
