#include "quant/probe.h"

#include "accuracy/scratch.h"

static Status expose(Graph *model, const ValueIds *exposed) {
    for (size_t i = 0; exposed && i < exposed->count; i++) {
        Value *value = model->values.items[exposed->items[i]];
        TRY(graph_add_output(model, value->name, value));
    }
    return INGOT_OK;
}

Status scratch_engine_create(const EngineDef *def, const Graph *model, const ValueIds *exposed, int threads,
                             Engine **engine) {
    EngineDef *probe = NULL;
    Status status = engine_def_with_model(def, model, &probe);
    if (status == INGOT_OK) status = expose(probe->model, exposed);
    if (status != INGOT_OK) {
        engine_def_destroy(probe);
        return status;
    }
    for (size_t i = 0; i < model->inputs.count; i++)
        probe->inputs[i].takes_frames = false;
    ingot_load_options load = INGOT_LOAD_OPTIONS;
    load.threads = threads;
    return engine_create(probe, &load, engine);
}
