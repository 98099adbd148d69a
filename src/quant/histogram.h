/* The distribution of one tensor's values over the calibration samples. */
#pragma once

#include <math.h>

#include "graph/tensor.h"

/* It always includes 0. */
typedef struct Range {
    float low, high;
} Range;

static inline Range range_union(Range a, Range b) {
    return (Range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

static inline float range_magnitude(Range range) {
    return fmaxf(-range.low, range.high);
}

enum {
    HISTOGRAM_BINS = 2048
};

/* Found in two passes over the samples: the extents, and then the histogram within them. */
typedef struct Histogram {
    int64_t channel_count; /* on axis 1; or 1, for the whole tensor */
    Range *channels;
    Range extent;
    uint64_t bins[HISTOGRAM_BINS], zeros; /* zeros, which every range holds exactly, are in no bin */
} Histogram;

Histogram *histogram_create(Region *region, const Shape *shape); /* NULL if memory runs out */
void histogram_add_extents(Histogram *histogram, const Tensor *tensor);
void histogram_settle_extent(Histogram *histogram); /* from those of the channels */
void histogram_add_counts(Histogram *histogram, const Tensor *tensor);
