/* The public ways to call an engine: blocking, with a callback, or with a future; and to cancel a call. */
#include "base/cancel.h"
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
    SCOPED_POINTER(memory_free) InferenceJob *moved = memory_alloc(1, sizeof(InferenceJob));
    TRY_ALLOC(moved);
    *moved = *job;
    moved->done = done;
    moved->context = context;
    TRY(dispatcher_submit(dispatcher, moved));
    moved = NULL; /* the dispatcher frees it */
    job->region = (Region){0};
    return INGOT_OK;
}

ingot_status ingot_call(ingot_engine *engine, const ingot_request *request, ingot_result **result) {
    if (!result) return FAIL(INGOT_BAD_OPTION, "ingot_call needs a place for the result");
    *result = NULL;
    CANCELLABLE_CALL();
    ingot_request whole;
    TRY(read_request(engine, request, &whole));
    Dispatcher *dispatcher = engine_dispatcher(engine);
    SCOPED(job_unprepare) InferenceJob job;
    TRY(job_prepare(&job, engine_model(engine), &whole, false));
    if (!dispatcher_batches(dispatcher, &job)) return dispatcher_call(dispatcher, &job, result);
    SCOPED_POINTER(future_destroy) ingot_future *future = future_create(dispatcher);
    TRY_ALLOC(future);
    TRY(hand_over(dispatcher, &job, future_complete, future));
    return ingot_future_take(TAKE(future), result);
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
    CANCELLABLE_CALL();
    ingot_request whole;
    TRY(read_request(engine, request, &whole));
    SCOPED(job_unprepare) InferenceJob job;
    TRY(job_prepare(&job, engine_model(engine), &whole, true));
    job.bounded = true;
    return hand_over(engine_dispatcher(engine), &job, done, context);
}

ingot_status ingot_submit_future(ingot_engine *engine, const ingot_request *request, ingot_future **future) {
    if (!future) return FAIL(INGOT_BAD_OPTION, "ingot_submit_future needs a place for the future");
    *future = NULL;
    SCOPED_POINTER(future_destroy)
    ingot_future *made = future_create(engine ? engine_dispatcher(engine) : NULL);
    TRY_ALLOC(made);
    TRY(ingot_submit(engine, request, future_complete, made));
    *future = TAKE(made);
    return INGOT_OK;
}

void ingot_cancel(ingot_engine *engine, const void *context) {
    if (!engine || model_check_process(engine_model(engine)) != INGOT_OK) return;
    Dispatcher *dispatcher = engine_dispatcher(engine);
    dispatcher_end_withdrawn(dispatcher, dispatcher_withdraw(dispatcher, context));
}
