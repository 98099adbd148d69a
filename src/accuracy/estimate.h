/* Estimating a ratio of two totals from samples, with a confidence interval by the delta method. */
#pragma once

/* With a 95% interval, whose ends are NaN if there are too few samples for one. */
typedef struct Estimate {
    double value, low, high;
} Estimate;

/* Sums over samples. A zeroed Ratio is empty. */
typedef struct Ratio {
    double count, top, bottom, top_squared, product, bottom_squared;
} Ratio;

void ratio_add(Ratio *ratio, double top, double bottom);
Estimate ratio_estimate(const Ratio *ratio);
