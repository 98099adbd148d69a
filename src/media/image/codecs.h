/* The image formats. Each is a thin wrapper of a library, which a build may lack. */
#pragma once

#include <stdio.h>

#include "media/image/raster.h"

typedef struct ImageCodec {
    const char *name;
    const char *packages; /* that a build needs for it; without them, its functions are NULL */
    Status (*read)(const uint8_t *bytes, size_t size,
                   Raster *raster);                    /* the caller frees it, whatever happens */
    Status (*write)(FILE *stream, const Image *image); /* only JPEG and PNG have one */
    Status (*load)(void); /* if its library is loaded on demand; `read` needs that done */
} ImageCodec;

extern const ImageCodec jpeg_codec, png_codec, bmp_codec, pnm_codec, webp_codec, tiff_codec, gif_codec,
    avif_codec, heic_codec;
extern const ImageCodec ffmpeg_codec;          /* JPEG 2000, and the rarer formats */
extern const ImageCodec *const image_codecs[]; /* all of them, then NULL */

/* Fails, saying what to install, if this build lacks the codec or its library does not load. */
Status codec_check_support(const ImageCodec *codec);

/* What a file's first bytes say that it is. */
typedef struct ImageSignature {
    size_t offset, length;
    const char *bytes;
    const char *name;
    const ImageCodec *codec; /* NULL for what is only recognized, to be named in a message */
    bool is_sequence;
} ImageSignature;

/* NULL for the rarer formats, and for all that is not an image. */
const ImageSignature *find_signature(const uint8_t *bytes, size_t size);

/* Whether FFmpeg knows the start of a file for that of a still picture. */
bool ffmpeg_knows_still(const uint8_t *bytes, size_t size);

/* How many whole frames a GIF has, counting no further than `most`. */
int64_t gif_count_frames(FILE *stream, int64_t most);

/* The orientation in a block of EXIF data, with or without its "Exif" heading; 0 if there is none. */
int exif_orientation(const uint8_t *bytes, size_t size);

/* Fills a raster from one of FFmpeg's frames, in any pixel format. */
struct AVFrame;
Status raster_from_frame(const struct AVFrame *frame, Raster *raster);
