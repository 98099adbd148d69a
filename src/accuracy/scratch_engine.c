#include "accuracy/scratch_engine.h"

static Status expose(Graph *model, const ValueIds *exposed) {
    for (size_t i = 0; exposed && i < exposed->count; i++) {
        Value *value = model->values.items[exposed->items[i]];
        TRY(graph_add_output(model, value->name, value));
    }
    return INGOT_OK;
}

/* Takes over `def`, whose making ended with `status`. */
static Status start(Status status, EngineDef *def, int threads, const char *device, Engine **engine) {
    ingot_load_options load = INGOT_LOAD_OPTIONS;
    load.threads = threads;
    load.device = device;
    if (status == INGOT_OK) return engine_create(def, &load, engine);
    engine_def_destroy(def);
    return status;
}

Status scratch_engine_create(const EngineDef *def, const Graph *model, const ValueIds *exposed, int threads,
                             Engine **engine) {
    EngineDef *copy;
    Status status = engine_def_with_model(def, model, &copy);
    if (status == INGOT_OK) status = expose(copy->model, exposed);
    for (size_t i = 0; status == INGOT_OK && i < model->inputs.count; i++)
        copy->inputs[i].takes_frames = false;
    return start(status, copy, threads, NULL, engine);
}

Status scratch_run(const Graph *model, const Tensor *inputs, int threads, ingot_result **result) {
    InputSpec *specs = memory_alloc_zeroed(model->inputs.count, sizeof(InputSpec));
    TRY_ALLOC(specs);
    for (size_t i = 0; i < model->inputs.count; i++)
        specs[i].min = specs[i].opt = specs[i].max = inputs[i].shape;
    Engine *engine = NULL;
    Status status = scratch_engine_create(&(EngineDef){.inputs = specs}, model, NULL, threads, &engine);
    if (status == INGOT_OK) status = ingot_run(engine, inputs, model->inputs.count, result);
    ingot_engine_release(engine);
    memory_free(specs);
    return status;
}

static Status define_like(const EngineDef *original, const Graph *reference, const ValueIds *exposed,
                          EngineDef **made) {
    TRY(engine_def_with_model(original, reference ? reference : original->model, made));
    EngineDef *copy = *made;
    copy->decoder = (Decoder){0};
    if (exposed) {
        graph_clear_outputs(copy->model);
        TRY(expose(copy->model, exposed));
        graph_remove_dead(copy->model);
    }
    if (reference) {
        copy->unoptimized = true;
        copy->policy.filter = "-all";
        return INGOT_OK;
    }
    copy->device = original->device;
    blob_retain(copy->device.kernels);
    copy->policy = original->policy;
    copy->tuned_threads = original->tuned_threads;
    for (size_t i = 0; i < original->choices.list.count; i++)
        TRY(choices_put(&copy->choices, original->choices.list.items[i]));
    return INGOT_OK;
}

Status scratch_engine_like(const Engine *original, const Graph *reference, const ValueIds *exposed,
                           Engine **engine) {
    EngineDef *def;
    Status status = define_like(engine_def(original), reference, exposed, &def);
    return start(status, def, engine_threads(original), reference ? NULL : ingot_engine_device(original),
                 engine);
}

Status sample_run(Engine *engine, const Sample *sample, ingot_result **result) {
    if (sample->frame) return ingot_predict(engine, sample->frame, 1, NULL, result);
    return ingot_run(engine, sample->tensors, ingot_engine_input_count(engine), result);
}

Status scratch_run_on(Device *device, PlanCache *cache, const EngineDef *def, const Tensor *inputs,
                      const Observer *observer, TensorList *outputs) {
    Stream *stream;
    TRY(stream_create(device, def->tuned_threads, &stream));
    Status status = stream_run(stream, cache, def, inputs, &(RunOptions){observer}, outputs);
    stream_destroy(stream);
    return status;
}
