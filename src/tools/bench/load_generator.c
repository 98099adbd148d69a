#include "tools/bench/load_generator.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report.h"

enum {
    PROGRESS_STEPS = 100,
    FEWEST_SLICES = 3
};

const char *const frame_stage_names[] = {"preprocess", "inference", "decode"};

typedef struct LoadGenerator {
    Engine *engine;
    const Workload *workload;
    const LoadSpec *load;
    double start_ms;
    atomic_llong claimed;
    atomic_bool failed;
    Status status; /* of the first failure */
    char message[MESSAGE_CAPACITY];
    pthread_mutex_t lock; /* of the timings */
    Timings *timings;
} LoadGenerator;

typedef struct Caller {
    LoadGenerator *generator;
    int index; /* 0 is the tool's own thread, which alone has a monitor */
    pthread_t thread;
} Caller;

/* ---- One call ---- */

static void count_call(LoadGenerator *generator, const CallRecord *call, double share) {
    Timings *timings = generator->timings;
    int slice = (int)fmin(share * RUN_SLICES, RUN_SLICES - 1);
    SCOPED_LOCK(&generator->lock);
    Statistics *stream = &timings->streams[call->stream_id];
    statistics_add_call(stream, call->due_ms, call->started_ms, call->ended_ms);
    stream->inferences++;
    stream->frames += (uint64_t)generator->workload->batch;
    for (int i = 0; generator->workload->frames && i < FRAME_STAGE_COUNT; i++)
        latency_add(&timings->stages[i], call->stage_ms[i]);
    timings->slices[slice].sum_ms += call->ended_ms - call->started_ms;
    timings->slices[slice].count++;
    timings->last_start_ms = fmax(timings->last_start_ms, call->started_ms - generator->start_ms);
    if (timings->calls.count < timings->calls.capacity) timings->calls.items[timings->calls.count++] = *call;
}

static Status call_once(const Caller *caller, size_t number, double due_ms, double share) {
    LoadGenerator *generator = caller->generator;
    SCOPED_POINTER(ingot_result_free) ingot_result *result = NULL;
    double made_ms = clock_ms();
    TRY(workload_call(generator->workload, generator->engine, number, &result));
    CallRecord call = {generator->load->period_ms > 0 ? due_ms : made_ms,
                       result->started_ms,
                       clock_ms(),
                       {result->preprocess_ms, result->inference_ms, result->decode_ms},
                       result->stream_id,
                       caller->index};
    count_call(generator, &call, share);
    return INGOT_OK;
}

/* ---- One thread ---- */

static Status follow_progress(const LoadGenerator *generator, double share, size_t *reported) {
    size_t step = (size_t)(fmin(share, 1) * PROGRESS_STEPS);
    if (step == *reported) return check_cancelled();
    if (generator->load->records) TRY(timings_note_memory(generator->timings));
    return report_progress(generator->load->stage, *reported = step, PROGRESS_STEPS);
}

/* A paced call is due by its number alone, so one that comes late does not put off the next. */
static Status call_until_done(const Caller *caller) {
    LoadGenerator *generator = caller->generator;
    const LoadSpec *load = generator->load;
    size_t reported = SIZE_MAX;
    for (bool first = true; !generator->failed; first = false) {
        long long number = generator->claimed++;
        double due_after_ms = (double)number * load->period_ms;
        double elapsed_ms = fmax(clock_ms() - generator->start_ms, due_after_ms);
        double share = fmax((double)number / (double)load->calls, elapsed_ms / load->duration_ms);
        if (share >= 1 && number > 0 && !(load->each_calls && first)) break;
        if (caller->index == 0) TRY(follow_progress(generator, share, &reported));
        TRY(sleep_until(generator->start_ms + due_after_ms, &generator->failed));
        if (!generator->failed)
            TRY(call_once(caller, (size_t)number, generator->start_ms + due_after_ms, share));
    }
    /* A paced run lasts to the end of its last frame's period; otherwise it would seem to
     * outrun its camera. */
    double end_ms = generator->start_ms + (double)load->calls * load->period_ms;
    return caller->index == 0 ? sleep_until(end_ms, &generator->failed) : INGOT_OK;
}

static void note_failure(LoadGenerator *generator, Status status) {
    if (status == INGOT_OK || atomic_exchange(&generator->failed, true)) return;
    generator->status = status;
    snprintf(generator->message, sizeof generator->message, "%s", ingot_error_message());
}

static void *run_caller(void *context) {
    const Caller *caller = context;
    note_failure(caller->generator, call_until_done(caller));
    return NULL;
}

/* ---- All threads ---- */

/* Only this thread sees a cancellation, so it ends the others' calls. */
static void join_caller(const Caller *caller) {
    LoadGenerator *generator = caller->generator;
    for (int error = ETIMEDOUT; error == ETIMEDOUT;) {
        Status status = check_cancelled();
        note_failure(generator, status);
        if (status != INGOT_OK) ingot_engine_close(generator->engine, INGOT_CLOSE_ABORT);
        error = thread_join_within(caller->thread, CANCEL_POLL_PERIOD_MS);
    }
}

static Status run_all(Caller *callers, int count, LoadGenerator *generator) {
    int started = 1, error = 0;
    for (int i = 0; i < count; i++)
        callers[i] = (Caller){generator, i};
    while (started < count &&
           !(error = pthread_create(&callers[started].thread, NULL, run_caller, &callers[started])))
        started++;
    if (error)
        note_failure(generator,
                     FAIL(INGOT_IO_ERROR, "cannot start a thread for each stream: %s", strerror(error)));
    run_caller(&callers[0]);
    for (int i = 1; i < started; i++)
        join_caller(&callers[i]);
    return generator->failed ? FAIL(generator->status, "%s", generator->message) : INGOT_OK;
}

Status load_generate(Engine *engine, const Workload *workload, const LoadSpec *load, Timings *timings) {
    int count = ingot_engine_stream_count(engine);
    memory_free(timings->streams);
    *timings = (Timings){.streams = memory_alloc_zeroed((size_t)count, sizeof(Statistics)),
                         .memory = timings->memory};
    TRY_ALLOC(timings->streams);
    if (load->records) TRY(LIST_RESERVE(&timings->calls, MOST_RECORDED_CALLS));
    SCOPED_POINTER(memory_free) Caller *callers = memory_alloc_zeroed((size_t)count, sizeof *callers);
    TRY_ALLOC(callers);
    Usage start = usage_now();
    LoadGenerator generator = {
        engine, workload, load, start.wall_ms, .lock = PTHREAD_MUTEX_INITIALIZER, .timings = timings};
    TRY(run_all(callers, count, &generator));
    timings->usage = usage_since(start);
    return load->records ? timings_note_memory(timings) : INGOT_OK;
}

Status timings_note_memory(Timings *timings) {
    return LIST_PUSH(&timings->memory, (MemoryRecord){clock_ms(), resident_bytes()});
}

double timings_noise(const Timings *timings) {
    double count = 0, sum = 0, squares = 0;
    for (int i = 0; i < RUN_SLICES; i++) {
        if (timings->slices[i].count == 0) continue;
        double mean = timings->slices[i].sum_ms / timings->slices[i].count;
        count++;
        sum += mean;
        squares += mean * mean;
    }
    if (count < FEWEST_SLICES) return NAN;
    return sqrt(fmax(0, squares - sum * sum / count) / (count - 1)) / (sum / count);
}

void timings_free(Timings *timings) {
    memory_free(timings->streams);
    LIST_FREE(&timings->calls);
    LIST_FREE(&timings->memory);
}
