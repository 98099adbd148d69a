/* The public ways to call an engine, to close it and to read its statistics. */
#include <string.h>

#include "base/sized.h"
#include "runtime/streams/dispatcher.h"
#include "runtime/streams/future.h"

static Status read_request(const Engine *engine, const ingot_request *given, ingot_request *request) {
    if (!engine || !given) return FAIL(INGOT_BAD_OPTION, "a call needs an engine and a request");
    size_t least_size = offsetof(ingot_request, output_count) + sizeof given->output_count;
    *request = (ingot_request)INGOT_REQUEST;
    return sized_read(request, sizeof *request, given, least_size, "INGOT_REQUEST");
}

/* Moves a prepared job to the dispatcher. On failure, its region is still the caller's. */
static Status hand_over(Job *job, ingot_callback done, void *context) {
    Job *moved = memory_alloc(1, sizeof(Job));
    TRY_ALLOC(moved);
    *moved = *job;
    moved->done = done;
    moved->context = context;
    Status status = dispatcher_submit(engine_dispatcher(job->engine), moved);
    if (status == INGOT_OK)
        job->region = (Region){0};
    else
        memory_free(moved);
    return status;
}

static Status join_a_batch(Job *job, ingot_result **result) {
    ingot_future *future = future_create();
    TRY_ALLOC(future);
    Status status = hand_over(job, future_complete, future);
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
    Job job;
    Status status = job_prepare(&job, engine, &whole, false);
    if (status == INGOT_OK)
        status = dispatcher_batches(dispatcher, &job) ? join_a_batch(&job, result)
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
    Job job;
    Status status = job_prepare(&job, engine, &whole, true);
    job.bounded = true;
    if (status == INGOT_OK) status = hand_over(&job, done, context);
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

void ingot_engine_close(ingot_engine *engine, ingot_closing closing) {
    if (engine && engine_check_process(engine) == INGOT_OK)
        dispatcher_close(engine_dispatcher(engine), closing == INGOT_CLOSE_CANCEL);
}

int32_t ingot_engine_stream_count(const ingot_engine *engine) {
    return engine ? engine_stream_count(engine) : 0;
}

static ingot_stats summarize(const Statistics *statistics) {
    const Histogram *latency = &statistics->latency;
    return (ingot_stats){
        .inferences = statistics->inferences,
        .frames = statistics->frames,
        .dropped = statistics->dropped,
        .mean_batch =
            statistics->inferences ? (double)statistics->frames / (double)statistics->inferences : 0,
        .fps = statistics_fps(statistics),
        .queued_ms = latency->count ? statistics->queued_ms / (double)latency->count : 0,
        .min_ms = latency->min_ms,
        .mean_ms = histogram_mean(latency),
        .p50_ms = histogram_percentile(latency, 50),
        .p90_ms = histogram_percentile(latency, 90),
        .p95_ms = histogram_percentile(latency, 95),
        .p99_ms = histogram_percentile(latency, 99),
        .max_ms = latency->max_ms,
    };
}

ingot_status ingot_engine_stats(const ingot_engine *engine, int32_t stream, ingot_stats *stats) {
    if (!engine || !stats || stats->size < sizeof stats->size)
        return FAIL(INGOT_BAD_OPTION,
                    "ingot_engine_stats needs an engine, and stats that start as INGOT_STATS");
    if (stream < INGOT_ALL_STREAMS || stream >= engine_stream_count(engine))
        return FAIL(INGOT_BAD_OPTION, "there is no stream %d; they go from 0 to %d", stream,
                    engine_stream_count(engine) - 1);
    TRY(engine_check_process(engine));
    Statistics statistics;
    engine_statistics(engine, stream, &statistics);
    ingot_stats summary = summarize(&statistics);
    summary.size = stats->size;
    memcpy(stats, &summary, stats->size < sizeof summary ? stats->size : sizeof summary);
    return INGOT_OK;
}

void ingot_engine_reset_stats(ingot_engine *engine) {
    if (engine && engine_check_process(engine) == INGOT_OK)
        dispatcher_reset_statistics(engine_dispatcher(engine));
}
