/* The memory layout of each pixel format: its planes, chroma subsampling and components. */
#pragma once

#include <stdbool.h>

#include "ingot.h"

/* Sample `i` of a row is at byte `offset + i * step` of that row in its plane. */
typedef struct PixelComponent {
    int plane, offset, step;
} PixelComponent;

typedef struct PixelFormat {
    bool is_yuv;
    int plane_count;
    int pixel_bytes;              /* in the first plane */
    int x_shift, y_shift;         /* log2 of the subsampling of U and V: 1 and 1 in 4:2:0, 1 and 0 in 4:2:2 */
    PixelComponent components[3]; /* red, green and blue, or Y, U and V; grey gives its one sample as all */
} PixelFormat;

/* In the header, so that a kernel that is specialized for a format sees constants. */
static const PixelFormat pixel_formats[] = {
    [INGOT_PIXELS_RGB] = {false, 1, 3, 0, 0, {{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}},
    [INGOT_PIXELS_BGR] = {false, 1, 3, 0, 0, {{0, 2, 3}, {0, 1, 3}, {0, 0, 3}}},
    [INGOT_PIXELS_RGBA] = {false, 1, 4, 0, 0, {{0, 0, 4}, {0, 1, 4}, {0, 2, 4}}},
    [INGOT_PIXELS_GRAY] = {false, 1, 1, 0, 0, {{0, 0, 1}, {0, 0, 1}, {0, 0, 1}}},
    [INGOT_PIXELS_NV12] = {true, 2, 1, 1, 1, {{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}},
    [INGOT_PIXELS_NV21] = {true, 2, 1, 1, 1, {{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}},
    [INGOT_PIXELS_I420] = {true, 3, 1, 1, 1, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}},
    [INGOT_PIXELS_YUYV] = {true, 1, 2, 1, 0, {{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}},
    [INGOT_PIXELS_YUV444] = {true, 1, 3, 0, 0, {{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}},
};

/* The size of one plane of a frame. Subsampled sizes round up, and a row's bytes leave out its padding. */
size_t plane_rows(ingot_pixel_format format, int plane, int32_t height);
size_t plane_row_bytes(ingot_pixel_format format, int plane, int32_t width);

/* The row of a plane that serves row `y` of a frame whose planes and pitches are all set. */
static inline const uint8_t *frame_row(const ingot_frame *frame, int plane, int64_t y) {
    int shift = plane == 0 ? 0 : pixel_formats[frame->format].y_shift;
    return frame->planes[plane] + (size_t)(y >> shift) * frame->pitches[plane];
}
