/* Image files. Failures name the file. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

/* 8-bit RGB, in rows without gaps. A zeroed Image is empty. */
typedef struct Image {
    int32_t height, width;
    uint8_t *pixels;
} Image;

/* Leaves the pixels uninitialized. Fails past FRAME_MAX_PIXELS. */
Status image_create(int64_t height, int64_t width, Image *image);
void image_free(Image *image);

/* A frame that borrows the pixels. */
ingot_frame image_frame(const Image *image);

/* Undoes an EXIF orientation, 2 to 8; anything else means upright. */
Status image_turn_upright(Image *image, int orientation);

/* Reads any format in image_formats(), known by its content, as the upright RGB picture; alpha is dropped.
 * On failure the image is empty. */
Status image_read(const char *path, Image *image);

/* The same for a file in memory. The caller names it in a failure. */
Status image_decode(const uint8_t *bytes, size_t size, Image *image);

/* Writes PNG if the path ends in .png, JPEG if in .jpg or .jpeg, in either case;
 * anything else is an error. */
Status image_write(const char *path, const Image *image);
bool image_can_write(const char *path);

/* For picking the images in a folder: the path has the extension of an image format, in either case. */
bool image_has_extension(const char *path);

/* The file starts like something that image_read reads or can name, other than a video. */
bool image_has_signature(const char *path);

typedef struct ImageFormats {
    char text[64];
} ImageFormats;

/* What this build reads, for messages: "JPEG, PNG, ...". */
ImageFormats image_formats(void);
