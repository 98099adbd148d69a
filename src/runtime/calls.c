/* The public ways to call an engine: blocking, with a callback, or with a future. */
#include "base/sized.h"
#include "runtime/engine.h"
#include "runtime/streams/dispatcher.h"
#include "runtime/streams/future.h"

static Status read_request(const Engine *engine, const ingot_request *given, ingot_request *request) {
    if (!engine || !given) return FAIL(INGOT_BAD_OPTION, "a call needs an engine and a request");
    size_t least_size = SIZE_THROUGH(ingot_request, output_count);
    *request = (ingot_request)INGOT_REQUEST;
    return sized_read(request, sizeof *request, given, least_size, "INGOT_REQUEST");
}

/* Moves a prepared job to the dispatcher. On failure, its region is still the caller's. */
static Status hand_over(Dispatcher *dispatcher, InferenceJob *job, ingot_callback done, void *context) {
    InferenceJob *moved = memory_alloc(1, sizeof(InferenceJob));
    TRY_ALLOC(moved);
    *moved = *job;
    moved->done = done;
    moved->context = context;
    Status status = dispatcher_submit(dispatcher, moved);
    if (status == INGOT_OK)
        job->region = (Region){0};
    else
        memory_free(moved);
    return status;
}

static Status join_a_batch(Dispatcher *dispatcher, InferenceJob *job, ingot_result **result) {
    ingot_future *future = future_create();
    TRY_ALLOC(future);
    Status status = hand_over(dispatcher, job, future_complete, future);
    if (status == INGOT_OK) return ingot_future_take(future, result);
    future_destroy(future);
    return status;
}

ingot_status ingot_call(ingot_engine *engine, const ingot_request *request, ingot_result **result) {
    if (!result) return FAIL(INGOT_BAD_OPTION, "ingot_call needs a place for the result");
    *result = NULL;
    ingot_request whole;
    TRY(read_request(engine, request, &whole));
    Dispatcher *dispatcher = engine_dispatcher(engine);
    InferenceJob job;
    Status status = job_prepare(&job, engine_model(engine), &whole, false);
    if (status == INGOT_OK)
        status = dispatcher_batches(dispatcher, &job) ? join_a_batch(dispatcher, &job, result)
                                                      : dispatcher_call(dispatcher, &job, result);
    region_free(&job.region);
    return status;
}

ingot_status ingot_run(ingot_engine *engine, const ingot_tensor *inputs, size_t input_count,
                       ingot_result **result) {
    if (!engine || !result)
        return FAIL(INGOT_BAD_OPTION, "ingot_run needs an engine and a place for the result");
    return ingot_call(engine, &(ingot_request){sizeof(ingot_request), inputs, NULL, input_count}, result);
}

ingot_status ingot_predict(ingot_engine *engine, const ingot_frame *frames, size_t frame_count,
                           const ingot_predict_options *options, ingot_result **result) {
    if (result) *result = NULL;
    if (!engine || !frames || !result)
        return FAIL(INGOT_BAD_OPTION, "ingot_predict needs an engine, frames and a place for the result");
    ingot_request request = {sizeof request, NULL, frames, frame_count, options};
    return ingot_call(engine, &request, result);
}

ingot_status ingot_submit(ingot_engine *engine, const ingot_request *request, ingot_callback done,
                          void *context) {
    if (!done) return FAIL(INGOT_BAD_OPTION, "ingot_submit needs a callback; or use ingot_submit_future");
    ingot_request whole;
    TRY(read_request(engine, request, &whole));
    InferenceJob job;
    Status status = job_prepare(&job, engine_model(engine), &whole, true);
    job.bounded = true;
    if (status == INGOT_OK) status = hand_over(engine_dispatcher(engine), &job, done, context);
    region_free(&job.region);
    return status;
}

ingot_status ingot_submit_future(ingot_engine *engine, const ingot_request *request, ingot_future **future) {
    if (!future) return FAIL(INGOT_BAD_OPTION, "ingot_submit_future needs a place for the future");
    TRY_ALLOC(*future = future_create());
    Status status = ingot_submit(engine, request, future_complete, *future);
    if (status != INGOT_OK) {
        future_destroy(*future);
        *future = NULL;
    }
    return status;
}
