#include "quant/histogram.h"

#include "base/arith.h"
#include "quant/floats.h"

enum {
    COUNTED_AT_ONCE = 1 << 30 /* within 32 bits */
};

Histogram *histogram_create(Region *region, const Shape *shape) {
    Histogram *histogram = REGION_NEW(region, Histogram, 1);
    if (!histogram) return NULL;
    histogram->channel_count = shape->rank >= 2 ? max64(shape->dims[1], 1) : 1;
    histogram->channels = REGION_NEW(region, Range, (size_t)histogram->channel_count);
    return histogram->channels ? histogram : NULL;
}

static Range extend(Range range, const float *values, int64_t count) {
    Floats low = {0}, high = {0};
    int64_t i = 0;
    for (; i + 2 * (int64_t)FLOATS <= count; i += 2 * (int64_t)FLOATS) {
        const Floats *pair = (const Floats *)(values + i);
        low = floats_min(floats_min(pair[0], pair[1]), low);
        high = floats_max(floats_max(pair[0], pair[1]), high);
    }
    for (int lane = 0; lane < FLOATS; lane++)
        range = range_union((Range){low[lane], high[lane]}, range);
    for (; i < count; i++)
        range = range_union((Range){values[i], values[i]}, range);
    return range;
}

/* Where axis 1 changes its size it holds no channels, and it does not matter which entry a value joins. */
void histogram_add_extents(Histogram *histogram, const Tensor *tensor) {
    const Shape *shape = &tensor->shape;
    int64_t count = shape_count(shape), run = shape->rank >= 2 ? shape_product(shape, 2, shape->rank) : count;
    for (int64_t start = 0, channel = 0; start < count; start += run) {
        histogram->channels[channel] =
            extend(histogram->channels[channel], (const float *)tensor->data + start, run);
        if (++channel == histogram->channel_count) channel = 0;
    }
}

void histogram_settle_extent(Histogram *histogram) {
    histogram->extent = (Range){0, 0};
    for (int64_t c = 0; c < histogram->channel_count; c++)
        histogram->extent = range_union(histogram->extent, histogram->channels[c]);
}

/* Neighbours often share a bin, and with a table for each lane they do not wait for each other. Zeros are
 * counted past the last bin. */
typedef uint32_t LaneCounts[FLOATS][HISTOGRAM_BINS + 1];

static void count_values(Range extent, const float *values, int64_t count, LaneCounts counts) {
    float gain = HISTOGRAM_BINS / (extent.high - extent.low);
    for (const Floats *next = (const Floats *)values; count >= FLOATS; count -= FLOATS, next++) {
        Floats places = floats_min(floats_max((*next - extent.low) * gain, (Floats){0}),
                                   (Floats){0} + (HISTOGRAM_BINS - 1));
        Integers bins = __builtin_convertvector(
            floats_choose(*next == 0, (Floats){0} + HISTOGRAM_BINS, places), Integers);
        counts[0][bins[0]]++, counts[1][bins[1]]++, counts[2][bins[2]]++, counts[3][bins[3]]++;
    }
}

void histogram_add_counts(Histogram *histogram, const Tensor *tensor) {
    const float *values = tensor->data;
    for (int64_t left = shape_count(&tensor->shape), count; left > 0; left -= count, values += count) {
        LaneCounts counts = {{0}};
        count = min64(left, COUNTED_AT_ONCE);
        count_values(histogram->extent, values, count, counts);
        float last[FLOATS] = {0};
        for (int64_t i = 0; i < count % FLOATS; i++)
            last[i] = values[count - 1 - i];
        count_values(histogram->extent, last, FLOATS, counts);
        for (int lane = 0; lane < FLOATS; lane++) {
            for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
                histogram->bins[bin] += counts[lane][bin];
            histogram->zeros += counts[lane][HISTOGRAM_BINS];
        }
        histogram->zeros -= (uint64_t)(FLOATS - count % FLOATS);
    }
}
