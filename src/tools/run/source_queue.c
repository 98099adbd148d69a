/* The engine is given only as many pictures as it can run at once. The rest wait in their readers, where a
 * live source can still replace them with newer ones. */
#include "tools/run/source_queue.h"

#include <stdio.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report.h"

enum {
    CANCEL_POLL_MS = 50
};

/* A picture from its submission until it has been reported, or a source's failure waiting for its turn. */
typedef struct FrameRequest {
    struct FrameRequest *next;
    SourceScheduler *scheduler;
    Picture picture;
    QueueEventKind kind;
    atomic_bool is_done; /* the rest is set */
    Status status;
    ingot_result *result;
    char message[MESSAGE_CAPACITY];
} FrameRequest;

typedef struct SourceQueue {
    SourceReader *reader; /* NULL unless the queue is open */
    bool read_all;
    FrameRequest *oldest, *newest;
    int request_count;
} SourceQueue;

struct SourceScheduler {
    Engine *engine;
    const Texts *sources;
    SourceReaderOptions reading;
    const ingot_predict_options *decoding;
    int capacity; /* of the engine, and of each queue */

    SourceQueue *queues;
    size_t count, next_to_open;
    LIST(size_t) open;
    int open_files;
    size_t next_to_submit, next_to_report; /* places in `open`, which go round */
    FrameRequest *reported;

    atomic_int running;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool has_work;
};

/* ---- On other threads ---- */

static void wake(void *context) {
    SourceScheduler *scheduler = context;
    SCOPED_LOCK(&scheduler->lock);
    scheduler->has_work = true;
    pthread_cond_signal(&scheduler->woken);
}

static void on_result(void *context, Status status, ingot_result *result) {
    FrameRequest *request = context;
    SourceScheduler *scheduler = request->scheduler;
    request->status = status;
    request->result = result;
    if (status != INGOT_OK) snprintf(request->message, sizeof request->message, "%s", ingot_error_message());
    scheduler->running--;
    request->is_done = true; /* from here on it may be freed */
    wake(scheduler);
}

/* ---- Submitting ---- */

static bool is_url(const SourceScheduler *scheduler, size_t queue) {
    return source_kind(scheduler->sources[queue].items[0]) == SOURCE_LIVE;
}

static Status open_queue(SourceScheduler *scheduler, size_t queue) {
    TRY(reader_open(&scheduler->sources[queue], &scheduler->reading, &scheduler->queues[queue].reader));
    scheduler->open_files += !is_url(scheduler, queue);
    return LIST_PUSH(&scheduler->open, queue);
}

static Status open_more_files(SourceScheduler *scheduler) {
    for (; scheduler->next_to_open < scheduler->count && scheduler->open_files < FILE_QUEUES_AT_ONCE;
         scheduler->next_to_open++)
        if (!is_url(scheduler, scheduler->next_to_open)) TRY(open_queue(scheduler, scheduler->next_to_open));
    return INGOT_OK;
}

static void request_free(FrameRequest *request) {
    if (!request) return;
    picture_free(&request->picture);
    ingot_result_free(request->result);
    memory_free(request);
}

/* Submits the queue's next picture, if its reader has one. */
static Status submit_next(SourceScheduler *scheduler, SourceQueue *queue, bool *submitted) {
    *submitted = false;
    if (queue->read_all || queue->request_count == scheduler->capacity) return INGOT_OK;
    Picture picture;
    Status status = reader_poll(queue->reader, &picture, &queue->read_all);
    if (status == INGOT_OK && !picture.frame.planes[0]) return INGOT_OK;
    FrameRequest *request = memory_alloc_zeroed(1, sizeof *request);
    if (!request) picture_free(&picture);
    TRY_ALLOC(request);
    *request = (FrameRequest){NULL, scheduler, picture, status == INGOT_OK ? QUEUE_RESULT : QUEUE_UNREADABLE};
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = request;
    queue->newest = request;
    queue->request_count++;
    scheduler->running++;
    ingot_request call = {sizeof call, NULL, &request->picture.frame, 1, scheduler->decoding};
    if (status == INGOT_OK) status = ingot_submit(scheduler->engine, &call, on_result, request);
    if (status != INGOT_OK) on_result(request, status, NULL);
    *submitted = true;
    return INGOT_OK;
}

