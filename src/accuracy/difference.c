#include "accuracy/difference.h"

#include <stdlib.h>
#include <string.h>

#include "accuracy/tolerances.h"
#include "base/arith.h"
#include "graph/elements.h"

enum {
    FEW_VALUES = 8,
    MANY_CHANNELS = 32,
    FURTHEST_TIE = 512 /* in rows, which keeps pairing linear */
};

/* ---- Gathering ---- */

/* Axis 1, unless the shape looks channels-last: [batch, anchors, values] or [batch, size, size, few]. */
static int channel_axis(const Shape *shape) {
    const int64_t *dims = shape->dims;
    if (shape->rank == 3 && dims[2] < dims[1]) return 2;
    if (shape->rank == 4 && dims[3] <= 4 && min64(dims[1], dims[2]) > 4) return 3;
    return 1;
}

static ChannelError merged(const ChannelError *channels, size_t count) {
    ChannelError all = {INFINITY, -INFINITY};
    for (const ChannelError *channel = channels; channel < channels + count; channel++) {
        all.low = fmin(all.low, channel->low);
        all.high = fmax(all.high, channel->high);
        if (channel->error > all.error) all.error = channel->error, all.sample = channel->sample;
    }
    return all;
}

/* Without a steady number of channels, there is one. */
static Status settle_channels(Difference *difference, const Shape *shape, Region *region) {
    if (!difference->channels) difference->axis = channel_axis(shape);
    size_t count = difference->axis < shape->rank ? (size_t)shape->dims[difference->axis] : 1;
    if (!difference->channels) {
        TRY_ALLOC(difference->channels = REGION_NEW(region, ChannelError, count));
        while (difference->channel_count < count)
            difference->channels[difference->channel_count++] = (ChannelError){INFINITY, -INFINITY};
    } else if (count != difference->channel_count) {
        difference->channels[0] = merged(difference->channels, difference->channel_count);
        difference->channel_count = 1;
    }
    return INGOT_OK;
}

static void note_flaw(Difference *difference, Flaw flaw) {
    if (difference->flaw != FLAW_NONE) return;
    difference->flaw = flaw;
    difference->flawed_sample = difference->sample_count;
}

static void add_values(Difference *difference, const Tensor *actual, const Tensor *expected) {
    const Shape *shape = &expected->shape;
    int64_t count = shape_count(shape), channels = max64((int64_t)difference->channel_count, 1);
    int64_t run = channels > 1 ? shape_product(shape, difference->axis + 1, shape->rank) : count;
    double product = 0, actual_energy = 0, expected_energy = 0;
    for (int64_t start = 0; start < count; start += run) {
        ChannelError *channel = &difference->channels[start / run % channels];
        for (int64_t i = start; i < start + run; i++) {
            double got = real_at(actual, i), wanted = real_at(expected, i), error = fabs(got - wanted);
            if (!isfinite(error)) {
                difference->expects_non_finite |= !isfinite(wanted);
                if (got != wanted) note_flaw(difference, FLAW_NOT_FINITE);
                continue;
            }
            if (wanted < channel->low) channel->low = wanted;
            if (wanted > channel->high) channel->high = wanted;
            if (error > channel->error) channel->error = error, channel->sample = difference->sample_count;
            product += got * wanted;
            actual_energy += got * got;
            expected_energy += wanted * wanted;
            difference->error_energy += error * error;
        }
    }
    if ((actual_energy == 0) != (expected_energy == 0)) note_flaw(difference, FLAW_ALL_ZERO);
    double norms = sqrt(actual_energy) * sqrt(expected_energy);
    if (actual_energy > 0 || expected_energy > 0)
        difference->cosine = fmin(difference->cosine, norms > 0 ? product / norms : 0);
    difference->actual_energy += actual_energy;
    difference->expected_energy += expected_energy;
    difference->value_count += count;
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
        TRY(settle_channels(difference, &expected->shape, region));
        add_values(difference, actual, expected);
    }
    difference->sample_count++;
    return INGOT_OK;
}

/* ---- Measures ---- */

static bool is_beyond_measure(const Difference *difference) {
    return difference->flaw == FLAW_SHAPE || difference->flaw == FLAW_NOT_FINITE;
}

static double magnitude_of(const ChannelError *channel) {
    return channel->low <= channel->high ? fmax(-channel->low, channel->high) : 0;
}

WorstError difference_worst(const Difference *difference, double range_floor) {
    if (is_beyond_measure(difference)) return (WorstError){INFINITY, -1, difference->flawed_sample};
    WorstError worst = {0, -1};
    size_t count = difference->channel_count;
    if (count == 0) return worst;
    ChannelError all = merged(difference->channels, count);
    double whole = magnitude_of(&all) > 0 ? fmin(magnitude_of(&all), 1) : 1;
    /* One value has no range. Among many channels of a few values, some have next to none by chance. */
    int64_t values = difference->value_count / (int64_t)count;
    bool as_one = count == 1 || values == 1 || (values < FEW_VALUES && count > MANY_CHANNELS);
    for (size_t i = 0; i < (as_one ? 1 : count); i++) {
        const ChannelError *channel = as_one ? &all : &difference->channels[i];
        double range = fmax(channel->high - channel->low, range_floor * fmax(magnitude_of(channel), whole));
        if (channel->error / range > worst.share)
            worst = (WorstError){channel->error / range, as_one ? -1 : (int64_t)i, channel->sample};
    }
    return worst;
}

double difference_magnitude(const Difference *difference) {
    return is_beyond_measure(difference) ? NAN
                                         : sqrt(difference->actual_energy / difference->expected_energy);
}

double difference_relative_l2(const Difference *difference) {
    if (is_beyond_measure(difference)) return INFINITY;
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
