/* Calibration proper: runs the float model over the samples, and gathers what quantizing needs to know. */
#include "base/arith.h"
#include "base/cancel.h"
#include "quant/steps.h"

enum {
    WORK_OF_A_TASK = 1 << 20, /* roughly */
    PATCHES_PER_LAYER = 3072  /* over all samples */
};

typedef struct CalibrationPass {
    Quantizer *q;
    Network *network;
    bool counts; /* it is the second */
    ValueIds exposed;
    Engine *engine;
    ingot_result *first; /* whose memory serves every sample of the same shapes, as fresh pages are slow */
    Tensor *first_inputs, *buffers;
    const Tensor **tensors; /* by id, for the sample at hand */
    float *scratch;
    size_t scratch_floats; /* for each thread */
    int64_t patches;       /* from each sample */
} CalibrationPass;

static void pass_free(CalibrationPass *pass) {
    ingot_result_free(pass->first);
    ingot_engine_release(pass->engine);
    memory_free(pass->scratch);
    LIST_FREE(&pass->exposed);
}

/* The tasks are the exposed values, then the layers. */
static void gather(void *context, int64_t task, int thread) {
    const CalibrationPass *pass = context;
    if (cancelled_after(WORK_OF_A_TASK)) return;
    if (task < (int64_t)pass->exposed.count) {
        uint32_t id = pass->exposed.items[task];
        Histogram *histogram = pass->network->annotations[id].histogram;
        if (histogram)
            (pass->counts ? histogram_add_counts : histogram_add_extents)(histogram, pass->tensors[id]);
        return;
    }
    QuantLayer *layer = &pass->network->layers.items[(size_t)task - pass->exposed.count];
    if (layer->moments.sums)
        moments_add(&layer->moments, layer->node, pass->tensors[node_input(layer->node, 0)->id],
                    pass->patches, pass->scratch + (size_t)thread * pass->scratch_floats);
}

static Status keep_as_buffers(CalibrationPass *pass, const Tensor *inputs, ingot_result *result) {
    Network *network = pass->network;
    size_t own = network->model->outputs.count;
    pass->first = result;
    TRY_ALLOC(pass->first_inputs =
                  region_copy(&network->region, inputs, network->model->inputs.count, sizeof(Tensor)));
    TRY_ALLOC(pass->buffers = REGION_NEW(&network->region, Tensor, own + pass->exposed.count));
    for (size_t i = own; i < own + pass->exposed.count; i++)
        pass->buffers[i] = *ingot_result_output(result, i);
    return INGOT_OK;
}

static Status run_sample(const CalibrationPass *pass, const Tensor *inputs, ingot_result **result) {
    const Graph *model = pass->network->model;
    ingot_request request = INGOT_REQUEST;
    request.tensors = inputs;
    request.input_count = model->inputs.count;
    bool fits = pass->first;
    for (size_t i = 0; fits && i < model->inputs.count; i++)
        fits = shape_equal(&inputs[i].shape, &pass->first_inputs[i].shape);
    request.outputs = fits ? pass->buffers : NULL;
    request.output_count = fits ? model->outputs.count + pass->exposed.count : 0;
    return ingot_call(pass->engine, &request, result);
}

static Status visit(void *context, const Tensor *inputs) {
    CalibrationPass *pass = context;
    const Network *network = pass->network;
    SCOPED_POINTER(ingot_result_free) ingot_result *result = NULL;
    TRY(run_sample(pass, inputs, &result));
    for (size_t i = 0; i < pass->exposed.count; i++)
        pass->tensors[pass->exposed.items[i]] =
            ingot_result_output(result, network->model->outputs.count + i);
    pool_run(pass->q->pool, gather, pass, (int64_t)(pass->exposed.count + network->layers.count));
    pool_rest(pass->q->pool);
    TRY(check_abandoned());
    return pass->first ? INGOT_OK : keep_as_buffers(pass, inputs, TAKE(result));
}

