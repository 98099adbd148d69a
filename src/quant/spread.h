/* How one tensor's values are spread over the calibration samples, and the range to give it. */
#pragma once

#include "quant/grid.h"
#include "vision/names.h"

enum {
    SPREAD_BINS = 2048
};

/* Found in two passes over the samples: the extents, and then the histogram within them. */
typedef struct Spread {
    int64_t channel_count; /* on axis 1; or 1, for the whole tensor */
    Range *channels;
    Range extent;
    uint64_t bins[SPREAD_BINS], zeros; /* zeros, which every range holds exactly, are in no bin */
} Spread;

Spread *spread_create(Region *region, const Shape *shape); /* NULL if memory runs out */
void spread_add_extents(Spread *spread, const Tensor *tensor);
void spread_settle_extent(Spread *spread); /* from those of the channels */
void spread_add_counts(Spread *spread, const Tensor *tensor);

/* ---- ranges.c ---- */

typedef enum RangeMethod {
    RANGE_AUTO,
    RANGE_MINMAX,
    RANGE_PERCENTILE,
    RANGE_MSE,
    RANGE_ENTROPY
} RangeMethod;

extern const NameTable range_method_names;

Range spread_choose_range(const Spread *spread, RangeMethod method, Type type);

/* What a grid does to the values: the mean squared error, and the share that is clipped. */
typedef struct GridLoss {
    double rounding, clipping, clipped_share;
} GridLoss;

GridLoss spread_loss(const Spread *spread, Grid grid);
