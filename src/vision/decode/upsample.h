/* Bilinear upsampling of a feature map, such as mask prototypes, to the pixels of the frame. */
#pragma once

#include "vision/placement.h"

enum {
    UPSAMPLE_TAPS = 4
};

/* One pixel of the frame along one axis. No cell comes before the first or after the last. */
typedef struct UpsampleTaps {
    int64_t cells[UPSAMPLE_TAPS];
    float weights[UPSAMPLE_TAPS];
} UpsampleTaps;

/* Ultralytics enlarges a grid bilinearly to the input's size divided by `reduction`, cuts the padding off,
 * and resizes that to the frame. These are the two steps in one, for each pixel of the frame. The reduction
 * divides the span's sizes and offset. NULL if memory runs out; free the taps with memory_free. */
UpsampleTaps *upsample_taps_create(const AxisPlacement *span, int64_t cells, int64_t reduction);

/* `values` holds the cells of the axis, `step` apart. */
static inline float upsample_read(const UpsampleTaps *taps, const float *values, int64_t step) {
    float sum = 0;
    for (int k = 0; k < UPSAMPLE_TAPS; k++)
        sum += taps->weights[k] * values[taps->cells[k] * step];
    return sum;
}
