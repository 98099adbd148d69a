/* Checking the frames that callers hand in. */
#pragma once

#include "graph/tensor.h"
#include "vision/pixel_format.h"

enum {
    FRAME_MAX_PIXELS = 200 * 1000 * 1000
};

/* Checks a frame and copies it with nothing left implicit: every plane of its format, their pitches, and the
 * colour, which is `default_color` unless the frame says. A failure is INGOT_BAD_INPUT. */
Status frame_resolve(const ingot_frame *frame, ingot_color default_color, ingot_frame *resolved);

/* Just the check of the size. */
Status frame_check_size(int32_t height, int32_t width);

/* ---- Frames as uint8 tensors: [H, W, C], or [H, W] in grey, or [H * 3 / 2, W] with planes of chroma ---- */

/* Sizes may be UNKNOWN. If `batched`, the shape starts with `batch`. */
Shape frame_shape(ingot_pixel_format format, bool batched, int64_t batch, int64_t height, int64_t width);

/* A tensor has no room for half a pair of pixels. A failure is INGOT_BAD_OPTION. */
Status frame_check_tensor_size(ingot_pixel_format format, int64_t height, int64_t width);

/* The format and size of the frames in a tensor of a known shape, with or without a batch axis, and how many
 * there are. A failure is INGOT_BAD_INPUT. */
Status frames_of_shape(ingot_pixel_format format, const Shape *shape, ingot_frame *frame, int64_t *count);
