/* Where a frame lands in a model's input. Preprocessing follows it forwards, and decoding backwards. */
#pragma once

#include "vision/recipe.h"

/* Along one axis, `frame` pixels are resized to `resized`, which start at `offset` of the `input`.
 * A letterbox has an offset of 0 or more, and a crop of 0 or less. */
typedef struct AxisPlacement {
    int64_t frame, resized, offset, input;
} AxisPlacement;

typedef struct Placement {
    AxisPlacement y, x;
} Placement;

/* The heights and widths that an input takes. */
typedef struct SizeRange {
    FrameSize least, most;
} SizeRange;

SizeRange size_range_of(ImageAxes axes, const Shape *min, const Shape *max);

/* The size of input that a fit makes for a frame. Proportions give way only where the range leaves no choice.
 */
FrameSize fit_frame(const Recipe *recipe, FrameSize frame, SizeRange range);

/* Ties go to even, as in Python. */
int64_t rounded(double x, Rounding rounding);

/* The length that a crop of this one is cut from. */
int64_t size_before_crop(int64_t size, float crop_ratio);

/* All sizes are at least 1 and fit in 32 bits. A fit fills the input, whose size comes from fit_frame. */
Placement place_frame(const Recipe *recipe, int64_t frame_height, int64_t frame_width, int64_t input_height,
                      int64_t input_width);

/* The same picture in a smaller input: whole multiples of the recipe's stride leave the padding. */
Placement placement_trim(const Recipe *recipe, Placement placement);

/* Input pixels for each pixel of the frame. */
static inline double span_gain(const AxisPlacement *span) {
    return (double)span->resized / (double)span->frame;
}

static inline float span_to_frame(const AxisPlacement *span, float input_coordinate) {
    return (input_coordinate - (float)span->offset) / (float)span_gain(span);
}
