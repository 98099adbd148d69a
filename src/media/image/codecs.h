/* The readers and writers of each image format, for image.c. */
#pragma once

#include <stdio.h>

#include "media/image/image.h"

/* A picture as it is stored. A reader that fails may leave pixels for its caller to free. */
typedef struct StoredImage {
    Image image;
    int orientation; /* as in EXIF, 2 to 8; anything else means upright */
} StoredImage;

Status read_bmp(const uint8_t *bytes, size_t size, StoredImage *stored);
Status read_pnm(const uint8_t *bytes, size_t size, StoredImage *stored);

/* A build without the library refuses these, and says what to install. */
Status read_jpeg(const uint8_t *bytes, size_t size, StoredImage *stored);
Status read_png(const uint8_t *bytes, size_t size, StoredImage *stored);
Status read_webp(const uint8_t *bytes, size_t size, StoredImage *stored);
Status read_tiff(const uint8_t *bytes, size_t size, StoredImage *stored);
Status write_jpeg(FILE *stream, const Image *image);
Status write_png(FILE *stream, const Image *image);

/* The orientation in a block of EXIF data, with or without its "Exif" heading; 0 if there is none. */
int exif_orientation(const uint8_t *bytes, size_t size);
