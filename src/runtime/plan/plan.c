#include "runtime/plan/plan.h"

#include <string.h>
#include <strings.h>

#include "backend/cpu/cpu.h"
#include "backend/gpu/gpu.h"
#include "backend/schedule.h"
#include "backend/tactics.h"
#include "base/report.h"
#include "passes/batch_independence.h"
#include "passes/pipeline.h"

Status device_open(const DeviceSettings *settings, Device **device) {
    if (settings && settings->name && strcasecmp(settings->name, "cpu") != 0)
        return gpu_device_open(settings, device);
    Isa isa;
    TRY(isa_select(&isa));
    return cpu_device_create(isa, device);
}

/* A filter is checked only against the device whose tactics it names. */
Status device_open_for(const EngineDef *def, const char *name, Device **device) {
    DeviceSettings settings = def->device;
    const char *own = settings.name ? settings.name : "cpu";
    settings.name = name ? name : own;
    TRY(device_open(&settings, device));
    return strcasecmp(settings.name, own) == 0 ? tactics_check_filter(*device, def->policy.filter) : INGOT_OK;
}

/* Item by item, activations stay in cache but the weights are read again for each. */
static bool itemwise_looks_faster(const Graph *item, int64_t count) {
    double weights = 0, activations = 0;
    for (size_t i = 0; i < item->values.count; i++) {
        const Value *value = item->values.items[i];
        if (value_is_used(value))
            *(value_is_constant(value) ? &weights : &activations) += (double)tensor_bytes(&value->tensor);
    }
    return activations > 2 * weights && activations * (double)count > 8.0 * (double)machine()->l2_bytes;
}

static const Choice *choice_for(const Plan *plan, const EngineDef *def, const char *step) {
    return choices_find(&def->choices, plan->device->name, def->tuned_threads, step);
}

static Status consider_items(Plan *plan, const EngineDef *def) {
    const Choice *choice = choice_for(plan, def, BATCH_SIGNATURE);
    bool forced = !tactics_allow(def->policy.filter, TACTIC_BATCHED);
    if (!tactics_allow(def->policy.filter, TACTIC_ITEMWISE)) return INGOT_OK;
    if (!forced && plan->device->is_gpu) return INGOT_OK;
    if (!forced && choice && strcmp(choice->tactic, TACTIC_ITEMWISE) != 0) return INGOT_OK;
    Graph *item;
    int64_t count;
    TRY(graph_for_one_sample(plan->graph, &item, &count));
    if (item && (forced || choice || itemwise_looks_faster(item, count))) {
        graph_destroy(plan->graph);
        plan->graph = item;
        plan->items = count;
    } else {
        graph_destroy(item);
    }
    return INGOT_OK;
}

static Status lower(Plan *plan, const EngineDef *def, const Graph *graph, const Tensor *inputs) {
    TRY(specialize(graph, inputs, &plan->graph, &plan->rest));
    if (plan->rest) stage_init(&plan->next, plan->rest);
    if (!def->unoptimized) TRY(passes_optimize(plan->graph));
    TRY(consider_items(plan, def));
    if (plan->device->calls->lower) TRY(plan->device->calls->lower(plan->device, plan->graph));
    return schedule_create(plan->device, plan->graph, &plan->schedule);
}

Status plan_create(Device *device, const EngineDef *def, const Graph *graph, const Tensor *inputs,
                   Plan **created) {
    Plan *plan = memory_alloc_zeroed(1, sizeof(Plan));
    TRY_ALLOC(plan);
    plan->references = 1;
    plan->items = 1;
    plan->device = device;
    Status status = lower(plan, def, graph, inputs);
    if (status == INGOT_OK)
        *created = plan;
    else
        plan_release(plan);
    return status;
}

void plan_release(Plan *plan) {
    if (!plan || --plan->references > 0) return;
    if (plan->rest) stage_destroy(&plan->next);
    schedule_free(&plan->schedule);
    weight_cache_trim(&plan->device->weights);
    graph_destroy(plan->rest);
    graph_destroy(plan->graph);
    LIST_FREE(&plan->key);
    memory_free(plan);
}

