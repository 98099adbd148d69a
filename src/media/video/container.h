/* The packets of a video file, a pipe or one connection to a URL: opening it, waiting for it, and telling a
 * live stream from a file. Waiting ends when this thread's work is cancelled. */
#pragma once

#include "base/list.h"
#include "base/os/pipe.h"
#include "media/ffmpeg/ffmpeg.h"
#include "media/video/video.h"

#ifdef HAVE_FFMPEG
/* What the start of an HTTP reply has shown. */
typedef enum HttpContent {
    CONTENT_NONE,
    CONTENT_UNSIZED,
    CONTENT_FILE,
    CONTENT_STILL,
    CONTENT_PLAYLIST /* that has no end, or that lists other playlists */
} HttpContent;

typedef LIST(uint8_t) StillBytes;

/* It must stay where it is while it is open. */
typedef struct VideoContainer {
    VideoRequest request;
    AVFormatContext *format;
    bool live, is_file; /* of a URL, neither is true until it has been opened */
    StillBytes still;   /* the whole reply, if that is an image file; there are then no packets */

    double deadline_ms;
    bool timed_out;
    double segment_ms; /* 0 unless it is segmented */
    HttpContent content;
    __typeof__(((AVFormatContext *)0)->io_open) open_url; /* FFmpeg's own */
    PipeReader pipe;
    AVIOContext *pipe_io;
} VideoContainer;

/* Whether a file is read as video if ffmpeg_probe calls its format so. */
bool container_takes_format(const char *names);

/* Takes a zeroed container. Close it whether or not this succeeds. */
Status container_open(const VideoRequest *request, VideoContainer *container);
void container_close(VideoContainer *container);

/* Finds the video among the streams. Of a live source, the others are then no longer fetched. */
Status container_choose_stream(VideoContainer *container, AVStream **stream, const AVCodec **codec);

static inline bool container_has_times(const VideoContainer *container) {
    return !(container->format->iformat->flags & AVFMT_NOTIMESTAMPS);
}

/* Gives a URL its time for another frame. */
void container_renew_deadline(VideoContainer *container);

/* As av_read_frame. A packet of `video` that an earlier connection gave is marked to be decoded but not
 * shown. */
int container_read(VideoContainer *container, const AVStream *video, AVPacket *packet);

/* Fails unless the `code` that ended the packets is their proper end. */
Status container_check_end(VideoContainer *container, int code);
#endif
