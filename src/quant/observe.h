/* Runs the float model over the calibration samples, and gathers what quantizing needs to know. */
#pragma once

#include "quant/calibration.h"
#include "quant/histogram.h"
#include "quant/network.h"

/* Set the first three members and zero the rest. */
typedef struct Observations {
    Network *network;
    Calibration *calibration;
    Pool *pool;
    Histogram **histograms; /* by id; NULL for a value that is not watched */
} Observations;

/* The first pass. `watched` says, by id, which activations get a histogram; those lie in the network's
 * region.
 */
Status observe_extents(Observations *observations, const bool *watched);

/* The second: the histograms and, if asked, the moments of each integer layer. */
Status observe_counts(Observations *observations, bool with_moments);

/* The range for a watched value. */
Range observed_range(const Observations *observations, const Value *value, RangeMethod method);
