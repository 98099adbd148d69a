#include "runtime/streams/dispatcher.h"

#include <string.h>

#include "base/arith.h"
#include "base/cancel.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "runtime/streams/batcher.h"

enum {
    QUEUED_BATCHES_PER_STREAM = 2 /* by default */
};

typedef struct StreamSlot {
    Stream *stream;
    InferenceJob *jobs;    /* that it is running; NULL if it is free */
    atomic_bool cancelled; /* what it runs should end */
    Statistics statistics;
} StreamSlot;

struct Dispatcher {
    Batcher batcher;
    StreamSlot *slots;
    pthread_t *workers;
    int slot_count, max_running;
    int64_t queue_size;
    ingot_when_full when_full;

    pthread_mutex_t lock;            /* for the rest, and the slots */
    pthread_cond_t work, room, idle; /* for workers, for blocked submitters, and for closing */
    InferenceJob *front, **end;      /* `end` is the last link */
    int64_t queued;                  /* the bounded jobs among those */
    int64_t unfinished;              /* all that were accepted, until their callbacks have returned */
    int running, worker_count;
    uint64_t dropped;
    bool closed;
};

/* The dispatcher whose callback this thread is in, and the one whose blocking call it is in. The program's
 * cancel and log callbacks run inside the latter, and may call the engine again. */
static _Thread_local const Dispatcher *calling, *blocked_on;

static Status refuse_closed(void) {
    return FAIL(INGOT_CANCELLED, "the engine is closed; load it again");
}

static Status refuse_cancelled(void) {
    return FAIL(INGOT_CANCELLED, "cancelled");
}

/* ---- The queue. All of these need the lock. ---- */

static void insert(Dispatcher *d, InferenceJob **link, InferenceJob *job) {
    job->next = *link;
    *link = job;
    if (!job->next) d->end = &job->next;
    d->queued += job->bounded;
}

static InferenceJob *remove_at(Dispatcher *d, InferenceJob **link) {
    InferenceJob *job = *link;
    *link = job->next;
    if (!*link) d->end = link;
    job->next = NULL;
    d->queued -= job->bounded;
    return job;
}

/* A job for which a stream is free is not waiting, though its worker has yet to wake. */
static bool is_full(const Dispatcher *d) {
    return d->queued >= d->queue_size + (d->max_running - d->running);
}

/* After any change, wakes one thread of each kind that can now go on. That one wakes the next. */
static void wake(Dispatcher *d) {
    if (d->front && d->running < d->max_running)
        pthread_cond_signal(d->front->turn ? d->front->turn : &d->work);
    if (!is_full(d)) pthread_cond_signal(&d->room);
    if (d->closed && !d->front) pthread_cond_broadcast(&d->work);
}

static StreamSlot *occupy_slot(Dispatcher *d, InferenceJob *jobs) {
    StreamSlot *slot = d->slots;
    while (slot->jobs)
        slot++;
    slot->jobs = jobs;
    atomic_store_explicit(&slot->cancelled, false, memory_order_relaxed);
    d->running++;
    double now_ms = clock_ms();
    for (InferenceJob *job = jobs; job; job = job->next)
        job->started_ms = now_ms;
    wake(d);
    return slot;
}

/* ---- Finishing ---- */

static void release_slot(Dispatcher *d, StreamSlot *slot) {
    pool_rest(slot->stream->pool);
    SCOPED_LOCK(&d->lock);
    slot->jobs = NULL;
    d->running--;
    wake(d);
}

/* After this, only a worker may touch the dispatcher: it may be gone. */
static void count_finished(Dispatcher *d) {
    SCOPED_LOCK(&d->lock);
    if (--d->unfinished == 0) pthread_cond_broadcast(&d->idle);
}

/* Decodes and counts the result of a run that gave `status`, or frees it. `leads` is true once in a batch. */
static Status finish_job(Dispatcher *d, StreamSlot *slot, InferenceJob *job, bool leads, Status status,
                         ingot_result **result) {
    if (status == INGOT_OK) status = job_decode(job, *result);
    if (status != INGOT_OK) {
        ingot_result_free(*result);
        *result = NULL;
        return status;
    }
    if (job->observer) return INGOT_OK;
    double ended_ms = clock_ms();
    (*result)->latency_ms = ended_ms - job->made_ms;
    (*result)->stream_id = (int)(slot - d->slots);
    SCOPED_LOCK(&d->lock);
    slot->statistics.inferences += leads;
    slot->statistics.frames += (uint64_t)job->frames;
    statistics_add_call(&slot->statistics, job->made_ms, job->started_ms, ended_ms);
    return INGOT_OK;
}

