#include "quant/observe.h"

#include <math.h>
#include <stdlib.h>

#include "accuracy/scratch_engine.h"
#include "base/arith.h"

enum {
    PATCHES_PER_LAYER = 3072 /* over all samples */
};

typedef struct CalibrationPass {
    const Observations *observations;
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

/* The tasks are the exposed values, then the layers. */
static void gather(void *context, int64_t task, int thread) {
    const CalibrationPass *pass = context;
    if (task < (int64_t)pass->exposed.count) {
        uint32_t id = pass->exposed.items[task];
        Histogram *histogram = pass->observations->histograms[id];
        if (histogram)
            (pass->counts ? histogram_add_counts : histogram_add_extents)(histogram, pass->tensors[id]);
        return;
    }
    QuantLayer *layer = &pass->observations->network->layers.items[(size_t)task - pass->exposed.count];
    if (layer->moments.sums)
        moments_add(&layer->moments, layer->node, pass->tensors[node_input(layer->node, 0)->id],
                    pass->patches, pass->scratch + (size_t)thread * pass->scratch_floats);
}

static Status keep_as_buffers(CalibrationPass *pass, const Tensor *inputs, ingot_result *result) {
    Network *network = pass->observations->network;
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
    const Graph *model = pass->observations->network->model;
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
    const Network *network = pass->observations->network;
    ingot_result *result;
    TRY(run_sample(pass, inputs, &result));
    for (size_t i = 0; i < pass->exposed.count; i++)
        pass->tensors[pass->exposed.items[i]] =
            ingot_result_output(result, network->model->outputs.count + i);
    pool_run(pass->observations->pool, gather, pass, (int64_t)(pass->exposed.count + network->layers.count));
    pool_rest(pass->observations->pool);
    if (!pass->first) return keep_as_buffers(pass, inputs, result);
    ingot_result_free(result);
    return INGOT_OK;
}

static bool feeds_moments(const Network *network, const Value *value) {
    FOR_EACH_USE (use, value) {
        const QuantLayer *layer = network_layer(network, use->node);
        if (layer && layer->moments.sums) return true;
    }
    return false;
}

static Status run_pass(CalibrationPass *pass) {
    const Observations *observations = pass->observations;
    Network *network = observations->network;
    for (uint32_t id = 0; id < network->value_count; id++) {
        const Value *value = network->model->values.items[id];
        if (observations->histograms[id] ||
            (network_is_activation(network, value) && feeds_moments(network, value)))
            TRY(LIST_PUSH(&pass->exposed, id));
    }
    int threads = pool_threads(observations->pool);
    TRY_ALLOC(pass->tensors = REGION_NEW(&network->region, const Tensor *, network->value_count));
    TRY_ALLOC(pass->scratch = memory_alloc(pass->scratch_floats * (size_t)threads, sizeof(float)));
    TRY(scratch_engine_create(observations->calibration->samples.def, network->model, &pass->exposed, threads,
                              &pass->engine));
    return calibration_each(observations->calibration, SAMPLES_TO_FIT, SIZE_MAX,
                            pass->counts ? "calibrating, pass 2" : "calibrating, pass 1", visit, pass);
}

static Status run_and_free(CalibrationPass pass) {
    Status status = run_pass(&pass);
    ingot_result_free(pass.first);
    ingot_engine_release(pass.engine);
    memory_free(pass.scratch);
    LIST_FREE(&pass.exposed);
    return status;
}

Status observe_extents(Observations *observations, const bool *watched) {
    Network *network = observations->network;
    Histogram **histograms = observations->histograms =
        REGION_NEW(&network->region, Histogram *, network->value_count);
    TRY_ALLOC(histograms);
    for (size_t id = 0; id < network->value_count; id++)
        if (watched[id])
            TRY_ALLOC(histograms[id] = histogram_create(&network->region, &network->tensors[id].shape));
    TRY(run_and_free((CalibrationPass){observations}));
    for (size_t id = 0; id < network->value_count; id++) {
        if (!histograms[id]) continue;
        histogram_settle_extent(histograms[id]);
        if (!isfinite(histograms[id]->extent.high - histograms[id]->extent.low))
            return FAIL(
                INGOT_BAD_INPUT,
                "the tensor '%s' becomes infinite on the calibration data; check the data's range, or "
                "name the layers that read it in --keep-float",
                network->model->values.items[id]->name);
    }
    return INGOT_OK;
}

Status observe_counts(Observations *observations, bool with_moments) {
    CalibrationPass pass = {observations, .counts = true};
    int64_t samples = (int64_t)calibration_count(observations->calibration, SAMPLES_TO_FIT);
    pass.patches = divide_up(PATCHES_PER_LAYER, samples);
    FOR_EACH_LAYER (layer, observations->network) {
        if (!with_moments || !network_is_integer(observations->network, layer)) continue;
        const Shape *weights = &node_input(layer->node, 1)->tensor.shape;
        TRY(moments_start(&layer->moments, layer->columns, layer->groups,
                          shape_product(weights, 2, weights->rank)));
        size_t floats = moments_scratch_floats(&layer->moments);
        if (floats > pass.scratch_floats) pass.scratch_floats = floats;
    }
    return run_and_free(pass);
}

static bool feeds_last_layer(const Network *network, const Value *value) {
    FOR_EACH_USE (use, value)
        if (network_layer(network, use->node) && network->in_tail[use->node->outputs[0]->id]) return true;
    return false;
}

/* An image input gets all that its recipe can give, however dull the samples were. */
Range observed_range(const Observations *observations, const Value *value, RangeMethod method) {
    const EngineDef *def = observations->calibration->samples.def;
    const Graph *model = observations->network->model;
    const Histogram *histogram = observations->histograms[value->id];
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (model->inputs.items[i] != value || !def->inputs[i].has_recipe) continue;
        Range range;
        recipe_extent(&def->inputs[i].recipe, &range.low, &range.high);
        return range_union(range, histogram->extent);
    }
    /* Later layers average out what is clipped early, but what a last layer loses is lost from an answer. */
    if (method == RANGE_AUTO && !feeds_last_layer(observations->network, value)) method = RANGE_MSE;
    return histogram_choose_range(histogram, method, observations->network->policy.activations);
}
