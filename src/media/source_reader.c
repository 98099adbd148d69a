/* Prefetching: one thread decodes the sources into a short queue, and the caller takes from it. Failures and
 * warnings go through the queue too, so that they reach the caller's thread, and in their turn. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report.h"
#include "media/source.h"
#include "media/video/video.h"

enum {
    QUEUE_LENGTH = 2,
    CANCEL_POLL_MS = 50,
    FIRST_PAUSE_MS = 250, /* before reconnecting; it doubles each time */
    LONGEST_PAUSE_MS = 8000
};

/* A picture with pixels, a failure, or else a warning. */
typedef struct QueuedPicture {
    Picture picture;
    Status status;
    char message[MESSAGE_CAPACITY];
} QueuedPicture;

struct SourceReader {
    const Texts *sources;
    SourceReaderOptions options;
    pthread_t thread;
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

static void drop_oldest_frame(SourceReader *reader, size_t source) {
    for (int i = 0; i < reader->count; i++) {
        if (!has_pixels(&reader->queue[i].picture) || reader->queue[i].picture.source != source) continue;
        picture_free(&reader->queue[i].picture);
        remove_item(reader, i);
        return;
    }
}

/* Takes over the item's picture. A live one makes room for itself, and the rest wait for it. */
static void push(SourceReader *reader, QueuedPicture *item) {
    pthread_mutex_lock(&reader->lock);
    if (reader->count == QUEUE_LENGTH && item->picture.kind == SOURCE_LIVE)
        drop_oldest_frame(reader, item->picture.source);
    while (reader->count == QUEUE_LENGTH && !reader->stop)
        pthread_cond_wait(&reader->changed, &reader->lock);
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
    push(reader, &item);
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

/* One video, over all its connections. */
typedef struct Playback {
    size_t source;
    bool live;
    int64_t frames;
    double started_ms, latest_ms; /* when the first frame came, and the latest one's timestamp */
} Playback;

static bool wants_more(const SourceReader *reader, const Playback *playback) {
    return !reader->stop && (!reader->options.max_frames || playback->frames < reader->options.max_frames);
}

static Status play(SourceReader *reader, const VideoRequest *request, Playback *playback) {
    SCOPED_POINTER(video_close) Video *video = NULL;
    TRY(video_open(request, &video));
    double offset_ms = 0;
    for (int64_t first = playback->frames; wants_more(reader, playback);) {
        QueuedPicture item = {0};
        Picture *picture = &item.picture;
        TRY(video_read(video, picture));
        if (!has_pixels(picture))
            return picture->kind == SOURCE_LIVE ? FAIL(INGOT_IO_ERROR, "the stream ended") : INGOT_OK;
        if (playback->frames == 0)
            playback->started_ms = clock_ms();
        else if (playback->frames == first) /* the times go on from where the clock has got to */
            offset_ms = fmax(clock_ms() - playback->started_ms, playback->latest_ms + 1e3 / picture->rate);
        playback->live = picture->kind == SOURCE_LIVE;
        playback->latest_ms = picture->timestamp_ms += offset_ms;
        picture->source = playback->source;
        picture->number = playback->frames++;
        push(reader, &item);
    }
    return INGOT_OK;
}

static void pause_before(SourceReader *reader, int attempt) {
    double deadline_ms = clock_ms() + fmin(ldexp(FIRST_PAUSE_MS, attempt - 1), LONGEST_PAUSE_MS);
    SCOPED_LOCK(&reader->lock);
    while (!reader->stop && clock_ms() < deadline_ms)
        condition_wait_until(&reader->changed, &reader->lock, deadline_ms);
}

/* Only a source that has given a frame is tried again, so that a mistyped URL fails at once. */
static Status read_video(SourceReader *reader, size_t source, const VideoRequest *request,
                         const char *title) {
    Playback playback = {source};
    for (int attempt = 0; !reader->stop;) {
        int64_t before = playback.frames;
        Status status = play(reader, request, &playback);
        if (status == INGOT_OK) break;
        if (playback.frames > before) attempt = 0;
        if (!playback.live || attempt == reader->options.reconnects) return FAIL_IN(status, "%s", title);
        QueuedPicture warning = {
            .picture = {.source = source, .kind = SOURCE_LIVE}}; /* it must not wait either */
        snprintf(warning.message, sizeof warning.message, "%s: %s; reconnecting (%d of %d)", title,
                 ingot_error_message(), ++attempt, reader->options.reconnects);
        push(reader, &warning);
        pause_before(reader, attempt);
    }
    return INGOT_OK;
}

static Status read_source(SourceReader *reader, size_t source) {
    SCOPED(region_free) Region region = {0};
    const char *path = reader->sources->items[source], *title = source_title(path, &region);
    TRY_ALLOC(title);
    const SourceReaderOptions *options = &reader->options;
    SourceKind kind = options->images_only ? SOURCE_IMAGE : source_kind(path);
    VideoRequest request = {path, kind == SOURCE_LIVE, options->color,
                            options->timeout_s > 0 ? options->timeout_s : READER_TIMEOUT_S, &reader->stop};
    if (kind != SOURCE_IMAGE) return read_video(reader, source, &request, title);
    QueuedPicture item = {.picture.source = source};
    TRY(image_read(path, &item.picture.image));
    item.picture.frame = image_frame(&item.picture.image);
    push(reader, &item);
    return INGOT_OK;
}

static void *read_sources(void *context) {
    SourceReader *reader = context;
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
    memory_free(reader);
}

Status reader_open(const Texts *sources, const SourceReaderOptions *options, SourceReader **reader) {
    SourceReader *made = memory_alloc_zeroed(1, sizeof *made);
    *reader = NULL;
    TRY_ALLOC(made);
    made->sources = sources;
    if (options) made->options = *options;
    condition_init(&made->changed);
    pthread_mutex_init(&made->lock, NULL);
    int error = thread_start(&made->thread, read_sources, made);
    if (error) {
        destroy(made);
        return FAIL(INGOT_IO_ERROR, "cannot start a thread to read the sources: %s", strerror(error));
    }
    *reader = made;
    return INGOT_OK;
}

Status reader_poll(SourceReader *reader, Picture *picture, bool *ended) {
    *picture = (Picture){0};
    for (QueuedPicture item; !has_pixels(picture) && take(reader, &item, ended);) {
        if (item.status != INGOT_OK) return FAIL(item.status, "%s", item.message);
        if (has_pixels(&item.picture))
            *picture = item.picture;
        else
            report_warning("%s", item.message);
    }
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
