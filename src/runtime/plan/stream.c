#include "runtime/plan/stream.h"
#include "base/arith.h"

struct Stream {
    Device *device;
    Pool *pool;
    Queue *queue;
    ShapeKey key;
    LIST(Plan *) plans; /* of the run in progress: each holds the next one's stage */
    LIST(char) staging;
};

Status stream_create(Device *device, int threads, Stream **created) {
    Stream *stream = memory_alloc_zeroed(1, sizeof(Stream));
    TRY_ALLOC(stream);
    stream->device = device;
    Status status = pool_create(threads, &stream->pool);
    if (status == INGOT_OK) status = device->calls->queue_create(device, stream->pool, &stream->queue);
    if (status == INGOT_OK)
        *created = stream;
    else
        stream_destroy(stream);
    return status;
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

Pool *stream_pool(Stream *stream) {
    return stream->pool;
}

static size_t staged_bytes(const Tensor *input) {
    return input->data ? 0 : (size_t)round_up((int64_t)tensor_bytes(input), MEMORY_ALIGNMENT);
}

Status stream_stage(Stream *stream, Tensor *inputs, size_t count, size_t scratch_bytes, void **scratch) {
    size_t total = scratch_bytes;
    for (size_t i = 0; i < count; i++)
        if (!CHECKED_ADD(total, staged_bytes(&inputs[i]), &total)) total = SIZE_MAX;
    TRY(LIST_RESERVE(&stream->staging, total ? total : 1));
    char *next = stream->staging.items;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = staged_bytes(&inputs[i]);
        if (!inputs[i].data) inputs[i].data = next;
        next += bytes;
    }
    *scratch = next;
    return INGOT_OK;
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

/* Moves `*stage` on to the next one, or NULL. A failure leaves `outputs` empty. */
static Status run_segment(Stream *stream, Stage **stage, const EngineDef *def, const Tensor *inputs,
                          const RunOptions *options, TensorList *outputs) {
    Plan *plan;
    TRY(LIST_RESERVE(&stream->plans, stream->plans.count + 1));
    TRY(stage_plan(*stage, stream->device, def, inputs, &stream->key, &plan));
    stream->plans.items[stream->plans.count++] = plan;
    *stage = plan->rest ? &plan->next : NULL;
    const Tensor *bound = options && !plan->rest ? options->bound : NULL;
    Status status = run_plan(stream, plan, inputs, options ? options->observer : NULL, bound, outputs);
    if (status != INGOT_OK) outputs_free(outputs, bound);
    return status;
}

Status stream_run(Stream *stream, Stage *stage, const EngineDef *def, const Tensor *inputs,
                  const RunOptions *options, TensorList *outputs) {
    const FrameSource *frames = options ? options->frames : NULL;
    if (frames) stream->device->calls->use_frames(stream->queue, frames);
    Status status = run_segment(stream, &stage, def, inputs, options, outputs);
    if (frames) stream->device->calls->use_frames(stream->queue, NULL);
    while (status == INGOT_OK && stage) {
        TensorList handed_on = *outputs;
        *outputs = (TensorList){0};
        status = run_segment(stream, &stage, def, handed_on.items, options, outputs);
        tensor_list_free(&handed_on);
    }
    while (stream->plans.count > 0)
        plan_release(stream->plans.items[--stream->plans.count]);
    return status;
}