/* Ends a submitted job. */
static void deliver(Dispatcher *d, InferenceJob *job, Status status, ingot_result *result) {
    const Dispatcher *outer = calling;
    cancel_ask_now();
    calling = d;
    job->done(job->context, status, result);
    calling = outer;
    job_unprepare(job);
    memory_free(job);
    count_finished(d);
}

static void deliver_cancelled(Dispatcher *d, InferenceJob *jobs, Status (*refuse)(void)) {
    for (InferenceJob *next; jobs; jobs = next) {
        next = jobs->next;
        deliver(d, jobs, refuse(), NULL);
    }
}

bool dispatcher_is_calling(const Dispatcher *dispatcher) {
    return dispatcher && (calling == dispatcher || blocked_on == dispatcher);
}

/* ---- Blocking calls ---- */

static void leave_queue(Dispatcher *d, const InferenceJob *job) {
    InferenceJob **link = &d->front;
    while (*link != job)
        link = &(*link)->next;
    remove_at(d, link);
    wake(d);
}

/* A callback's call goes first, because the jobs ahead of it may be waiting for this very thread. */
static Status wait_for_turn(Dispatcher *d, InferenceJob *job, StreamSlot **slot) {
    pthread_cond_t turn;
    condition_init(&turn);
    job->turn = &turn;
    insert(d, calling == d ? &d->front : d->end, job);
    Status status = INGOT_OK;
    while (status == INGOT_OK && !job->cancelled && (d->front != job || d->running == d->max_running))
        status = condition_wait_cancellably(&turn, &d->lock);
    job->turn = NULL;
    pthread_cond_destroy(&turn);
    if (job->cancelled) return refuse_closed();
    if (status == INGOT_OK)
        *slot = occupy_slot(d, remove_at(d, &d->front));
    else
        leave_queue(d, job);
    return status;
}

/* The job counts as unfinished even on failure. */
static Status acquire(Dispatcher *d, InferenceJob *job, StreamSlot **slot) {
    SCOPED_LOCK(&d->lock);
    d->unfinished++;
    return d->closed ? refuse_closed() : wait_for_turn(d, job, slot);
}

static Status call_in_turn(Dispatcher *d, InferenceJob *job, ingot_result **result) {
    StreamSlot *slot = NULL;
    TRY(acquire(d, job, &slot));
    const atomic_bool *outer = cancel_follow_flag(&slot->cancelled);
    Status status = job_run(job, slot->stream, result);
    cancel_follow_flag(outer);
    release_slot(d, slot);
    return finish_job(d, slot, job, true, status, result);
}

/* The stream that this call would wait for may be held by the call that it has interrupted. */
static Status call_aside(Dispatcher *d, InferenceJob *job, ingot_result **result) {
    pthread_mutex_lock(&d->lock);
    bool closed = d->closed;
    pthread_mutex_unlock(&d->lock);
    if (closed) return refuse_closed();
    SCOPED_POINTER(stream_destroy) Stream *stream = NULL;
    TRY(stream_create(job->model->device, 1, &stream));
    job->started_ms = clock_ms();
    return finish_job(d, d->slots, job, true, job_run(job, stream, result), result);
}

Status dispatcher_call(Dispatcher *dispatcher, InferenceJob *job, ingot_result **result) {
    const Dispatcher *outer = blocked_on;
    if (outer == dispatcher) return call_aside(dispatcher, job, result);
    if (!job->observer) blocked_on = dispatcher; /* an observer is ours, and its calls take their turn */
    Status status = call_in_turn(dispatcher, job, result);
    blocked_on = outer;
    count_finished(dispatcher);
    return status;
}

bool dispatcher_batches(const Dispatcher *dispatcher, const InferenceJob *job) {
    return !dispatcher_is_calling(dispatcher) && batcher_takes(&dispatcher->batcher, job);
}

/* ---- Workers ---- */

