#include "accuracy/scratch_engine.h"

static Status expose(Graph *model, const ValueIds *exposed) {
    for (size_t i = 0; exposed && i < exposed->count; i++) {
        Value *value = model->values.items[exposed->items[i]];
        TRY(graph_add_output(model, value->name, value));
    }
    return INGOT_OK;
}

/* Takes over `def`. */
static Status start(EngineDef *def, int threads, const char *device, Engine **engine) {
    ingot_load_options load = INGOT_LOAD_OPTIONS;
    load.threads = threads;
    load.device = device;
    return engine_create(def, &load, engine);
}

Status scratch_engine_create(const EngineDef *def, const Graph *model, const ValueIds *exposed, int threads,
                             Engine **engine) {
    SCOPED_POINTER(engine_def_destroy) EngineDef *copy = NULL;
    TRY(engine_def_with_model(def, model, &copy));
    TRY(expose(copy->model, exposed));
    for (size_t i = 0; i < model->inputs.count; i++)
        copy->inputs[i].takes_frames = false;
    return start(TAKE(copy), threads, NULL, engine);
}

Status scratch_run(const Graph *model, const Tensor *inputs, int threads, ingot_result **result) {
    SCOPED_POINTER(memory_free) InputSpec *specs = memory_alloc_zeroed(model->inputs.count, sizeof *specs);
    TRY_ALLOC(specs);
    for (size_t i = 0; i < model->inputs.count; i++)
        specs[i].min = specs[i].opt = specs[i].max = inputs[i].shape;
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(scratch_engine_create(&(EngineDef){.inputs = specs}, model, NULL, threads, &engine));
    return ingot_run(engine, inputs, model->inputs.count, result);
}

Status scratch_take_tactics(const EngineDef *def, EngineDef *copy) {
    copy->device = def->device;
    blob_retain(copy->device.kernels);
    copy->policy = def->policy;
    copy->tuned_threads = def->tuned_threads;
    for (size_t i = 0; i < def->choices.list.count; i++)
        TRY(choices_put(&copy->choices, def->choices.list.items[i]));
    return INGOT_OK;
}

Status scratch_engine_like(const Engine *original, const Graph *reference, const ValueIds *exposed,
                           Engine **engine) {
    const EngineDef *def = engine_def(original);
    SCOPED_POINTER(engine_def_destroy) EngineDef *copy = NULL;
    TRY(engine_def_with_model(def, reference ? reference : def->model, &copy));
    copy->decoder = (Decoder){0};
    if (exposed) {
        graph_clear_outputs(copy->model);
        TRY(expose(copy->model, exposed));
        graph_remove_dead(copy->model);
    }
    if (reference) {
        copy->unoptimized = true;
        copy->policy.filter = "-all";
        return start(TAKE(copy), engine_threads(original), NULL, engine);
    }
    TRY(scratch_take_tactics(def, copy));
    return start(TAKE(copy), engine_threads(original), ingot_engine_device(original), engine);
}

Status sample_run(Engine *engine, const Sample *sample, ingot_result **result) {
    if (sample->frame) return ingot_predict(engine, sample->frame, 1, NULL, result);
    return ingot_run(engine, sample->tensors, ingot_engine_input_count(engine), result);
}

Status scratch_run_on(Device *device, PlanCache *cache, const EngineDef *def, const Tensor *inputs,
                      const Observer *observer, TensorList *outputs) {
    SCOPED_POINTER(stream_destroy) Stream *stream = NULL;
    TRY(stream_create(device, def->tuned_threads, &stream));
    return stream_run(stream, cache, def, inputs, &(RunOptions){observer}, outputs);
}