/* Queues take turns, so that a fast file cannot crowd out a camera. */
static Status submit_all(SourceScheduler *scheduler) {
    for (size_t passed = 0; passed < scheduler->open.count && scheduler->running < scheduler->capacity;) {
        size_t place = scheduler->next_to_submit++ % scheduler->open.count;
        bool submitted;
        TRY(submit_next(scheduler, &scheduler->queues[scheduler->open.items[place]], &submitted));
        passed = submitted ? 0 : passed + 1;
    }
    return INGOT_OK;
}

/* ---- Reporting ---- */

static void end_queue(SourceScheduler *scheduler, size_t place) {
    size_t queue = scheduler->open.items[place];
    reader_close(TAKE(scheduler->queues[queue].reader));
    scheduler->open_files -= !is_url(scheduler, queue);
    scheduler->open.items[place] = scheduler->open.items[--scheduler->open.count];
}

static bool take_event(SourceScheduler *scheduler, size_t place, QueueEvent *event) {
    *event = (QueueEvent){QUEUE_ENDED, scheduler->open.items[place]};
    SourceQueue *queue = &scheduler->queues[event->queue];
    FrameRequest *request = queue->oldest;
    if (!request && queue->read_all) end_queue(scheduler, place);
    if (!request) return queue->read_all;
    if (!request->is_done) return false;
    queue->oldest = request->next;
    queue->request_count--;
    scheduler->reported = request;
    *event = (QueueEvent){request->kind, event->queue, &request->picture, request->result, request->status};
    return true;
}

static bool find_event(SourceScheduler *scheduler, QueueEvent *event) {
    for (size_t i = 0; i < scheduler->open.count; i++)
        if (take_event(scheduler, scheduler->next_to_report++ % scheduler->open.count, event)) return true;
    *event = (QueueEvent){ALL_QUEUES_ENDED};
    return scheduler->open.count == 0;
}

static void wait_for_work(SourceScheduler *scheduler) {
    SCOPED_LOCK(&scheduler->lock);
    if (!scheduler->has_work)
        condition_wait_until(&scheduler->woken, &scheduler->lock, clock_ms() + CANCEL_POLL_MS);
    scheduler->has_work = false;
}

Status scheduler_next(SourceScheduler *scheduler, QueueEvent *event) {
    request_free(TAKE(scheduler->reported));
    for (;; wait_for_work(scheduler)) {
        TRY(check_cancelled());
        TRY(open_more_files(scheduler));
        TRY(submit_all(scheduler));
        if (find_event(scheduler, event)) break;
    }
    TRY(submit_all(scheduler)); /* the engine works on while the caller reports */
    if (event->status != INGOT_OK) set_message("%s", scheduler->reported->message);
    return INGOT_OK;
}

/* ---- Opening and closing ---- */

Status scheduler_open(Engine *engine, const Texts *sources, size_t count, const SourceReaderOptions *reading,
                      const ingot_predict_options *decoding, SourceScheduler **scheduler) {
    SCOPED_POINTER(scheduler_close) SourceScheduler *made = memory_alloc(1, sizeof *made);
    TRY_ALLOC(made);
    *made = (SourceScheduler){engine, sources, *reading, decoding, engine_capacity(engine)};
    made->reading.notify = wake;
    made->reading.context = made;
    pthread_mutex_init(&made->lock, NULL);
    condition_init(&made->woken);
    TRY_ALLOC(made->queues = memory_alloc_zeroed(count, sizeof(SourceQueue)));
    made->count = count;
    for (size_t i = 0; i < count; i++)
        if (is_url(made, i)) TRY(open_queue(made, i));
    *scheduler = TAKE(made);
    return INGOT_OK;
}

void scheduler_close(SourceScheduler *scheduler) {
    char message[MESSAGE_CAPACITY]; /* cancelling sets one */
    snprintf(message, sizeof message, "%s", ingot_error_message());
    ingot_engine_close(scheduler->engine, INGOT_CLOSE_CANCEL);
    set_message("%s", message);
    for (size_t i = 0; i < scheduler->count; i++) {
        reader_close(scheduler->queues[i].reader);
        for (FrameRequest *request = scheduler->queues[i].oldest, *next; request; request = next) {
            next = request->next;
            request_free(request);
        }
    }
    request_free(scheduler->reported);
    pthread_cond_destroy(&scheduler->woken);
    pthread_mutex_destroy(&scheduler->lock);
    LIST_FREE(&scheduler->open);
    memory_free(scheduler->queues);
    memory_free(scheduler);
}
