/* Softmax, layer norm and instance norm: each needs statistics of a whole row or column before it writes. */
#include "backend/cpu/methods/plane_loop.h"

static bool is_float_op(const Node *node, const char *op) {
    return node_is(node, op) && is_float_work(node);
}

static int input_rank(const Node *node) {
    return node_input(node, 0)->tensor.shape.rank;
}

/* The shape rule has checked it. */
static int axis_of(const Node *node) {
    int axis = (int)attribute_int(node, "axis", -1);
    return axis < 0 ? axis + input_rank(node) : axis;
}

static bool lay_out_along(const Node *node, Access access, Access *wanted) {
    wanted[0] = wanted[node->input_count] = access;
    return true;
}

static Status prepare_rows(Step *step, void (*work)(const Step *, const Queue *, const Plane *)) {
    int axis = axis_of(step->node);
    PlaneLoop loop = {work, {&step->outputs[0], &step->inputs[0]}};
    loop.columns = walk_axis(axis, loop.operands, 2);
    loop.planes = walk_over(~AXIS_BIT(axis), loop.operands, 2);
    loop.rows = walk_take_innermost(&loop.planes);
    return KEEP_STATE(step, &loop);
}

static NormParams normalization_of(const Step *step, const Queue *queue, int64_t first, int64_t stride) {
    return (NormParams){attribute_float(step->node, "epsilon", 1e-5f), step_floats(step, queue, 1, first),
                        step_floats(step, queue, 2, first), stride};
}

/* ---- Softmax ---- */

static bool softmax_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    return is_float_op(node, "Softmax") && lay_out_along(node, ALONG(axis_of(node)), wanted);
}

static void softmax_chunk(const Step *step, const Queue *queue, const Plane *chunk) {
    (void)queue;
    KERNELS(statistics_kernels, step->tactic)->softmax(chunk, 1);
}

static Status softmax_prepare(Step *step) {
    return prepare_rows(step, softmax_chunk);
}

const CpuMethod softmax_method = {{"softmax", applies_if_laid_out, softmax_prepare, enqueue_plane_loop},
                                  softmax_lay_out};

/* ---- Layer norm over the last axis ---- */

static bool is_layer_norm(const Node *node) {
    if (!is_float_op(node, "LayerNormalization") || axis_of(node) != input_rank(node) - 1) return false;
    int64_t length = node_input(node, 0)->tensor.shape.dims[axis_of(node)];
    for (int i = 1; i < node->input_count; i++) {
        const Tensor *factors = node_input(node, i) ? &node_input(node, i)->tensor : NULL;
        if (factors && (factors->type != INGOT_FLOAT32 || shape_count(&factors->shape) != length ||
                        factors->shape.rank == 0 || factors->shape.dims[factors->shape.rank - 1] != length))
            return false;
    }
    return true;
}

static bool layer_norm_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    return is_layer_norm(node) && lay_out_along(node, ALONG(axis_of(node)), wanted);
}

static void layer_norm_chunk(const Step *step, const Queue *queue, const Plane *chunk) {
    NormParams normalization = normalization_of(step, queue, 0, 1);
    KERNELS(statistics_kernels, step->tactic)->normalize_rows(chunk, &normalization);
}

static Status layer_norm_prepare(Step *step) {
    return prepare_rows(step, layer_norm_chunk);
}

const CpuMethod layer_norm_method = {
    {"layernorm", applies_if_laid_out, layer_norm_prepare, enqueue_plane_loop}, layer_norm_lay_out};

/* ---- Instance norm: down an image's columns, or along the rows of N x C x L (group norm) ---- */

enum {
    CHANNELS_PER_UNIT = 16
};

static bool is_instance_norm(const Node *node) {
    return is_float_op(node, "InstanceNormalization") && (input_rank(node) == 3 || input_rank(node) == 4) &&
           node_input(node, 1)->tensor.type == INGOT_FLOAT32 &&
           node_input(node, 2)->tensor.type == INGOT_FLOAT32;
}

static bool instance_norm_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    return is_instance_norm(node) && lay_out_along(node, input_rank(node) == 4 ? PIXELS : ALONG(2), wanted);
}

static int64_t unit_channels(const Step *step) {
    return step->inputs[0].shape.rank == 4 ? CHANNELS_PER_UNIT : 1;
}

static void instance_norm_range(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                                CpuWorker *worker) {
    (void)worker;
    const StatisticsKernels *kernels = KERNELS(statistics_kernels, step->tactic);
    const View *in = &step->inputs[0], *out = &step->outputs[0];
    int64_t channels = in->shape.dims[1], per_sample = divide_up(channels, unit_channels(step));
    int64_t length = shape_product(&in->shape, 2, in->shape.rank);
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t sample = unit / per_sample, channel = unit % per_sample * unit_channels(step);
        Plane plane = {
            1,
            length,
            {step_output(step, queue, sample * out->strides[0] + channel * out->strides[1]),
             (float *)step_floats(step, queue, 0, sample * in->strides[0] + channel * in->strides[1])}};
        NormParams normalization = normalization_of(step, queue, channel, in->shape.rank == 4);
        if (in->shape.rank == 3) {
            kernels->normalize_rows(&plane, &normalization);
            continue;
        }
        plane = (Plane){length,
                        min64(CHANNELS_PER_UNIT, channels - channel),
                        {plane.data[0], plane.data[1]},
                        {view_pixel_stride(out), view_pixel_stride(in)}};
        kernels->normalize_columns(&plane, &normalization);
    }
}

static Status instance_norm_enqueue(const Step *step, Queue *queue) {
    const int64_t *dims = step->inputs[0].shape.dims;
    return cpu_parallel(step, queue, instance_norm_range, dims[0] * divide_up(dims[1], unit_channels(step)));
}

const CpuMethod instance_norm_method = {{"instancenorm", applies_if_laid_out, NULL, instance_norm_enqueue},
                                        instance_norm_lay_out};