static Status run_pass(CalibrationPass *pass) {
    Network *network = pass->network;
    for (uint32_t id = 0; id < network->value_count; id++)
        if (network->annotations[id].histogram) TRY(LIST_PUSH(&pass->exposed, id));
    FOR_EACH_LAYER (layer, network) /* one that absorbs a Pad reads a value without a histogram */
        if (layer->moments.sums && !annotation_of(network, node_input(layer->node, 0))->histogram)
            TRY(LIST_PUSH(&pass->exposed, node_input(layer->node, 0)->id));
    int threads = pool_threads(pass->q->pool);
    TRY_ALLOC(pass->tensors = REGION_NEW(&network->region, const Tensor *, network->value_count));
    TRY_ALLOC(pass->scratch = memory_alloc(pass->scratch_floats * (size_t)threads, sizeof(float)));
    TRY(scratch_engine_create(pass->q->def, network->model, &pass->exposed, threads, &pass->engine));
    return calibration_each(pass->q->calibration, SAMPLES_TO_FIT, SIZE_MAX,
                            pass->counts ? "calibrating, pass 2" : "calibrating, pass 1", visit, pass);
}

Status observe_extents(Quantizer *q) {
    Network *network = &q->network;
    QuantAnnotation *annotations = network->annotations;
    for (size_t id = 0; id < network->value_count; id++)
        if (annotations[id].quantized)
            TRY_ALLOC(annotations[id].histogram =
                          histogram_create(&network->region, &network->tensors[id].shape));
    SCOPED(pass_free) CalibrationPass pass = {q, network};
    TRY(run_pass(&pass));
    for (size_t id = 0; id < network->value_count; id++) {
        Histogram *histogram = annotations[id].histogram;
        if (!histogram) continue;
        histogram_settle_extent(histogram);
        if (!isfinite(histogram->extent.high - histogram->extent.low))
            return FAIL(
                INGOT_BAD_INPUT,
                "the tensor '%s' becomes infinite on the calibration data; check the data's range, or "
                "name the layers that read it in --keep-float",
                network->model->values.items[id]->name);
    }
    return INGOT_OK;
}

static bool feeds_last_layer(const Network *network, const Value *value) {
    FOR_EACH_USE (use, value)
        if (network_layer(network, use->node) && network->in_tail[use->node->outputs[0]->id]) return true;
    return false;
}

static void choose_range(void *context, int64_t id, int thread) {
    (void)thread;
    const Quantizer *q = context;
    const Graph *model = q->network.model;
    QuantAnnotation *annotation = &q->network.annotations[id];
    if (!annotation->histogram || cancelled_after(WORK_OF_A_TASK)) return;
    /* An image input gets all that its recipe can give, however dull the samples were. */
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (model->inputs.items[i]->id != id || !q->def->inputs[i].has_recipe) continue;
        Range range;
        recipe_extent(&q->def->inputs[i].recipe, &range.low, &range.high);
        annotation->own_range = range_union(range, annotation->histogram->extent);
        return;
    }
    /* Later layers average out what is clipped early, but what a last layer loses is lost from an answer. */
    RangeMethod method = q->config->method;
    if (method == RANGE_AUTO && !feeds_last_layer(&q->network, model->values.items[id])) method = RANGE_MSE;
    annotation->own_range =
        histogram_choose_range(annotation->histogram, method, q->network.policy.activations);
}

Status observe_histograms(Quantizer *q) {
    SCOPED(pass_free) CalibrationPass pass = {q, &q->network, .counts = true};
    pass.patches = divide_up(PATCHES_PER_LAYER, (int64_t)calibration_count(q->calibration, SAMPLES_TO_FIT));
    FOR_EACH_LAYER (layer, &q->network) {
        if (!network_is_integer(&q->network, layer)) continue;
        const Shape *weights = &node_input(layer->node, 1)->tensor.shape;
        TRY(moments_start(&layer->moments, layer->columns, layer->groups,
                          shape_product(weights, 2, weights->rank)));
        size_t floats = moments_scratch_floats(&layer->moments);
        if (floats > pass.scratch_floats) pass.scratch_floats = floats;
    }
    TRY(run_pass(&pass));
    pool_run(q->pool, choose_range, q, (int64_t)q->network.value_count);
    return check_abandoned();
}
