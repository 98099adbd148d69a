/* A picture as its file stores it, and the one way from there to what a viewer shows. */
#pragma once

#include "base/memory.h"
#include "graph/tensor.h"
#include "media/image/image.h"

/* Each is its number of samples. */
typedef enum RasterColors {
    RASTER_GREY = 1,
    RASTER_RGB = 3,
    RASTER_CMYK = 4
} RasterColors;

typedef enum RasterAlpha {
    ALPHA_NONE,
    ALPHA_STRAIGHT,
    ALPHA_PREMULTIPLIED
} RasterAlpha;

/* The samples that stand for black and for white. Zeros: not known. */
typedef struct Levels {
    double black, white;
} Levels;

/* A zeroed Raster is empty. */
typedef struct Raster {
    int32_t height, width;
    RasterColors colors;
    RasterAlpha alpha; /* it follows the colours of each pixel */
    Type type;
    void *samples; /* in rows without gaps */

    Levels levels;  /* that the format fixes */
    Levels claimed; /* that a tag gives; writers disagree on whether samples are stretched to fill the type */
    bool inverted;  /* zero is white, or all of the ink */
    Blob *profile;  /* ICC, or NULL */
    int orientation;         /* as in EXIF, 2 to 8; anything else means upright */
    int64_t frames_left_out; /* this is the first of an animation, or the first page */
} Raster;

static inline int raster_channels(const Raster *raster) {
    return (int)raster->colors + (raster->alpha != ALPHA_NONE);
}

static inline size_t raster_row_bytes(const Raster *raster) {
    return (size_t)raster->width * (size_t)raster_channels(raster) * ingot_type_size(raster->type);
}

static inline uint8_t *raster_row(const Raster *raster, int64_t y) {
    return (uint8_t *)raster->samples + (size_t)y * raster_row_bytes(raster);
}

/* Makes room for samples of the colours, alpha and type that have been set. Fails past FRAME_MAX_PIXELS. */
Status raster_allocate(Raster *raster, int64_t height, int64_t width);

/* Fills the samples from rows that start `pitch` bytes apart. */
void raster_copy_rows(Raster *raster, const uint8_t *rows, ptrdiff_t pitch);

Status raster_set_profile(Raster *raster, const void *bytes, size_t size);
void raster_free(Raster *raster);

/* The upright RGB picture, on white. `bit_depth` is as for image_read. It uses the raster up. */
Status raster_to_image(Raster *raster, int bit_depth, Image *image);

/* ---- Its steps ---- */

/* Replaces the samples with 8-bit ones that use the whole range. (levels.c) */
Status raster_reduce_to_8_bits(Raster *raster, int bit_depth);

/* Converts 8-bit samples to sRGB if their profile calls for it. `*applied` says whether. (profile.c) */
Status raster_apply_profile(const Raster *raster, Image *image, bool *applied);
