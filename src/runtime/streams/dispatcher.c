#include "runtime/streams/dispatcher.h"

#include <string.h>

#include "base/arith.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "runtime/streams/batcher.h"

enum {
    QUEUED_BATCHES_PER_STREAM = 2 /* by default */
};

typedef struct StreamSlot {
    Stream *stream;
    bool busy;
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

static _Thread_local const Dispatcher *calling;

static Status refuse_closed(void) {
    return FAIL(INGOT_CANCELLED, "the engine is closed; load it again");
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
    while (slot->busy)
        slot++;
    slot->busy = true;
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
    slot->busy = false;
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
    calling = d;
    job->done(job->context, status, result);
    calling = outer;
    job_unprepare(job);
    memory_free(job);
    count_finished(d);
}

bool dispatcher_is_calling(const Dispatcher *dispatcher) {
    return dispatcher && calling == dispatcher;
}

/* ---- Blocking calls ---- */

/* A callback's call goes first, because the jobs ahead of it may be waiting for this very thread. */
static StreamSlot *wait_for_turn(Dispatcher *d, InferenceJob *job) {
    pthread_cond_t turn;
    pthread_cond_init(&turn, NULL);
    job->turn = &turn;
    insert(d, dispatcher_is_calling(d) ? &d->front : d->end, job);
    while (!job->cancelled && (d->front != job || d->running == d->max_running))
        pthread_cond_wait(&turn, &d->lock);
    job->turn = NULL;
    pthread_cond_destroy(&turn);
    return job->cancelled ? NULL : occupy_slot(d, remove_at(d, &d->front));
}

static Status acquire(Dispatcher *d, InferenceJob *job, StreamSlot **slot) {
    pthread_mutex_lock(&d->lock);
    d->unfinished++;
    *slot = d->closed ? NULL : wait_for_turn(d, job);
    pthread_mutex_unlock(&d->lock);
    if (*slot) return INGOT_OK;
    count_finished(d);
    return refuse_closed();
}

Status dispatcher_call(Dispatcher *dispatcher, InferenceJob *job, ingot_result **result) {
    StreamSlot *slot;
    TRY(acquire(dispatcher, job, &slot));
    Status status = job_run(job, slot->stream, result);
    release_slot(dispatcher, slot);
    status = finish_job(dispatcher, slot, job, true, status, result);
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

/* Keeps the first job. The others go back to the head of the queue, to run alone. */
static void split_batch(Dispatcher *d, JobBatch *batch) {
    SCOPED_LOCK(&d->lock);
    InferenceJob **link = &d->front;
    for (InferenceJob *job; (job = batch->jobs->next); link = &job->next) {
        batch->jobs->next = job->next;
        job->batchable = false;
        insert(d, link, job);
    }
    batch->count = 1;
    wake(d);
}

static void serve(Dispatcher *d, StreamSlot *slot, JobBatch *batch) {
    if (batch->count > 1 && batch_run(&d->batcher, batch, slot->stream) != INGOT_OK) split_batch(d, batch);
    ingot_result *result = NULL;
    bool together = batch->count > 1;
    Status status = together ? INGOT_OK : job_run(batch->jobs, slot->stream, &result);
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
        pthread_cond_wait(&d->room, &d->lock);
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

/* With the lock held. Empties the queue, and returns the submitted jobs. */
static InferenceJob *cancel_waiting(Dispatcher *d) {
    InferenceJob *submitted = NULL, **end = &submitted;
    while (d->front) {
        InferenceJob *job = remove_at(d, &d->front);
        job->cancelled = true;
        if (job->turn) {
            pthread_cond_signal(job->turn);
        } else {
            *end = job;
            end = &job->next;
        }
    }
    return submitted;
}

void dispatcher_close(Dispatcher *dispatcher, bool cancels) {
    Dispatcher *d = dispatcher;
    pthread_mutex_lock(&d->lock);
    d->closed = true;
    InferenceJob *cancelled = cancels ? cancel_waiting(d) : NULL;
    pthread_cond_broadcast(&d->work);
    pthread_cond_broadcast(&d->room);
    pthread_mutex_unlock(&d->lock);
    for (InferenceJob *next; cancelled; cancelled = next) {
        next = cancelled->next;
        deliver(d, cancelled, refuse_closed(), NULL);
    }
    pthread_mutex_lock(&d->lock);
    while (d->unfinished > 0 && !dispatcher_is_calling(d))
        pthread_cond_wait(&d->idle, &d->lock);
    pthread_mutex_unlock(&d->lock);
}

void dispatcher_destroy(Dispatcher *dispatcher) {
    if (!dispatcher) return;
    dispatcher_close(dispatcher, false);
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
