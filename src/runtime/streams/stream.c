#include "runtime/streams/stream.h"

Status stream_create(Device *device, int threads, Stream **created) {
    SCOPED_POINTER(stream_destroy) Stream *stream = memory_alloc_zeroed(1, sizeof(Stream));
    TRY_ALLOC(stream);
    stream->device = device;
    TRY(pool_create(threads, &stream->pool));
    TRY(device->calls->queue_create(device, stream->pool, &stream->queue));
    *created = TAKE(stream);
    return INGOT_OK;
}

void stream_destroy(Stream *stream) {
    if (!stream) return;
    if (stream->queue) stream->device->calls->queue_destroy(stream->queue);
    pool_destroy(stream->pool);
    LIST_FREE(&stream->key);
    LIST_FREE(&stream->plans);
    LIST_FREE(&stream->staging);
    memory_free(stream);
}

static Status run_plan(Stream *stream, Plan *plan, const Tensor *inputs, const Observer *observer,
                       const Tensor *bound, TensorList *outputs) {
    TRY(LIST_RESERVE(outputs, plan->graph->outputs.count));
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        TRY_IN(outputs_add(outputs, plan_output(plan, i), bound), "output '%s'",
               plan->graph->outputs.items[i].name);
    if (observer) TRY(observer->see(observer->context, plan, stream->queue, inputs, outputs->items));
    return plan_run(plan, stream->queue, inputs, outputs->items, NULL);
}

/* Moves `*cache` on to that of the next segment, or NULL. A failure leaves `outputs` empty. */
static Status run_segment(Stream *stream, PlanCache **cache, const EngineDef *def, const Tensor *inputs,
                          const RunOptions *options, TensorList *outputs) {
    Plan *plan;
    TRY(LIST_RESERVE(&stream->plans, stream->plans.count + 1));
    TRY(plan_cache_get(*cache, stream->device, def, inputs, &stream->key, &plan));
    stream->plans.items[stream->plans.count++] = plan;
    *cache = plan->rest ? &plan->next : NULL;
    const Tensor *bound = options && !plan->rest ? options->bound : NULL;
    Status status = run_plan(stream, plan, inputs, options ? options->observer : NULL, bound, outputs);
    if (status != INGOT_OK) outputs_free(outputs, bound);
    return status;
}

Status stream_run(Stream *stream, PlanCache *cache, const EngineDef *def, const Tensor *inputs,
                  const RunOptions *options, TensorList *outputs) {
    const FrameSource *frames = options ? options->frames : NULL;
    if (frames) stream->device->calls->use_frames(stream->queue, frames);
    Status status = run_segment(stream, &cache, def, inputs, options, outputs);
    if (frames) stream->device->calls->use_frames(stream->queue, NULL);
    while (status == INGOT_OK && cache) {
        TensorList handed_on = *outputs;
        *outputs = (TensorList){0};
        status = run_segment(stream, &cache, def, handed_on.items, options, outputs);
        tensor_list_free(&handed_on);
    }
    while (stream->plans.count > 0)
        plan_release(stream->plans.items[--stream->plans.count]);
    return status;
}