static bool can_join(const InferenceJob *first, const InferenceJob *job) {
    return first->batchable && job->batchable && jobs_fit_together(first, job);
}

/* How many jobs run with the front one, itself included; 0 if it is worth waiting for more. */
static int ready_count(const Dispatcher *d) {
    const InferenceJob *first = d->front;
    int count = 1;
    for (const InferenceJob *job = first->next; job && count < d->batcher.max_batch; job = job->next)
        count += can_join(first, job);
    bool may_grow = first->batchable && count < d->batcher.max_batch && !d->closed && !is_full(d);
    return may_grow && clock_ms() < first->made_ms + d->batcher.wait_ms ? 0
                                                                        : batcher_size(&d->batcher, count);
}

static JobBatch remove_batch(Dispatcher *d, int count) {
    JobBatch batch = {remove_at(d, &d->front), 1};
    InferenceJob *last = batch.jobs;
    for (InferenceJob **link = &d->front; *link && batch.count < count;) {
        if (!can_join(batch.jobs, *link)) {
            link = &(*link)->next;
            continue;
        }
        last = last->next = remove_at(d, link);
        batch.count++;
    }
    return batch;
}

/* Waits for jobs and a stream. NULL once the engine is closed and the queue is empty. */
static StreamSlot *take_work(Dispatcher *d, JobBatch *batch) {
    StreamSlot *slot = NULL;
    SCOPED_LOCK(&d->lock);
    while (!slot && (d->front || !d->closed)) {
        bool can_start = d->front && !d->front->turn && d->running < d->max_running;
        int count = can_start ? ready_count(d) : 0;
        if (count > 0) {
            *batch = remove_batch(d, count);
            slot = occupy_slot(d, batch->jobs);
        } else if (can_start) {
            condition_wait_until(&d->work, &d->lock, d->front->made_ms + d->batcher.wait_ms);
        } else {
            pthread_cond_wait(&d->work, &d->lock);
        }
    }
    return slot;
}

/* After a failure or a cancellation. Keeps the first job, and returns those behind it that are cancelled. The
 * others go back to the head of the queue, to run alone. */
static InferenceJob *split_batch(Dispatcher *d, StreamSlot *slot, JobBatch *batch) {
    SCOPED_LOCK(&d->lock);
    InferenceJob **link = &d->front, *cancelled = NULL;
    for (InferenceJob *job; (job = batch->jobs->next);) {
        batch->jobs->next = job->next;
        job->batchable = false;
        if (job->cancelled) {
            job->next = cancelled;
            cancelled = job;
        } else {
            insert(d, link, job);
            link = &job->next;
        }
    }
    batch->count = 1;
    slot->cancelled = batch->jobs->cancelled;
    wake(d);
    return cancelled;
}

static void serve(Dispatcher *d, StreamSlot *slot, JobBatch *batch) {
    InferenceJob *cancelled = NULL;
    cancel_follow_flag(&slot->cancelled);
    if (batch->count > 1 && batch_run(&d->batcher, batch, slot->stream) != INGOT_OK)
        cancelled = split_batch(d, slot, batch);
    ingot_result *result = NULL;
    bool together = batch->count > 1;
    Status status = together ? INGOT_OK : job_run(batch->jobs, slot->stream, &result);
    cancel_follow_flag(NULL);
    release_slot(d, slot);
    int index = 0;
    for (InferenceJob *job = batch->jobs, *next; job; job = next, index++) {
        next = job->next;
        if (together) {
            result = NULL; /* the previous job's was delivered */
            status = batch_result(batch, job, index, &result);
        }
        status = finish_job(d, slot, job, index == 0, status, &result);
        deliver(d, job, status, result);
    }
    ingot_result_free(batch->result);
    dispatcher_end_withdrawn(d, cancelled);
}

static void *work(void *dispatcher) {
    JobBatch batch;
    for (StreamSlot *slot; (slot = take_work(dispatcher, &batch));)
        serve(dispatcher, slot, &batch);
    return NULL;
}

/* ---- Submitting ---- */

/* If the system refuses some threads, fewer will do. */
static Status start_workers(Dispatcher *d) {
    int error = 0;
    while (d->worker_count < d->max_running && !(error = thread_start(&d->workers[d->worker_count], work, d)))
        d->worker_count++;
    if (d->worker_count > 0) return INGOT_OK;
    return FAIL(INGOT_IO_ERROR, "cannot start a thread to run submitted calls: %s", strerror(error));
}

