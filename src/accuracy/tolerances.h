/* The one table of how far outputs may be from the expected ones. docs/accuracy.md shows it to users. */
#pragma once

#include <math.h>
#include <stdbool.h>

#define NO_LIMIT NAN

/* A channel or a sample whose noise is over half of its signal (6 dB) is ruined, whatever the others do. */
#define RUIN 0.5

typedef struct Tolerances {
    double max_error;      /* the largest absolute error, as a share of its channel's range */
    double range_floor;    /* for that; see difference_worst() */
    double min_cosine;     /* the cosine similarity of any sample */
    double max_l2;         /* the relative L2 error of a whole output */
    double max_channel_l2; /* and of any one channel */
    double max_sample_l2;  /* and of any one sample */
    double max_gain;       /* the ratio of the two sides' L2 norms, either way up */
    double max_drift;      /* of the answers, in points; see answers.h */
    double min_agreement;  /* the percentage of the answers that both sides give */
    double min_recall;     /* the percentage of the expected answers that are given, if there are 8 or more */
    bool has_options;      /* the user can change the limits, so a message names the option */
    const struct Tolerances *undecoded; /* if not NULL, for outputs that the answers do not tell of */
} Tolerances;

// clang-format off
static const Tolerances
/*                              error     floor cosine    L2        channel   sample    gain      drift     agreement recall */
/* Only the order of sums differs, and Winograd's transforms. */
    FP32_TOLERANCES          = {1e-3,     0.01, 0.9999,   NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT},
/* Each layer rounds to the 11 bits of float16 or TF32. */
    FP16_TOLERANCES          = {2e-2,     0.01, 0.999,    NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT},
/* Only the expected side rounds its outputs to float16, by up to 2^-11: that is 0.049 of the least range.
 * Small scores underflow to zero there, so the cosine says nothing. */
    FP16_PORT_TOLERANCES     = {5e-2,     0.01, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT},
/* Another program has decoded and resized the pictures, so pixels differ by a level or two. */
    PICTURE_TOLERANCES       = {0.1,      0.01, 0.999,    NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT},
/* INT8 against float. One step may be a faint channel's whole range, so the first limits are loose. The L2
 * error and the drift are twice what the quantizer allows itself, since there may be few samples. */
    INT8_TOLERANCES          = {0.5,      1,    0.95,     0.2,      0.2,      RUIN,     NO_LIMIT, 4,        80,       NO_LIMIT},
/* One quantized model, in two forms or on two devices: a rounding that falls the other way is amplified by
 * later ones. */
    REQUANTIZED_TOLERANCES   = {NO_LIMIT, 1,    NO_LIMIT, 0.15,     RUIN,     RUIN,     NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT},
/* A vendor's quantizer loses what it will; this catches a file that is wrong in direction, in scale, or in
 * the few values that make the answers. --min-cosine gives the cosine. */
    SIMULATOR_TOLERANCES     = {NO_LIMIT, 1,    NO_LIMIT, NO_LIMIT, RUIN,     RUIN,     1.25,     NO_LIMIT, NO_LIMIT, 50};
// clang-format on

/* One kernel against the reference kernel, by kernel_error(). Winograd's stay under a tenth of this. */
#define KERNEL_TOLERANCE 1e-3
