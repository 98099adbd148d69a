/* Prefetching: one thread decodes the sources into a short queue, and the caller takes from it. Failures and
 * warnings go through the queue too, so that they reach the caller's thread, and in their turn. */
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report.h"
#include "media/source.h"
#include "media/url_vault.h"

enum {
    QUEUE_LENGTH = 2,
    CANCEL_POLL_MS = 50
};

/* A picture with pixels, a failure, or else something for the log. */
typedef struct QueuedPicture {
    Picture picture;
    Status status;
    ingot_log_level level;
    char message[MESSAGE_CAPACITY];
} QueuedPicture;

struct SourceReader {
    const Texts *sources;
    const char **addresses; /* of each: its path, or its URL in full */
    SourceReaderOptions options;
    pthread_t thread;
    size_t source; /* that the thread has got to */
    Picture taken; /* the caller's */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    QueuedPicture queue[QUEUE_LENGTH]; /* the oldest first */
    int count;
    bool finished;
    atomic_bool stop; /* also read without the lock */
};

static bool has_pixels(const Picture *picture) {
    return picture->frame.planes[0] != NULL;
}

/* ---- The queue ---- */

/* Ends a change that the caller should hear of, giving up the lock. */
static void announce(SourceReader *reader) {
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    if (reader->options.notify) reader->options.notify(reader->options.context);
}

static void remove_item(SourceReader *reader, int index) {
    reader->count--;
    memmove(&reader->queue[index], &reader->queue[index + 1],
            (size_t)(reader->count - index) * sizeof(QueuedPicture));
}

static bool drop_oldest_frame(SourceReader *reader, size_t source) {
    for (int i = 0; i < reader->count; i++) {
        if (!has_pixels(&reader->queue[i].picture) || reader->queue[i].picture.source != source) continue;
        picture_free(&reader->queue[i].picture);
        remove_item(reader, i);
        return true;
    }
    return false;
}

/* Takes over the item's picture, and waits for room. Once it is due, it makes its own. */
static void push(SourceReader *reader, QueuedPicture *item, double due_ms) {
    pthread_mutex_lock(&reader->lock);
    while (reader->count == QUEUE_LENGTH && !reader->stop) {
        bool is_due = clock_ms() >= due_ms;
        if (is_due && drop_oldest_frame(reader, item->picture.source)) break;
        if (is_due || isinf(due_ms))
            pthread_cond_wait(&reader->changed, &reader->lock);
        else
            condition_wait_until(&reader->changed, &reader->lock, due_ms);
    }
    if (reader->stop)
        picture_free(&item->picture);
    else
        reader->queue[reader->count++] = *item;
    announce(reader);
}

/* Passes this thread's message on to the caller. */
static void push_failure(SourceReader *reader, Status status) {
    QueuedPicture item = {.status = status};
    snprintf(item.message, sizeof item.message, "%s", ingot_error_message());
    push(reader, &item, INFINITY);
}

/* Moves out the oldest item, if there is one. */
static bool take(SourceReader *reader, QueuedPicture *item, bool *ended) {
    SCOPED_LOCK(&reader->lock);
    bool found = reader->count > 0;
    *ended = !found && reader->finished;
    if (found) {
        *item = reader->queue[0];
        remove_item(reader, 0);
        pthread_cond_broadcast(&reader->changed);
    }
    return found;
}

/* ---- The decoding thread ---- */

static void push_frame(void *context, const Picture *picture, double due_ms) {
    SourceReader *reader = context;
    QueuedPicture item = {*picture};
    item.picture.source = reader->source;
    push(reader, &item, due_ms);
}

static void push_news(void *context, ingot_log_level level, const char *message, double due_ms) {
    SourceReader *reader = context;
    QueuedPicture item = {.picture.source = reader->source, .level = level};
    snprintf(item.message, sizeof item.message, "%s", message);
    push(reader, &item, due_ms);
}

