/* The image formats. Each is a thin wrapper of a library, which a build may lack. */
#pragma once

#include <stdio.h>

#include "media/image/image.h"

/* A picture as it is stored. A reader that fails may leave pixels for its caller to free. */
typedef struct StoredImage {
    Image image;
    int orientation; /* as in EXIF, 2 to 8; anything else means upright */
} StoredImage;

typedef struct ImageCodec {
    const char *name;
    const char *packages; /* that a build needs for it; without them, both functions are NULL */
    Status (*read)(const uint8_t *bytes, size_t size, StoredImage *stored);
    Status (*write)(FILE *stream, const Image *image); /* only JPEG and PNG have one */
} ImageCodec;

extern const ImageCodec jpeg_codec, png_codec, bmp_codec, pnm_codec, webp_codec, tiff_codec;
extern const ImageCodec *const image_codecs[]; /* all of them, then NULL */

/* Fails, saying what to install, if this build lacks the codec. */
Status codec_check_support(const ImageCodec *codec);

/* The orientation in a block of EXIF data, with or without its "Exif" heading; 0 if there is none. */
int exif_orientation(const uint8_t *bytes, size_t size);
