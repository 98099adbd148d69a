/* How one tensor's values are spread over the calibration samples, and the range to give it. */
#pragma once

#include "quant/params.h"
#include "vision/names.h"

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

/* ---- ranges.c ---- */

typedef enum RangeMethod {
    RANGE_AUTO,
    RANGE_MINMAX,
    RANGE_PERCENTILE,
    RANGE_MSE,
    RANGE_ENTROPY
} RangeMethod;

extern const NameTable range_method_names;

Range histogram_choose_range(const Histogram *histogram, RangeMethod method, Type type);

/* What a params does to the values: the mean squared error, and the share that is clipped. */
typedef struct QuantLoss {
    double rounding, clipping, clipped_share;
} QuantLoss;

QuantLoss histogram_loss(const Histogram *histogram, QuantParams params);
