/* From a histogram to the range that is worth its 256 levels. */
#include <math.h>

#include "base/arith.h"
#include "graph/elements.h"
#include "quant/spread.h"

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

static double bin_width(const Spread *spread) {
    return ((double)spread->extent.high - spread->extent.low) / SPREAD_BINS;
}

static double total_count(const Spread *spread) {
    uint64_t total = spread->zeros;
    for (int bin = 0; bin < SPREAD_BINS; bin++)
        total += spread->bins[bin];
    return (double)total;
}

/* Values are not spread evenly within a step: a SiLU's pile up at its minimum. So each bin is rounded as its
 * values would be, unless it is too wide for that to say anything. */
GridLoss spread_loss(const Spread *spread, Grid grid) {
    GridLoss loss = {0};
    Range reach = grid_reach(grid);
    double width = bin_width(spread), step = grid.scale, total = (double)spread->zeros;
    bool resolves_steps = step > 4 * width;
    for (int bin = 0; bin < SPREAD_BINS; bin++) {
        if (!spread->bins[bin]) continue;
        double count = (double)spread->bins[bin], x = spread->extent.low + (bin + 0.5) * width;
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
    return (GridLoss){loss.rounding / total, loss.clipping / total, loss.clipped_share / total};
}

/* ---- Percentiles ---- */

static Range percentile_range(const Spread *spread) {
    double spare = PERCENTILE_TAIL * total_count(spread), width = bin_width(spread);
    int first = 0, last = SPREAD_BINS - 1;
    for (double skipped = 0; first < last && (skipped += (double)spread->bins[first]) <= spare;)
        first++;
    for (double skipped = 0; last > first && (skipped += (double)spread->bins[last]) <= spare;)
        last--;
    Range range = {(float)(spread->extent.low + first * width),
                   (float)(spread->extent.low + (last + 1) * width)};
    return range_union(range, (Range){0, 0});
}

/* ---- Searches ---- */

/* The Kullback-Leibler divergence of the quantized histogram from the clipped one. */
static double lost_information(const Spread *spread, Grid grid) {
    Range reach = grid_reach(grid);
    double width = bin_width(spread), kept[LEVELS] = {0}, occupied[LEVELS] = {0}, clipped[SPREAD_BINS] = {0};
    int64_t first = clamp64(lrint((reach.low - spread->extent.low) / width), 0, SPREAD_BINS - 1);
    int64_t count = clamp64(lrint((reach.high - spread->extent.low) / width), first + 1, SPREAD_BINS) - first;
    if (count < LEVELS) return INFINITY;
    double total = 0, inside = 0, divergence = 0;
    for (int64_t bin = 0; bin < SPREAD_BINS; bin++) {
        clipped[clamp64(bin - first, 0, count - 1)] += (double)spread->bins[bin];
        total += (double)spread->bins[bin];
    }
    for (int64_t i = 0; i < count; i++) {
        kept[i * LEVELS / count] += (double)spread->bins[first + i];
        occupied[i * LEVELS / count] += clipped[i] > 0;
        inside += (double)spread->bins[first + i];
    }
    if (inside == 0) return INFINITY;
    for (int64_t i = 0; i < count; i++) {
        int64_t level = i * LEVELS / count;
        double p = clipped[i] / total;
        if (p > 0) divergence += p * log(p / (fmax(kept[level], 1e-4) / occupied[level] / inside));
    }
    return divergence;
}

static double cost_of(const Spread *spread, RangeMethod method, Grid grid) {
    if (method == RANGE_ENTROPY) return lost_information(spread, grid);
    GridLoss loss = spread_loss(spread, grid);
    return loss.rounding + (method == RANGE_AUTO ? CLIPPING_WEIGHT : 1) * loss.clipping;
}

/* Draws in both ends together, then each alone. */
static Range search_range(const Spread *spread, RangeMethod method, Type type) {
    Range extent = spread->extent, best = extent;
    double least = cost_of(spread, method, grid_for_range(best, type));
    float largest = fmaxf(-extent.low, extent.high);
    for (int ends = 3; ends >= (type_lowest(type) < 0 ? 3 : 1); ends--) {
        Range range = best;
        for (int step = 0; step <= OCTAVES * STEPS_PER_OCTAVE; step++) {
            float bound = largest * exp2f((float)-step / STEPS_PER_OCTAVE);
            if (ends & 1) range.low = fmaxf(extent.low, -bound);
            if (ends & 2) range.high = fminf(extent.high, bound);
            double cost = cost_of(spread, method, grid_for_range(range, type));
            if (cost < least) least = cost, best = range;
        }
    }
    return best;
}

Range spread_choose_range(const Spread *spread, RangeMethod method, Type type) {
    if (method == RANGE_MINMAX || !(bin_width(spread) > 0)) return spread->extent;
    return method == RANGE_PERCENTILE ? percentile_range(spread) : search_range(spread, method, type);
}
