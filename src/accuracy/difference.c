#include "accuracy/difference.h"

#include <stdlib.h>
#include <string.h>

#include "accuracy/tolerances.h"
#include "base/arith.h"
#include "graph/elements.h"

enum {
    MOST_UNEXPECTED_CHANNELS = 1024, /* along an axis that the shape does not suggest */
    FURTHEST_TIE = 512               /* in rows, which keeps pairing linear */
};

/* ---- Gathering ---- */

/* Axis 1, unless the shape looks channels-last: [batch, anchors, values], [batch, height, width, few] or
 * [batch, size, size, any]. */
static int channel_axis(const Shape *shape) {
    const int64_t *dims = shape->dims;
    if (shape->rank == 3 && dims[2] < dims[1]) return 2;
    if (shape->rank != 4 || min64(dims[1], dims[2]) <= 4) return 1;
    return dims[3] <= 4 || (dims[1] == dims[2] && dims[2] != dims[3]) ? 3 : 1;
}

static void choose_slicings(Difference *difference, const Shape *shape) {
    int usual = channel_axis(shape);
    difference->slices[difference->slicing_count++].axis = usual;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != usual && shape->dims[axis] > 1 && shape->dims[axis] <= MOST_UNEXPECTED_CHANNELS)
            difference->slices[difference->slicing_count++].axis = axis;
}

static void note_flaw(Difference *difference, Flaw flaw) {
    if (difference->flaw != FLAW_NONE) return;
    difference->flaw = flaw;
    difference->flawed_sample = difference->sample_count;
}

static void add_values(Difference *difference, const Tensor *actual, const Tensor *expected) {
    double product = 0, actual_energy = 0, expected_energy = 0, error_energy = 0;
    for (int64_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        double got = real_at(actual, i), wanted = real_at(expected, i), error = got - wanted;
        if (!isfinite(error)) {
            difference->expects_non_finite |= !isfinite(wanted);
            difference->expects_nan |= isnan(wanted);
            if (got != wanted) note_flaw(difference, FLAW_NOT_FINITE);
            continue;
        }
        product += got * wanted;
        actual_energy += got * got;
        expected_energy += wanted * wanted;
        error_energy += error * error;
    }
    if ((actual_energy == 0) != (expected_energy == 0)) note_flaw(difference, FLAW_ALL_ZERO);
    double norms = sqrt(actual_energy) * sqrt(expected_energy);
    if (actual_energy > 0 || expected_energy > 0)
        difference->cosine = fmin(difference->cosine, norms > 0 ? product / norms : 0);
    difference->actual_energy += actual_energy;
    difference->expected_energy += expected_energy;
    difference->error_energy += error_energy;
    ratio_add(&difference->noise_by_sample, error_energy, expected_energy);
}

Status difference_add(Difference *difference, const Tensor *actual, const Tensor *expected, Region *region) {
    if (difference->sample_count == 0) difference->cosine = 1;
    if (difference->flaw == FLAW_NONE) {
        difference->actual_shape = actual->shape;
        difference->expected_shape = expected->shape;
    }
    if (!shape_equal(&actual->shape, &expected->shape)) {
        note_flaw(difference, FLAW_SHAPE);
    } else if (shape_count(&expected->shape) > 0) {
        if (region && difference->slicing_count == 0) choose_slicings(difference, &expected->shape);
        for (int i = 0; i < difference->slicing_count; i++)
            TRY(channels_add(&difference->slices[i], actual, expected, difference->sample_count, region));
        add_values(difference, actual, expected);
    }
    difference->sample_count++;
    return INGOT_OK;
}

/* ---- Measures ---- */

bool difference_is_beyond_measure(const Difference *difference) {
    return difference->flaw == FLAW_SHAPE || difference->flaw == FLAW_NOT_FINITE;
}

typedef WorstError (*ChannelMeasure)(const ChannelSet *channels, ValueHints hints);

static WorstError worst_of(const Difference *difference, ChannelMeasure measure, ValueHints hints) {
    if (difference_is_beyond_measure(difference))
        return (WorstError){INFINITY, -1, difference->flawed_sample, .spread = NAN};
    WorstError worst = measure(difference->slices, hints);
    size_t families = channels_count_families(difference->slices);
    for (int i = 1; i < difference->slicing_count; i++) {
        if (channels_count_families(&difference->slices[i]) <= families) continue;
        WorstError other = measure(&difference->slices[i], hints);
        if (other.share > worst.share) worst = other;
    }
    return worst;
}

