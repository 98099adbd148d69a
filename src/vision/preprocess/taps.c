#include "vision/preprocess/taps.h"

#include <math.h>

#include "base/arith.h"

enum {
    LONGEST_WALK = 1 << 16 /* over pixels that a crop leaves out */
};

/* Frame pixels for each resized one. When shrinking, a filter widens by as much: that is the antialiasing. */
static double shrinkage(const AxisPlacement *span) {
    return (double)span->frame / (double)span->resized;
}

static double filter_radius(const AxisPlacement *span, Interpolation interpolation) {
    return (interpolation == INTERPOLATION_BICUBIC ? 2 : 1) * fmax(shrinkage(span), 1);
}

/* A triangle, or Keys' cubic with a = -0.5. */
static double filter_at(Interpolation interpolation, double distance) {
    double x = fabs(distance);
    if (interpolation != INTERPOLATION_BICUBIC) return fmax(1 - x, 0);
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

Taps taps_measure(const AxisPlacement *span, Interpolation interpolation) {
    Taps taps = {.start = max64(span->offset, 0), .width = 2};
    taps.count = min64(span->offset + span->resized, span->input) - taps.start;
    if (is_filter(interpolation)) taps.width = 2 * (int64_t)ceil(filter_radius(span, interpolation)) + 1;
    return taps;
}

static void fill_filter(Taps *taps, int64_t i, const AxisPlacement *span, Interpolation interpolation,
                        double centre) {
    double radius = filter_radius(span, interpolation), step = 1 / fmax(shrinkage(span), 1), total = 0;
    int64_t first = max64((int64_t)(centre - radius + 0.5), 0);
    int64_t used = min64((int64_t)(centre + radius + 0.5), span->frame) - first;
    for (int64_t k = 0; k < used; k++)
        total += filter_at(interpolation, ((double)(first + k) - centre + 0.5) * step);
    for (int64_t k = 0; k < used; k++) {
        double weight = filter_at(interpolation, ((double)(first + k) - centre + 0.5) * step) / total;
        taps->weights[i * taps->width + k] = (int32_t)lround(weight * (1 << FILTER_BITS));
    }
    taps->first[i] = (int32_t)first;
    taps->used[i] = (int32_t)used;
}

static void set_pair(Taps *taps, int64_t i, int64_t first, float fraction) {
    int32_t *weights = &taps->weights[2 * i];
    weights[0] = (int32_t)lrintf((1 - fraction) * (1 << LINEAR_BITS));
    weights[1] = (int32_t)lrintf(fraction * (1 << LINEAR_BITS));
    taps->first[i] = (int32_t)first;
    taps->used[i] = weights[1] ? 2 : 1;
}

/* Past an edge OpenCV copies the edge's column, but blends the edge's row with itself, which rounds
 * otherwise. */
static void fill_linear(Taps *taps, int64_t i, const AxisPlacement *span, double centre, bool horizontal) {
    float position = (float)(centre - 0.5);
    int64_t first = (int64_t)floorf(position), last = span->frame - 1;
    if (first > last || (horizontal && (first < 0 || first == last)))
        set_pair(taps, i, clamp64(first, 0, last), 0);
    else
        set_pair(taps, i, first, position - (float)first);
}

/* Pillow adds up its steps, and the error of that sum decides where a centre falls between two pixels. */
static void fill_nearest_exact(Taps *taps, const AxisPlacement *span) {
    double step = shrinkage(span), centre = step / 2;
    int64_t cropped = taps->start - span->offset, walked = min64(cropped, LONGEST_WALK);
    centre += (double)(cropped - walked) * step;
    for (int64_t i = -walked; i < taps->count; i++) {
        if (i >= 0) set_pair(taps, i, min64((int64_t)centre, span->frame - 1), 0);
        centre += step;
    }
}

void taps_fill(Taps *taps, const AxisPlacement *span, Interpolation interpolation, bool horizontal) {
    if (interpolation == INTERPOLATION_NEAREST_EXACT) {
        fill_nearest_exact(taps, span);
        return;
    }
    double opencv_shrinkage = 1 / span_gain(span); /* can differ from shrinkage() in the last bit */
    for (int64_t i = 0; i < taps->count; i++) {
        double index = (double)(taps->start + i - span->offset);
        if (is_filter(interpolation))
            fill_filter(taps, i, span, interpolation, (index + 0.5) * shrinkage(span));
        else if (interpolation == INTERPOLATION_BILINEAR)
            fill_linear(taps, i, span, (index + 0.5) * opencv_shrinkage, horizontal);
        else
            set_pair(taps, i, min64((int64_t)(index * opencv_shrinkage), span->frame - 1), 0);
    }
}

bool taps_only_gather(const Taps *taps) {
    for (int64_t i = 0; i < taps->count; i++)
        if (taps->used[i] != 1) return false;
    return true;
}
