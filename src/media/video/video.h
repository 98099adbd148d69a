/* One video file, or one connection to a stream, decoded by FFmpeg. The caller names it in a failure. */
#pragma once

#include <stdatomic.h>

#include "media/video/picture.h"

/* Fails, saying what to install, unless this build and this machine have FFmpeg. */
Status video_check_support(void);

typedef struct VideoRequest {
    const char *source;
    bool is_url;             /* a file opens nothing else, and a URL opens no file */
    ingot_color color;       /* of YUV that does not say */
    double timeout_s;        /* for a URL to open, and for each of its frames */
    const atomic_bool *stop; /* ends any waiting, with a failure */
} VideoRequest;

typedef struct Video Video;

Status video_open(const VideoRequest *request, Video **opened);

/* Fills all of the picture but its source and number; after the last, its frame has no pixels.
 * Damaged frames are mended or left out. A file then fails at its end, as does one that is cut short. */
Status video_read(Video *video, Picture *picture);

/* NULL is ignored. */
void video_close(Video *video);
RELEASES(Video, video_close)