static InferenceJob *remove_oldest(Dispatcher *d) {
    InferenceJob **link = &d->front;
    while (!(*link)->bounded)
        link = &(*link)->next;
    return remove_at(d, link);
}

/* A callback never waits for room, since its thread may be the one to make some. */
static Status admit(Dispatcher *d, InferenceJob *job, InferenceJob **dropped) {
    SCOPED_LOCK(&d->lock);
    bool blocks = job->bounded && d->when_full == INGOT_FULL_BLOCK && !dispatcher_is_calling(d);
    while (blocks && is_full(d) && !d->closed)
        TRY(condition_wait_cancellably(&d->room, &d->lock));
    if (d->closed) return refuse_closed();
    TRY(start_workers(d));
    if (job->bounded && is_full(d) && d->when_full != INGOT_FULL_BLOCK) {
        d->dropped++;
        if (d->when_full == INGOT_FULL_FAIL)
            return FAIL(INGOT_QUEUE_FULL, "the queue is full (queue_size is %lld); submit again later",
                        (long long)d->queue_size);
        *dropped = remove_oldest(d);
    }
    d->unfinished++;
    insert(d, d->end, job);
    wake(d);
    return INGOT_OK;
}

Status dispatcher_submit(Dispatcher *dispatcher, InferenceJob *job) {
    InferenceJob *dropped = NULL;
    job->batchable = batcher_takes(&dispatcher->batcher, job);
    Status status = admit(dispatcher, job, &dropped);
    if (dropped)
        deliver(dispatcher, dropped,
                FAIL(INGOT_QUEUE_FULL, "the queue was full, so this call was dropped for a newer one"), NULL);
    return status;
}

/* ---- Starting and closing ---- */

static Status create_streams(Dispatcher *d, Device *device, int threads, int count) {
    TRY_ALLOC(d->slots = memory_alloc_zeroed((size_t)count, sizeof(StreamSlot)));
    for (int i = 0; i < count; i++, d->slot_count++) {
        int share = threads / count + (i < threads % count);
        TRY(stream_create(device, share > 0 ? share : 1, &d->slots[i].stream));
    }
    return INGOT_OK;
}

int dispatcher_capacity(const Dispatcher *dispatcher) {
    return (int)min64((int64_t)dispatcher->max_running * dispatcher->batcher.max_batch, INT32_MAX);
}

Status dispatcher_create(LoadedModel *model, const ingot_load_options *options, Dispatcher **dispatcher) {
    Dispatcher *d = *dispatcher = memory_alloc_zeroed(1, sizeof(Dispatcher));
    TRY_ALLOC(d);
    /* A GPU's streams mostly wait, so they need no core each. */
    d->max_running =
        model->device->is_gpu ? options->streams : (int)min64(options->streams, options->threads);
    d->when_full = options->when_full;
    d->end = &d->front;
    batcher_init(&d->batcher);
    pthread_mutex_init(&d->lock, NULL);
    condition_init(&d->work);
    condition_init(&d->room);
    condition_init(&d->idle);
    TRY_ALLOC(d->workers = memory_alloc((size_t)d->max_running, sizeof(pthread_t)));
    TRY(create_streams(d, model->device, options->threads, options->streams));
    TRY(batcher_start(&d->batcher, model, d->slots[0].stream, options));
    pool_rest(d->slots[0].stream->pool);
    d->queue_size = options->queue_size;
    if (!d->queue_size) d->queue_size = (int64_t)QUEUED_BATCHES_PER_STREAM * dispatcher_capacity(d);
    return INGOT_OK;
}

/* The jobs that were submitted with a context, or else all. */
typedef struct JobChoice {
    bool all;
    const void *context;
} JobChoice;

static bool is_chosen(const InferenceJob *job, JobChoice choice) {
    return choice.all || (job->done && job->context == choice.context);
}