WorstError difference_worst(const Difference *difference, double range_floor) {
    return worst_of(difference, channels_worst_error, (ValueHints){.range_floor = range_floor});
}

WorstError difference_worst_noise(const Difference *difference) {
    return worst_of(difference, channels_worst_noise, difference->hints);
}

WorstError difference_worst_sample(const Difference *difference) {
    return worst_of(difference, channels_worst_sample, difference->hints);
}

double difference_magnitude(const Difference *difference) {
    return difference_is_beyond_measure(difference)
               ? NAN
               : sqrt(difference->actual_energy / difference->expected_energy);
}

double difference_relative_l2(const Difference *difference) {
    if (difference_is_beyond_measure(difference)) return INFINITY;
    if (difference->error_energy == 0) return 0;
    return difference->expected_energy > 0 ? sqrt(difference->error_energy / difference->expected_energy) : 1;
}

/* ---- Ties ---- */

/* The first column that falls and never rises, as scores do; or -1. */
static int64_t ranking_column(const Tensor *tensor, int64_t rows, int64_t columns) {
    for (int64_t column = 0; column < columns; column++) {
        int64_t last = (rows - 1) * columns + column, i = column;
        while (i < last && real_at(tensor, i + columns) <= real_at(tensor, i))
            i += columns;
        if (i == last && real_at(tensor, last) < real_at(tensor, column)) return column;
    }
    return -1;
}

static double row_distance(const Tensor *actual, int64_t from, const Tensor *expected, int64_t to,
                           int64_t columns) {
    double distance = 0;
    for (int64_t i = 0; i < columns; i++)
        distance += fabs(real_at(actual, from * columns + i) - real_at(expected, to * columns + i));
    return distance;
}

static void swap_bytes(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

void difference_pair_ties(const Tensor *actual, const Tensor *expected) {
    const Shape *shape = &expected->shape;
    if (!shape_equal(&actual->shape, shape) || shape->rank != 3 || shape->dims[0] != 1 ||
        channel_axis(shape) != 2)
        return;
    int64_t rows = shape->dims[1], columns = shape->dims[2], key = ranking_column(expected, rows, columns);
    if (key < 0) return;
    double range = real_at(expected, key) - real_at(expected, (rows - 1) * columns + key);
    double limit = FP32_TOLERANCES.max_error * fmax(range, FP32_TOLERANCES.range_floor);
    size_t bytes = (size_t)columns * ingot_type_size(actual->type);
    for (int64_t row = 0; row < rows; row++) {
        int64_t best = row;
        double least = row_distance(actual, row, expected, row, columns);
        for (int64_t other = row + 1; other < min64(rows, row + FURTHEST_TIE); other++) {
            if (real_at(expected, row * columns + key) - real_at(expected, other * columns + key) > limit)
                break;
            double distance = row_distance(actual, other, expected, row, columns);
            if (distance < least) least = distance, best = other;
        }
        swap_bytes((char *)actual->data + (size_t)row * bytes, (char *)actual->data + (size_t)best * bytes,
                   bytes);
    }
}

/* ---- Kernels ---- */

static double quantized_error(const uint8_t *actual, const uint8_t *expected, int64_t count) {
    int64_t off = 0;
    for (int64_t i = 0; i < count; i++) {
        if (abs(actual[i] - expected[i]) > 1) return INFINITY;
        off += actual[i] != expected[i];
    }
    return off ? KERNEL_TOLERANCE * (double)off / (double)count : 0;
}

double kernel_error(const Tensor *actual, const Tensor *expected) {
    if (expected->type == INGOT_UINT8)
        return quantized_error(actual->data, expected->data, shape_count(&expected->shape));
    if (!type_is_float(expected->type))
        return memcmp(actual->data, expected->data, tensor_bytes(expected)) == 0 ? 0 : INFINITY;
    double error = 0, magnitude = 1e-6; /* the floor forgives an approximation's absolute error near zero */
    for (int64_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        double got = tensor_get_real(actual, i), wanted = tensor_get_real(expected, i);
        if (!isfinite(wanted)) continue;
        if (!isfinite(got)) return INFINITY;
        if (fabs(got - wanted) > error) error = fabs(got - wanted);
        if (fabs(wanted) > magnitude) magnitude = fabs(wanted);
    }
    return error / magnitude;
}
