/* The largest error, cosine similarity and relative L2 error of a tensor, over any number of samples, in
 * memory that does not grow.
 *
 * The error is taken channel by channel, as a share of each channel's range: a detector's output mixes boxes
 * of 0-640 with scores of 0-1, and one measure for the whole tensor would not see wrong scores. */
#pragma once

#include "graph/tensor.h"

/* What no measure can express. */
typedef enum Flaw {
    FLAW_NONE,
    FLAW_SHAPE,
    FLAW_NOT_FINITE, /* NaN on either side, or an infinity that the other lacks */
    FLAW_ALL_ZERO    /* on one side only, in some sample */
} Flaw;

typedef struct ChannelError {
    double low, high; /* of the expected values */
    double error;     /* the largest */
    size_t sample;    /* that has it */
} ChannelError;

/* A zeroed Difference is empty. */
typedef struct Difference {
    size_t sample_count;
    Flaw flaw; /* the first */
    size_t flawed_sample;
    bool expects_non_finite;
    Shape actual_shape, expected_shape;                  /* of that sample, or else of the last */
    double cosine;                                       /* the lowest of any sample */
    double actual_energy, expected_energy, error_energy; /* sums of squares */
    int axis;                                            /* of the channels */
    ChannelError *channels;
    size_t channel_count;
    int64_t value_count;
} Difference;

/* The tensors may be of different types. The channels lie in `region`. */
Status difference_add(Difference *difference, const Tensor *actual, const Tensor *expected, Region *region);

typedef struct WorstError {
    double share;    /* of the channel's range; infinite after a flaw in shape or finiteness */
    int64_t channel; /* -1 if the tensor is taken as one */
    size_t sample;
} WorstError;

/* A channel that hardly varies counts as having a range of `range_floor` times its own magnitude, or the
 * whole tensor's (up to 1) if that is more. */

WorstError difference_worst(const Difference *difference, double range_floor);

/* The L2 norm of the actual values, and that of the error, over that of the expected ones. */
double difference_magnitude(const Difference *difference);
double difference_relative_l2(const Difference *difference);

/* A model that ends in TopK may give rows whose scores tie in either order. If the tensors
 * are [1, rows, values] and the expected one is sorted by a column, this moves such rows of `actual` to their
 * places. */
void difference_pair_ties(const Tensor *actual, const Tensor *expected);

/* For one layer's output, from a kernel and from the reference kernel: the largest absolute error, as a share
 * of the largest expected magnitude. Infinite if a finite element has become NaN or infinite; elements that
 * are expected not to be finite are not compared. A uint8 value may round the other way: its error is
 * KERNEL_TOLERANCE times the share of values that did, and infinite past one step. */
double kernel_error(const Tensor *actual, const Tensor *expected);
