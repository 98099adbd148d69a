/* An image, or a frame of a video, with where it came from. */
#pragma once

#include "media/image/image.h"

typedef enum SourceKind {
    SOURCE_IMAGE,
    SOURCE_VIDEO, /* it ends, and waits for its reader */
    SOURCE_LIVE   /* a camera or a stream, which does neither */
} SourceKind;

typedef struct Picture {
    ingot_frame frame; /* upright, and ready for ingot_predict */
    size_t source;     /* its place in the list of sources */
    SourceKind kind;

    /* Zero for an image. */
    int64_t number;      /* from 0; frames that were dropped leave gaps */
    int64_t count;       /* of the video's frames, as far as its header tells; or 0 */
    double timestamp_ms; /* since the first frame */
    double rate;         /* frames a second */

    /* One of these owns the pixels. */
    Image image;
    struct AVFrame *decoded;
} Picture;

/* A decoded frame in RGB, stretched to `width`. `*scaler` is as for ffmpeg_convert. The caller frees the
 * image, whatever happens. */
struct SwsContext;
Status frame_to_image(struct SwsContext **scaler, const struct AVFrame *decoded, int width, Image *image);

/* A copy in RGB, to draw on. */
Status picture_to_image(const Picture *picture, Image *image);

/* Leaves the picture without pixels. */
void picture_free(Picture *picture);
