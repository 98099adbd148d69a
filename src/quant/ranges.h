/* Range calibration: what a quantized tensor covers, by min-max, percentile, MSE or entropy (KL). */
#pragma once

#include "base/name_table.h"
#include "ops/quant_params.h"
#include "quant/histogram.h"

/* For a type of 8 or 16 bits. Signed types are symmetric. */
QuantParams params_for_range(Range range, Type type);
Range params_range(QuantParams params);

typedef enum RangeMethod {
    RANGE_AUTO,
    RANGE_MINMAX,
    RANGE_PERCENTILE,
    RANGE_MSE,
    RANGE_ENTROPY
} RangeMethod;

extern const NameTable range_method_names;

Range histogram_choose_range(const Histogram *histogram, RangeMethod method, Type type);

/* The two parts of the mean squared quantization error, and the share of the values that is clipped. */
typedef struct QuantLoss {
    double rounding, clipping, clipped_share;
} QuantLoss;

QuantLoss histogram_loss(const Histogram *histogram, QuantParams params);
