/* Which pixels of a frame, with what weights, make each pixel of the input along one axis. */
#pragma once

#include "vision/placement.h"

/* Weights are fixed point with the precision of the library that is matched, so that the bits agree. */
enum {
    LINEAR_BITS = 11, /* OpenCV */
    FILTER_BITS = 22  /* Pillow */
};

/* Covers the part of the resized picture that lies inside the input. */
typedef struct Taps {
    int64_t start, count; /* that part, in the input's pixels */
    int64_t width;        /* the most taps that a pixel has */
    int32_t *first;       /* [count] in the frame, never decreasing; a linear tap may be one past an edge */
    int32_t *used;        /* [count] how many taps, from 1 to `width` */
    int32_t *weights;     /* [count][width] */
} Taps;

static inline bool is_filter(Interpolation interpolation) {
    return interpolation == INTERPOLATION_ANTIALIAS || interpolation == INTERPOLATION_BICUBIC;
}

static inline bool is_nearest(Interpolation interpolation) {
    return interpolation == INTERPOLATION_NEAREST || interpolation == INTERPOLATION_NEAREST_EXACT;
}

/* The sizes, without the arrays. */
Taps taps_measure(const AxisPlacement *span, Interpolation interpolation);

/* Fills the arrays, which the caller has pointed at enough room. */
void taps_fill(Taps *taps, const AxisPlacement *span, Interpolation interpolation, bool horizontal);

/* Every pixel is a copy of its first tap. */
bool taps_only_gather(const Taps *taps);
