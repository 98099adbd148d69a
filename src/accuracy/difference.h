/* How far a tensor is from the expected one, as a whole and channel by channel, over any number of samples,
 * in memory that does not grow. */
#pragma once

#include "accuracy/channels.h"

/* What no measure can express. */
typedef enum Flaw {
    FLAW_NONE,
    FLAW_SHAPE,
    FLAW_NOT_FINITE, /* NaN on either side, or an infinity that the other lacks */
    FLAW_ALL_ZERO    /* on one side only, in some sample */
} Flaw;

/* A zeroed Difference is empty. */
typedef struct Difference {
    size_t sample_count;
    Flaw flaw; /* the first */
    size_t flawed_sample;
    bool expects_non_finite, expects_nan;
    Shape actual_shape, expected_shape;                  /* of that sample, or else of the last */
    double cosine;                                       /* the lowest of any sample */
    double actual_energy, expected_energy, error_energy; /* sums of squares */
    Ratio noise_by_sample;                               /* the last of those over the second */
    ChannelSet slices[INGOT_MAX_RANK];                   /* first along the axis that the shape suggests */
    int slicing_count;
    ValueHints hints; /* the caller may set these */
} Difference;

/* The tensors may be of different types. The channels lie in `region`; with NULL they are not measured. */
Status difference_add(Difference *difference, const Tensor *actual, const Tensor *expected, Region *region);

/* After a flaw in shape or finiteness. */
bool difference_is_beyond_measure(const Difference *difference);

/* The measures of channels.h, which are then infinite. A shape only suggests
 * where the channels lie, so any other axis along which the values fall into more families counts too. */
WorstError difference_worst(const Difference *difference, double range_floor);
WorstError difference_worst_noise(const Difference *difference);
WorstError difference_worst_sample(const Difference *difference);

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
