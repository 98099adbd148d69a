/* One video from its first frame to its last, over as many connections as that takes. */
#pragma once

#include "media/video/video.h"

enum {
    RECONNECT_UNTIL_STOPPED = -1
};

typedef struct PlaybackRequest {
    VideoRequest video; /* without its history */
    const char *title;  /* for messages */
    bool is_url;
    int64_t max_frames; /* 0 for all */
    int reconnects;     /* how many times in a row a live source is tried again */

    /* `take_frame` takes over the picture. `due_ms` is the time, by clock_ms, from which waiting any longer
     * would fall behind a live source; for a file it is infinite. */
    void (*take_frame)(void *context, const Picture *picture, double due_ms);
    void (*take_news)(void *context, ingot_log_level level, const char *message, double due_ms);
    void *context;
} PlaybackRequest;

/* Goes on until the video ends or fails for good, or this thread's work is cancelled. */
Status video_play(const PlaybackRequest *request);
