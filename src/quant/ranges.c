#include "quant/ranges.h"

#include "base/arith.h"
#include "graph/elements.h"

#define SMALLEST_SCALE 1e-12f
#define PERCENTILE_TAIL 1e-5 /* is left out at each end */

/* Rare high values are often the signal, as where one anchor in ten thousand holds an object, and new data
 * reaches further than the samples did. So RANGE_AUTO counts clipping several times. */
#define CLIPPING_WEIGHT 4

enum {
    STEPS_PER_OCTAVE = 16,
    OCTAVES = 6,
    LEVELS = 256
};

NAME_TABLE(range_method_names, "auto", "minmax", "percentile", "mse", "entropy");

QuantParams params_for_range(Range range, Type type) {
    bool is_signed = type_lowest(type) < 0;
    float steps = (float)(type_highest(type) - type_lowest(type));
    float scale = is_signed ? range_magnitude(range) / (float)type_highest(type)
                            : range.high / steps - range.low / steps;
    if (scale == 0) scale = 1 / steps; /* only zeros were seen */
    scale = fmaxf(scale, SMALLEST_SCALE);
    return (QuantParams){type, scale, is_signed ? 0 : (int32_t)lrintf(-range.low / scale)};
}

Range params_range(QuantParams params) {
    return (Range){(float)(type_lowest(params.type) - params.zero_point) * params.scale,
                   (float)(type_highest(params.type) - params.zero_point) * params.scale};
}

static double bin_width(const Histogram *histogram) {
    return ((double)histogram->extent.high - histogram->extent.low) / HISTOGRAM_BINS;
}

/* Values are not spread evenly within a step: a SiLU's pile up at its minimum. So each bin is rounded as its
 * values would be, unless it is too wide for that to say anything. */
QuantLoss histogram_loss(const Histogram *histogram, QuantParams params) {
    QuantLoss loss = {0};
    Range reach = params_range(params);
    double width = bin_width(histogram), step = params.scale, total = (double)histogram->zeros;
    bool resolves_steps = step > 4 * width;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        if (!histogram->bins[bin]) continue;
        double count = (double)histogram->bins[bin], x = histogram->extent.low + (bin + 0.5) * width;
        double beyond = x > 0 ? x - reach.high : reach.low - x;
        total += count;
        if (beyond > step / 2) {
            loss.clipping += count * beyond * beyond;
            loss.clipped_share += count;
        } else if (resolves_steps) {
            double error = reach.low + step * (int)((x - reach.low) / step + 0.5) - x;
            loss.rounding += count * error * error;
        } else {
            loss.rounding += count * (fabs(x) < step / 2 ? x * x : step * step / 12);
        }
    }
    if (total == 0) return loss;
    return (QuantLoss){loss.rounding / total, loss.clipping / total, loss.clipped_share / total};
}

/* ---- Percentiles ---- */

static Range percentile_range(const Histogram *histogram) {
    uint64_t total = histogram->zeros;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
        total += histogram->bins[bin];
    double spare = PERCENTILE_TAIL * (double)total, width = bin_width(histogram);
    int first = 0, last = HISTOGRAM_BINS - 1;
    for (double skipped = 0; first < last && (skipped += (double)histogram->bins[first]) <= spare;)
        first++;
    for (double skipped = 0; last > first && (skipped += (double)histogram->bins[last]) <= spare;)
        last--;
    Range range = {(float)(histogram->extent.low + first * width),
                   (float)(histogram->extent.low + (last + 1) * width)};
    return range_union(range, (Range){0, 0});
}

/* ---- Searches ---- */

/* Entropy calibration: the Kullback-Leibler divergence of the quantized histogram from the clipped one. */
static double kl_divergence(const Histogram *histogram, QuantParams params) {
    Range reach = params_range(params);
    double width = bin_width(histogram), kept[LEVELS] = {0}, occupied[LEVELS] = {0},
           clipped[HISTOGRAM_BINS] = {0};
    int64_t first = clamp64(lrint((reach.low - histogram->extent.low) / width), 0, HISTOGRAM_BINS - 1);
    int64_t count =
        clamp64(lrint((reach.high - histogram->extent.low) / width), first + 1, HISTOGRAM_BINS) - first;
    if (count < LEVELS) return INFINITY;
    double total = 0, inside = 0, divergence = 0;
    for (int64_t bin = 0; bin < HISTOGRAM_BINS; bin++) {
        clipped[clamp64(bin - first, 0, count - 1)] += (double)histogram->bins[bin];
        total += (double)histogram->bins[bin];
    }
    for (int64_t i = 0; i < count; i++) {
        kept[i * LEVELS / count] += (double)histogram->bins[first + i];
        occupied[i * LEVELS / count] += clipped[i] > 0;
        inside += (double)histogram->bins[first + i];
    }
    if (inside == 0) return INFINITY;
    for (int64_t i = 0; i < count; i++) {
        int64_t level = i * LEVELS / count;
        double p = clipped[i] / total;
        if (p > 0) divergence += p * log(p / (fmax(kept[level], 1e-4) / occupied[level] / inside));
    }
    return divergence;
}

static double cost_of(const Histogram *histogram, RangeMethod method, QuantParams params) {
    if (method == RANGE_ENTROPY) return kl_divergence(histogram, params);
    QuantLoss loss = histogram_loss(histogram, params);
    return loss.rounding + (method == RANGE_AUTO ? CLIPPING_WEIGHT : 1) * loss.clipping;
}

/* Draws in both ends together, then each alone. */
static Range search_range(const Histogram *histogram, RangeMethod method, Type type) {
    Range extent = histogram->extent, best = extent;
    double least = cost_of(histogram, method, params_for_range(best, type));

    for (int ends = 3; ends >= (type_lowest(type) < 0 ? 3 : 1); ends--) {
        Range range = best;
        for (int step = 0; step <= OCTAVES * STEPS_PER_OCTAVE; step++) {
            float bound = range_magnitude(extent) * exp2f((float)-step / STEPS_PER_OCTAVE);
            if (ends & 1) range.low = fmaxf(extent.low, -bound);
            if (ends & 2) range.high = fminf(extent.high, bound);
            double cost = cost_of(histogram, method, params_for_range(range, type));
            if (cost < least) least = cost, best = range;
        }
    }
    return best;
}

Range histogram_choose_range(const Histogram *histogram, RangeMethod method, Type type) {
    if (method == RANGE_MINMAX || !(bin_width(histogram) > 0)) return histogram->extent;
    return method == RANGE_PERCENTILE ? percentile_range(histogram) : search_range(histogram, method, type);
}
