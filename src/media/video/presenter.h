/* What a player does between its decoder and the screen: deinterlacing, colour, tone mapping, the shape of
 * the pixels, and turning upright. An ordinary frame needs none of it, and is not copied. */
#pragma once

#include "media/ffmpeg/filters.h"
#include "media/video/picture.h"

#ifdef HAVE_FFMPEG
/* For the frames of one video. Set the first two members, and zero the rest. */
typedef struct Presenter {
    ingot_color color; /* of YUV that does not say; if zero, it goes by the frame's size */
    int orientation;   /* as in EXIF */

    FilterChain deinterlacer, tone_mapper;
    int64_t deinterlacer_time;
    struct SwsContext *scaler;
} Presenter;

/* Sets the picture's frame from its `decoded`: those planes if a recipe can read them, and otherwise a copy
 * in RGB. */
Status present(Presenter *presenter, Picture *picture);

void presenter_free(Presenter *presenter);
#endif