static Status read_video(SourceReader *reader, SourceKind kind) {
    const SourceReaderOptions *options = &reader->options;
    double timeout_s = options->timeout_s > 0 ? options->timeout_s : READER_TIMEOUT_S;
    VideoRequest video = {reader->addresses[reader->source], NULL, options->color, timeout_s,
                          options->bit_depth};
    return video_play(&(PlaybackRequest){.video = video,
                                         .title = reader->sources->items[reader->source],
                                         .is_url = kind == SOURCE_LIVE,
                                         .max_frames = options->max_frames,
                                         .reconnects = options->reconnects,
                                         .take_frame = push_frame,
                                         .take_news = push_news,
                                         .context = reader});
}

static Status read_source(SourceReader *reader, size_t source) {
    const char *path = reader->sources->items[source];
    SourceKind kind = reader->options.images_only ? SOURCE_IMAGE : source_kind(path);
    reader->source = source;
    if (kind != SOURCE_IMAGE) return read_video(reader, kind);
    QueuedPicture item = {.picture.source = source};
    TRY(image_read(path, reader->options.bit_depth, &item.picture.image));
    item.picture.frame = image_frame(&item.picture.image);
    push(reader, &item, INFINITY);
    return INGOT_OK;
}

static void *read_sources(void *context) {
    SourceReader *reader = context;
    cancel_follow_flag(&reader->stop);
    for (size_t i = 0; i < reader->sources->count && !reader->stop; i++) {
        Status status = read_source(reader, i);
        if (status != INGOT_OK) push_failure(reader, status);
    }
    pthread_mutex_lock(&reader->lock);
    reader->finished = true;
    announce(reader);
    return NULL;
}

/* ---- The caller's side ---- */

static void destroy(SourceReader *reader) {
    for (int i = 0; i < reader->count; i++)
        picture_free(&reader->queue[i].picture);
    picture_free(&reader->taken);
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->lock);
    memory_free(reader->addresses);
    memory_free(reader);
}

static Status start(SourceReader *reader) {
    TRY_ALLOC(reader->addresses = memory_alloc(reader->sources->count + 1, sizeof *reader->addresses));
    for (size_t i = 0; i < reader->sources->count; i++)
        reader->addresses[i] = url_reveal(reader->sources->items[i]);
    int error = thread_start(&reader->thread, read_sources, reader);
    if (error) return FAIL(INGOT_IO_ERROR, "cannot start a thread to read the sources: %s", strerror(error));
    return INGOT_OK;
}

Status reader_open(const Texts *sources, const SourceReaderOptions *options, SourceReader **reader) {
    SourceReader *made = memory_alloc_zeroed(1, sizeof *made);
    *reader = NULL;
    TRY_ALLOC(made);
    made->sources = sources;
    if (options) made->options = *options;
    condition_init(&made->changed);
    pthread_mutex_init(&made->lock, NULL);
    Status status = start(made);
    if (status == INGOT_OK)
        *reader = made;
    else
        destroy(made);
    return status;
}

Status reader_poll(SourceReader *reader, Picture *picture, bool *ended) {
    *picture = (Picture){0};
    for (QueuedPicture item; !has_pixels(picture) && take(reader, &item, ended);) {
        if (item.status != INGOT_OK) return FAIL(item.status, "%s", item.message);
        if (has_pixels(&item.picture))
            *picture = item.picture;
        else
            (item.level == INGOT_LOG_WARNING ? report_warning : report_info)("%s", item.message);
    }
    if (has_pixels(picture)) image_report_left_out(&picture->image, reader->sources->items[picture->source]);
    return INGOT_OK;
}

Status reader_next(SourceReader *reader, const Picture **picture) {
    picture_free(&reader->taken);
    *picture = NULL;
    for (bool ended = false; !ended && !*picture;) {
        TRY(check_cancelled());
        pthread_mutex_lock(&reader->lock);
        if (!reader->count && !reader->finished)
            condition_wait_until(&reader->changed, &reader->lock, clock_ms() + CANCEL_POLL_MS);
        pthread_mutex_unlock(&reader->lock);
        TRY(reader_poll(reader, &reader->taken, &ended));
        if (has_pixels(&reader->taken)) *picture = &reader->taken;
    }
    return INGOT_OK;
}

void reader_close(SourceReader *reader) {
    if (!reader) return;
    pthread_mutex_lock(&reader->lock);
    reader->stop = true;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    pthread_join(reader->thread, NULL);
    destroy(reader);
}
