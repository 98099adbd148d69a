/* Image files. Failures name the file. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

/* 8-bit RGB, in rows without gaps. A zeroed Image is empty. */
typedef struct Image {
    int32_t height, width;
    uint8_t *pixels;
    int64_t frames_left_out; /* of the animation, or of the pages, that it is the first of */
} Image;

enum {
    IMAGE_SPARE_PIXELS = 64 /* after the last, since swscale reads ahead */
};

/* Fails past FRAME_MAX_PIXELS. */
Status image_check_size(int64_t height, int64_t width);

/* Leaves the pixels uninitialized. */
Status image_create(int64_t height, int64_t width, Image *image);
void image_free(Image *image);

/* A frame that borrows the pixels. */
ingot_frame image_frame(const Image *image);

/* Undoes an EXIF orientation, 2 to 8; anything else means upright. */
Status image_turn_upright(Image *image, int orientation);

/* Reads a file, whose content tells its format, as a viewer shows it: upright, in RGB and on white.
 * `bit_depth` is how many bits are in use in samples of more than 8, where the file does not tell; without
 * it, 0, such a file may be refused. On failure the image is empty. */
Status image_read(const char *path, int bit_depth, Image *image);

/* The same for a file in memory. The caller names it in a failure. */
Status image_decode(const uint8_t *bytes, size_t size, int bit_depth, Image *image);

/* Warns if the file had more frames or pages than this one. */
void image_report_left_out(const Image *image, const char *name);

/* Writes PNG if the path ends in .png, JPEG if in .jpg or .jpeg, in either case;
 * anything else is an error. */
Status image_write(const char *path, const Image *image);
bool image_can_write(const char *path);

/* The path has the extension of an image format, in either case. */
bool image_has_extension(const char *path);

typedef struct ImageFormats {
    char text[96];
} ImageFormats;

/* What this build reads, for messages: "JPEG, PNG, ...". */
ImageFormats image_formats(void);
