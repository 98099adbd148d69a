/* Reading a model's coarse grid, such as mask prototypes, at the pixels of the frame. */
#pragma once

#include "vision/placement.h"

enum {
    SAMPLE_TAPS = 4
};

/* One pixel of the frame along one axis. No cell comes before the first or after the last. */
typedef struct Sample {
    int64_t cells[SAMPLE_TAPS];
    float weights[SAMPLE_TAPS];
} Sample;

/* Ultralytics enlarges a grid bilinearly to the input's size divided by `reduction`, cuts the padding off,
 * and resizes that to the frame. These are the two steps in one, for each pixel of the frame. The reduction
 * divides the span's sizes and offset. NULL if memory runs out; free the samples with memory_free. */
Sample *samples_create(const AxisPlacement *span, int64_t cells, int64_t reduction);

/* `values` holds the cells of the axis, `step` apart. */
static inline float sample_read(const Sample *sample, const float *values, int64_t step) {
    float sum = 0;
    for (int k = 0; k < SAMPLE_TAPS; k++)
        sum += sample->weights[k] * values[sample->cells[k] * step];
    return sum;
}
