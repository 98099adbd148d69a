#include "accuracy/layers.h"

#include <math.h>

#include "accuracy/difference.h"
#include "accuracy/scratch_engine.h"
#include "base/map.h"
#include "base/report.h"
#include "base/text.h"

#define GROWTH 3.0          /* times the error of its inputs */
#define NOTABLE_SHARE 0.001 /* of the error of the worst layer */
#define ROUNDING 1e-5

enum {
    GROWING_LAYERS_SHOWN = 5,
    GROUP_BYTES = 128 << 20, /* of values, on each side */
    GUESSED_BYTES = 4 << 20  /* of a value whose shape depends on data */
};

typedef struct LayerError {
    const Node *node; /* as it is planned */
    size_t bytes;
    double error, input_error; /* the second is the most among the values that it reads */
} LayerError;

typedef struct LayerComparison {
    Engine *engine;
    const Graph *model, *source;
    const Sample *sample;
    Region *region;
    size_t count;            /* of each of these: */
    uint32_t *ours, *theirs; /* ids in the model and in the source */
    LayerError *layers;
} LayerComparison;

/* ---- Which values ---- */

/* At the opt shapes. There is none if they are a guess that does not suit the model. */
static Status find_plan(const LayerComparison *c, Plan **plan) {
    Tensor *inputs = REGION_NEW(c->region, Tensor, ingot_engine_input_count(c->engine));
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < ingot_engine_input_count(c->engine); i++)
        inputs[i] =
            (Tensor){ingot_engine_input(c->engine, i)->type, ingot_engine_input(c->engine, i)->opt_shape};
    Status status = engine_first_plan(c->engine, inputs, plan);
    return status_is_fatal(status) ? status : INGOT_OK;
}

static const Value *computed_in(const Graph *graph, const Value *value) {
    const Value *found = graph ? graph->values.items[value->id] : NULL;
    return found && found->producer && !found->producer->removed && value_is_used(found) ? found : NULL;
}

static void consider(LayerComparison *c, const Plan *plan, const Value *value, const Value *theirs) {
    const Value *planned = computed_in(plan ? plan->graph : c->model, value);
    if (!planned && plan) planned = computed_in(plan->rest, value);
    if (!planned || !theirs) return;
    c->ours[c->count] = value->id;
    c->theirs[c->count] = theirs->id;
    size_t runs = plan ? (size_t)plan->runs : 1;
    size_t bytes =
        shape_is_known(&planned->tensor.shape) ? runs * tensor_bytes(&planned->tensor) : GUESSED_BYTES;
    c->layers[c->count++] = (LayerError){planned->producer, bytes};
}

static Status choose_values(LayerComparison *c, const Plan *plan) {
    size_t most = c->model->values.count;
    TRY_ALLOC(c->ours = REGION_NEW(c->region, uint32_t, most));
    TRY_ALLOC(c->theirs = REGION_NEW(c->region, uint32_t, most));
    TRY_ALLOC(c->layers = REGION_NEW(c->region, LayerError, most));
    SCOPED(map_free) Map source_values = {0};
    FOR_EACH_NODE (node, c->source)
        for (int i = 0; i < node->output_count; i++)
            if (*node->outputs[i]->name)
                TRY(map_put(&source_values, node->outputs[i]->name, node->outputs[i]));
    FOR_EACH_NODE (node, c->model)
        for (int i = 0; i < node->output_count; i++)
            consider(c, plan, node->outputs[i], map_get(&source_values, node->outputs[i]->name));
    return INGOT_OK;
}

/* ---- Measuring ---- */

static Status compute(const LayerComparison *c, const Graph *source, ValueIds values, ingot_result **result) {
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(scratch_engine_like(c->engine, source, &values, &engine));
    return sample_run(engine, c->sample, result);
}

static Status measure_group(LayerComparison *c, size_t first, size_t count) {
    SCOPED_POINTER(ingot_result_free) ingot_result *actual = NULL, *expected = NULL;
    TRY(compute(c, NULL, (ValueIds){c->ours + first, count}, &actual));
    TRY(compute(c, c->source, (ValueIds){c->theirs + first, count}, &expected));
    for (size_t i = 0; i < count; i++) {
        Difference difference = {0};
        TRY(difference_add(&difference, &actual->outputs.items[i], &expected->outputs.items[i], NULL));
        c->layers[first + i].error = difference_relative_l2(&difference);
    }
    return INGOT_OK;
}

static Status measure(LayerComparison *c) {
    size_t room = memory_limit() > memory_in_use() ? (memory_limit() - memory_in_use()) / 8 : 0;
    if (room > GROUP_BYTES) room = GROUP_BYTES;
    for (size_t first = 0, end; first < c->count; first = end) {
        TRY(report_progress("comparing layers", first, c->count));
        size_t bytes = c->layers[first].bytes;
        for (end = first + 1; end < c->count && bytes + c->layers[end].bytes <= room; end++)
            bytes += c->layers[end].bytes;
        TRY(measure_group(c, first, end - first));
    }
    return INGOT_OK;
}

static json_t *describe(const LayerComparison *c, size_t index, bool grows) {
    const LayerError *layer = &c->layers[index];
    json_t *nodes = json_appended(json_array(), text_to_json(node_label(layer->node)));
    for (const Origin *origin = layer->node->absorbed; origin; origin = origin->next)
        nodes = json_appended(nodes, text_to_json(origin->name));
    return json_pack("{so so so so sb}", "name", text_to_json(c->model->values.items[c->ours[index]]->name),
                     "nodes", nodes, "noise", json_rounded(layer->error), "input_noise",
                     json_rounded(layer->input_error), "grows", grows);
}

/* A value that was not measured passes on the error of those that it is made from. */
static Status find_growth(LayerComparison *c, bool all, json_t **list) {
    double *errors = REGION_NEW(c->region, double, c->model->values.count), worst = 0;
    TRY_ALLOC(errors);
    size_t next = 0;
    FOR_EACH_NODE (node, c->model) {
        double inherited = 0;
        for (int i = 0; i < node->input_count; i++)
            if (node_input(node, i)) inherited = fmax(inherited, errors[node_input(node, i)->id]);
        for (int i = 0; i < node->output_count; i++) {
            errors[node->outputs[i]->id] = inherited;
            if (next == c->count || c->ours[next] != node->outputs[i]->id) continue;
            c->layers[next].input_error = inherited;
            worst = fmax(worst, errors[node->outputs[i]->id] = c->layers[next++].error);
        }
    }
    double notable = fmax(NOTABLE_SHARE * fmin(worst, 1), ROUNDING);
    *list = json_array();
    for (size_t i = 0; i < c->count && (all || json_array_size(*list) < GROWING_LAYERS_SHOWN); i++) {
        bool grows = c->layers[i].error > fmax(notable, GROWTH * c->layers[i].input_error);
        if (all || grows) *list = json_appended(*list, describe(c, i, grows));
    }
    return *list ? INGOT_OK : FAIL_OUT_OF_MEMORY();
}

Status layers_compare(Engine *engine, const Graph *source, const Sample *sample, bool all, json_t **layers) {
    SCOPED(region_free) Region region = {0};
    SCOPED_POINTER(plan_release) Plan *plan = NULL; /* the layers' nodes lie in it */
    LayerComparison c = {engine, engine_def(engine)->model, source, sample, &region};
    TRY(find_plan(&c, &plan));
    TRY(choose_values(&c, plan));
    TRY(measure(&c));
    return find_growth(&c, all, layers);
}