/* With the lock held. Takes the jobs out of the queue, and returns the submitted ones. */
static InferenceJob *cancel_waiting(Dispatcher *d, JobChoice choice) {
    InferenceJob *submitted = NULL, **end = &submitted;
    for (InferenceJob **link = &d->front; *link;) {
        if (!is_chosen(*link, choice)) {
            link = &(*link)->next;
            continue;
        }
        InferenceJob *job = remove_at(d, link);
        job->cancelled = true;
        if (job->turn) {
            pthread_cond_signal(job->turn);
        } else {
            *end = job;
            end = &job->next;
        }
    }
    wake(d);
    return submitted;
}

/* With the lock held. */
static void cancel_running(Dispatcher *d, JobChoice choice) {
    for (StreamSlot *slot = d->slots; slot < d->slots + d->slot_count; slot++)
        for (InferenceJob *job = slot->jobs; job; job = job->next)
            if (is_chosen(job, choice)) slot->cancelled = job->cancelled = true;
}

InferenceJob *dispatcher_withdraw(Dispatcher *dispatcher, const void *context) {
    JobChoice choice = {.context = context};
    SCOPED_LOCK(&dispatcher->lock);
    cancel_running(dispatcher, choice);
    return cancel_waiting(dispatcher, choice);
}

void dispatcher_end_withdrawn(Dispatcher *dispatcher, InferenceJob *jobs) {
    deliver_cancelled(dispatcher, jobs, refuse_cancelled);
}

static void begin_closing(Dispatcher *d, ingot_closing closing) {
    JobChoice all = {.all = true};
    pthread_mutex_lock(&d->lock);
    d->closed = true;
    InferenceJob *cancelled = closing == INGOT_CLOSE_DRAIN ? NULL : cancel_waiting(d, all);
    if (closing == INGOT_CLOSE_ABORT) cancel_running(d, all);
    pthread_cond_broadcast(&d->work);
    pthread_cond_broadcast(&d->room);
    pthread_mutex_unlock(&d->lock);
    deliver_cancelled(d, cancelled, refuse_closed);
}

/* False if the wait is cancelled. */
static bool wait_until_idle(Dispatcher *d, bool cancellably) {
    SCOPED_LOCK(&d->lock);
    while (d->unfinished > 0 && !dispatcher_is_calling(d)) {
        if (!cancellably)
            pthread_cond_wait(&d->idle, &d->lock);
        else if (condition_wait_cancellably(&d->idle, &d->lock) != INGOT_OK)
            return false;
    }
    return true;
}

void dispatcher_close(Dispatcher *dispatcher, ingot_closing closing) {
    begin_closing(dispatcher, closing);
    if (wait_until_idle(dispatcher, true)) return;
    begin_closing(dispatcher, INGOT_CLOSE_ABORT);
    wait_until_idle(dispatcher, false);
}

void dispatcher_destroy(Dispatcher *dispatcher) {
    if (!dispatcher) return;
    dispatcher_close(dispatcher, INGOT_CLOSE_DRAIN);
    for (int i = 0; i < dispatcher->worker_count; i++)
        pthread_join(dispatcher->workers[i], NULL);
    for (int i = 0; i < dispatcher->slot_count; i++)
        stream_destroy(dispatcher->slots[i].stream);
    pthread_cond_destroy(&dispatcher->idle);
    pthread_cond_destroy(&dispatcher->room);
    pthread_cond_destroy(&dispatcher->work);
    pthread_mutex_destroy(&dispatcher->lock);
    batcher_destroy(&dispatcher->batcher);
    memory_free(dispatcher->slots);
    memory_free(dispatcher->workers);
    memory_free(dispatcher);
}

/* ---- Statistics ---- */

void dispatcher_statistics(Dispatcher *dispatcher, int stream, Statistics *statistics) {
    SCOPED_LOCK(&dispatcher->lock);
    *statistics = (Statistics){.dropped = stream == INGOT_ALL_STREAMS ? dispatcher->dropped : 0};
    for (int i = 0; i < dispatcher->slot_count; i++)
        if (stream == INGOT_ALL_STREAMS || stream == i)
            statistics_merge(statistics, &dispatcher->slots[i].statistics);
}

void dispatcher_reset_statistics(Dispatcher *dispatcher) {
    SCOPED_LOCK(&dispatcher->lock);
    dispatcher->dropped = 0;
    for (int i = 0; i < dispatcher->slot_count; i++)
        dispatcher->slots[i].statistics = (Statistics){0};
}