Status plan_prepare(Plan *plan, const EngineDef *def) {
    for (size_t i = 0; i < plan->schedule.steps.count; i++) {
        Step *step = &plan->schedule.steps.items[i];
        Candidates candidates;
        TRY(check_cancelled());
        TRY(tactics_for_step(plan->device, &def->policy, step, &candidates));
        const Choice *choice = choice_for(plan, def, step->signature);
        if (!choice) choice = choice_for(plan, def, step->family);
        const Candidate *chosen = choice ? candidate_named(&candidates, choice->tactic) : NULL;
        TRY(step_prepare(step, chosen ? chosen : &candidates.items[0]));
    }
    const DeviceCalls *calls = plan->device->calls;
    return calls->review ? calls->review(plan->device, &plan->schedule) : INGOT_OK;
}

Tensor plan_output(const Plan *plan, size_t index) {
    Tensor tensor = plan->graph->outputs.items[index].value->tensor;
    tensor.shape.dims[0] *= plan->items;
    return tensor;
}

Status plan_run(const Plan *plan, Queue *queue, const Tensor *inputs, const Tensor *outputs,
                double *times_ms) {
    if (times_ms) memset(times_ms, 0, plan->schedule.steps.count * sizeof(double));
    for (size_t item = 0; item < (size_t)plan->items; item++) {
        TRY(plan->device->calls->begin(queue, &plan->schedule, inputs, outputs, item));
        TRY(plan->device->calls->run(queue, times_ms));
    }
    return INGOT_OK;
}

void stage_init(Stage *stage, const Graph *graph) {
    *stage = (Stage){.graph = graph, .gated = graph_has_dynamic_nodes(graph)};
    pthread_mutex_init(&stage->lock, NULL);
}

void stage_destroy(Stage *stage) {
    for (int i = 0; i < PLANS_PER_STAGE; i++)
        plan_release(stage->plans[i]);
    pthread_mutex_destroy(&stage->lock);
}

static bool has_key(const Plan *plan, const ShapeKey *key) {
    return plan->key.count == key->count &&
           (key->count == 0 || memcmp(plan->key.items, key->items, key->count * sizeof(int64_t)) == 0);
}

/* Makes `plan` the latest, in place of the one at `slot`, and gives the caller a reference to it. */
static void move_to_front(Stage *stage, int slot, Plan *plan) {
    memmove(stage->plans + 1, stage->plans, (size_t)slot * sizeof(Plan *));
    stage->plans[0] = plan;
    plan->references++;
}

static Plan *find_plan(Stage *stage, const ShapeKey *key) {
    Plan *found = NULL;
    pthread_mutex_lock(&stage->lock);
    for (int i = 0; !found && i < PLANS_PER_STAGE && stage->plans[i]; i++)
        if (has_key(stage->plans[i], key)) move_to_front(stage, i, found = stage->plans[i]);
    pthread_mutex_unlock(&stage->lock);
    return found;
}

/* Planning holds no lock, so other streams run on meanwhile. Two that miss at once both plan, which is
 * harmless. */
Status stage_plan(Stage *stage, Device *device, const EngineDef *def, const Tensor *inputs, ShapeKey *key,
                  Plan **result) {
    TRY(specialize_key(stage->graph, stage->gated, inputs, key));
    if ((*result = find_plan(stage, key))) return INGOT_OK;
    Plan *plan;
    TRY(plan_create(device, def, stage->graph, inputs, &plan));
    Status status = plan_prepare(plan, def);
    for (size_t i = 0; status == INGOT_OK && i < key->count; i++)
        status = LIST_PUSH(&plan->key, key->items[i]);
    if (status != INGOT_OK) {
        plan_release(plan);
        return status;
    }
    pthread_mutex_lock(&stage->lock);
    Plan *evicted = stage->plans[PLANS_PER_STAGE - 1];
    move_to_front(stage, PLANS_PER_STAGE - 1, plan);
    pthread_mutex_unlock(&stage->lock);
    plan_release(evicted);
    *result = plan;
    return INGOT_OK;
}
