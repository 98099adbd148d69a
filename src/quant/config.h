/* What the user asks of the quantizer. */
#pragma once

#include "data/samples/samples.h"
#include "quant/histogram.h"

typedef struct QuantConfig {
    DataSource calib;
    int threads; /* 0: one for each core */

    const char *origin; /* for messages: the first of the options below that is given, or NULL */
    RangeMethod method;
    Texts keep_float;                 /* patterns of node names */
    const char *labels, *images;      /* either may be NULL */
    const double *max_loss, *min_snr; /* NULL: the default, which depends on what can be measured */
} QuantConfig;
