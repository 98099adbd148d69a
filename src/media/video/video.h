/* One video file, or one connection to a stream, decoded by FFmpeg. The caller names it in a failure.
 * Any waiting ends when this thread's work is cancelled. */
#pragma once

#include "media/video/picture.h"
#include "media/video/stream_history.h"

/* Fails, saying what to install, unless this build and this machine have FFmpeg. */
Status video_check_support(void);

typedef struct VideoRequest {
    const char *source;
    StreamHistory *history; /* NULL unless it is a URL. A file opens nothing else, and a URL opens no file */
    ingot_color color;      /* of YUV that does not say */
    double timeout_s;       /* for a URL to open, and for each of its frames */
    int bit_depth;          /* as for image_read, if a URL gives an image file, which is then its one frame */
} VideoRequest;

typedef struct Video Video;

Status video_open(const VideoRequest *request, Video **opened);

/* Fills all of the picture but its source and number; after the last, its frame has no pixels.
 * Damaged frames are mended or left out. A file then fails at its end, as does one that is cut short. */
Status video_read(Video *video, Picture *picture);

/* NULL is ignored. */
void video_close(Video *video);
RELEASES(Video, video_close)
