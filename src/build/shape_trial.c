#include "build/shape_trial.h"

#include "passes/specialize.h"

Status shape_trial(const Graph *model, const InputSpec *specs, TrialOutcome *outcome) {
    *outcome = TRIAL_UNSEEN;
    if (graph_has_dynamic_nodes(model)) return INGOT_OK;
    SCOPED(region_free) Region region = {0};
    Tensor *inputs = REGION_NEW(&region, Tensor, model->inputs.count);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < model->inputs.count; i++)
        inputs[i] = (Tensor){model->inputs.items[i]->tensor.type, specs[i].opt};
    SCOPED_POINTER(graph_destroy) Graph *segment = NULL, *rest = NULL;
    Status status = specialize(model, inputs, &segment, &rest);
    *outcome = status != INGOT_OK ? TRIAL_FAILS : rest ? TRIAL_UNSEEN : TRIAL_RUNS;
    return status_is_fatal(status) ? status : INGOT_OK;
}
