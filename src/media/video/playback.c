#include "media/video/playback.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/usage.h"
#include "base/report.h"

enum {
    FIRST_PAUSE_MS = 250, /* before reconnecting; it doubles each time */
    LONGEST_PAUSE_MS = 8000,
    LONGEST_ENDLESS_PAUSE_MS = 2000, /* where tries cannot run out, there is no need to spread them */
    NETWORK_WAIT_MS = 250,           /* a frame that took longer had not arrived yet */
    HEAD_START_MS = 1000
};

typedef struct Playback {
    const PlaybackRequest *request;
    StreamHistory *history; /* which a file leaves as it is */
    int64_t frames;
    double started_ms, latest_ms; /* when the first frame came, and the latest one's timestamp */
    double due_ms;                /* of the latest frame */
    int64_t tries;                /* since the latest frame */
    bool warned;                  /* of the present outage */
    bool may_be_over;             /* a playlist has ended, by its end tag or by a fault: the next try tells */
} Playback;

PRINTF_LIKE(3) static void tell(const Playback *playback, ingot_log_level level, const char *format, ...) {
    const PlaybackRequest *request = playback->request;
    char news[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(news, sizeof news, format, arguments);
    va_end(arguments);
    request->take_news(request->context, level, news, playback->due_ms);
}

/* Where an HTTP server has not told, only the name can. Cameras mostly use other endings, or none. */
static bool names_a_file(const char *url) {
    static const char *const endings[] = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi",  ".mpg", ".mpeg",
                                          ".wmv", ".3gp", ".gif", ".y4m", ".jpg",  ".jpeg", ".png"};
    size_t end = strcspn(url, "?#");
    for (size_t i = 0; i < COUNT_OF(endings) && !strncmp(url, "http", strlen("http")); i++) {
        size_t length = strlen(endings[i]);
        if (end > length && !strncasecmp(url + end - length, endings[i], length)) return true;
    }
    return false;
}

/* ---- One connection ---- */

/* A camera's frame is due at once. A buffered stream brings seconds of frames together, and each is due only
 * when a player would show it, so an engine that keeps up with the frame rate gets them all. */
static double due_time(const Playback *playback, const Picture *picture, bool waited) {
    if (picture->kind != SOURCE_LIVE) return INFINITY;
    if (!playback->history->buffered) return clock_ms();
    double longest_step_ms = fmax(HEAD_START_MS, 2e3 / picture->rate); /* any longer is a jump in its times */
    double due_ms = playback->due_ms + fmin(picture->timestamp_ms - playback->latest_ms, longest_step_ms);
    return waited ? fmax(due_ms, clock_ms() + HEAD_START_MS) : due_ms;
}

/* The time of a connection's first frame. It follows on from the latest if the two connections overlap, and
 * otherwise from where the clock has got to. */
static double resume_time(Playback *playback, const Picture *first) {
    if (playback->frames == 0) {
        playback->started_ms = clock_ms();
        return 0;
    }
    double next_ms = playback->latest_ms + 1e3 / first->rate;
    return playback->history->repeats ? next_ms : fmax(next_ms, clock_ms() - playback->started_ms);
}

static Status end_live(Playback *playback) {
    playback->may_be_over = playback->history->segmented && playback->history->new_packets > 0;
    return FAIL(INGOT_IO_ERROR, "the stream ended");
}

static Status play_connection(Playback *playback) {
    const PlaybackRequest *request = playback->request;
    VideoRequest connection = request->video;
    connection.history = request->is_url ? playback->history : NULL;
    SCOPED_POINTER(video_close) Video *video = NULL;
    TRY(video_open(&connection, &video));
    double offset_ms = 0;
    for (bool is_first = true; !request->max_frames || playback->frames < request->max_frames;
         is_first = false) {
        TRY(check_cancelled());
        double asked_ms = clock_ms();
        Picture picture;
        TRY(video_read(video, &picture));
        if (!picture.frame.planes[0]) return picture.kind == SOURCE_LIVE ? end_live(playback) : INGOT_OK;
        if (is_first) offset_ms = resume_time(playback, &picture);
        if (playback->warned) tell(playback, INGOT_LOG_INFO, "%s: frames are coming", request->title);
        picture.timestamp_ms += offset_ms;
        picture.number = playback->frames++;
        playback->due_ms = due_time(playback, &picture, is_first || clock_ms() - asked_ms > NETWORK_WAIT_MS);
        playback->latest_ms = picture.timestamp_ms;
        playback->tries = 0;
        playback->warned = false;
        request->take_frame(request->context, &picture, playback->due_ms);
    }
    return INGOT_OK;
}

/* ---- Reconnecting ---- */

/* Once it has given frames, even a refusal may only mean that the camera is starting again. */
static bool should_try_again(const Playback *playback, Status status) {
    const PlaybackRequest *request = playback->request;
    const StreamHistory *history = playback->history;
    if (status_is_fatal(status) || playback->tries == request->reconnects) return false;
    if (history->live && playback->frames > 0) return true;
    if (!history->may_recover || status == INGOT_UNSUPPORTED) return false;
    return history->live || request->reconnects > 0 || !names_a_file(request->video.source);
}

static void warn_once(Playback *playback) {
    const PlaybackRequest *request = playback->request;
    if (playback->warned || playback->may_be_over) return;
    playback->warned = true;
    const char *reason = ingot_error_message(), *action = playback->frames ? "reconnecting" : "trying again";
    if (request->reconnects == RECONNECT_UNTIL_STOPPED)
        tell(playback, INGOT_LOG_WARNING, "%s: %s; %s until stopped", request->title, reason, action);
    else
        tell(playback, INGOT_LOG_WARNING, "%s: %s; %s, at most %d time%s", request->title, reason, action,
             request->reconnects, request->reconnects == 1 ? "" : "s");
}

static Status pause_before_trying(Playback *playback) {
    bool is_endless = playback->request->reconnects == RECONNECT_UNTIL_STOPPED;
    double pause_ms = FIRST_PAUSE_MS * exp2((double)playback->tries++);
    return sleep_until(clock_ms() + fmin(pause_ms, is_endless ? LONGEST_ENDLESS_PAUSE_MS : LONGEST_PAUSE_MS),
                       NULL);
}

Status video_play(const PlaybackRequest *request) {
    SCOPED_POINTER(memory_free) StreamHistory *history = memory_alloc_zeroed(1, sizeof *history);
    TRY_ALLOC(history);
    for (Playback playback = {request, history};;) {
        Status status = play_connection(&playback);
        if (status == INGOT_OK || history->finished) return INGOT_OK;
        if (!should_try_again(&playback, status)) return FAIL_IN(status, "%s", request->title);
        warn_once(&playback);
        playback.may_be_over = false;
        TRY(pause_before_trying(&playback));
    }
}
