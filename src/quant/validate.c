/* Validates calibration data before any time is spent on it: its count, range and variety. */
#include <math.h>

#include "base/hash.h"
#include "base/report.h"
#include "graph/elements.h"
#include "quant/calibration.h"

enum {
    FEW_SAMPLES = 16,
    ENOUGH_VARIETY = 64 /* distinct samples */
};

/* Prepared data may overshoot the recipe's extent by this share of it, as after bicubic resizing. */
#define OVERSHOOT 0.5

typedef struct InputStatistics {
    size_t count, flat_count; /* of samples, and of those in which nothing varies */
    size_t dark_count;        /* of pictures with two levels at most */
    double low, high;
} InputStatistics;

/* How many levels of 255 a picture's first channel spans, apart from a letterbox's padding. */
static double picture_contrast(const Tensor *sample, const Recipe *recipe) {
    ImageAxes axes = recipe_axes(recipe, sample->shape.rank);
    int64_t pixels = sample->shape.dims[axes.height] * sample->shape.dims[axes.width];
    int64_t step = recipe->layout == LAYOUT_NHWC ? sample->shape.dims[axes.channel] : 1;
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < pixels; i++) {
        double level = (real_at(sample, i * step) * recipe->std[0] + recipe->mean[0]) * recipe->scale;
        if (recipe->resize == RESIZE_LETTERBOX && fabs(level - recipe->pad_color[0]) < 0.1) continue;
        low = level < low ? level : low;
        high = level > high ? level : high;
    }
    return low < high ? high - low : 0;
}

static Status look_at_sample(const InputReader *reader, InputStatistics *seen) {
    const Tensor *sample = &reader->sample;
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0, count = shape_count(&sample->shape); i < count; i++) {
        double value = real_at(sample, i);
        if (!isfinite(value))
            return FAIL(INGOT_BAD_INPUT, "%s: sample %zu for input '%s' holds %s; remove it", reader->file,
                        seen->count, reader->input->name, isnan(value) ? "NaN" : "an infinity");
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    const InputSpec *spec = reader->spec;
    double contrast = spec->has_recipe ? picture_contrast(sample, &spec->recipe) : high - low;
    seen->flat_count += !(contrast > 0);
    seen->dark_count += contrast < 1.5;
    seen->low = seen->count ? fmin(seen->low, low) : low;
    seen->high = seen->count ? fmax(seen->high, high) : high;
    seen->count++;
    return INGOT_OK;
}

static Status find_copies(Calibration *calibration) {
    for (size_t i = 0; i < calibration->count; i++) {
        SampleRecord *record = &calibration->records.items[i];
        record->is_copy = map_get(&calibration->originals, record->digest);
        if (!record->is_copy) TRY(map_put(&calibration->originals, record->digest, record));
    }
    calibration->distinct_count = calibration->originals.count;
    return INGOT_OK;
}

/* `*seen` gets an item for each input. */
static Status gather_statistics(Calibration *calibration, InputStatistics **seen) {
    Samples *samples = &calibration->samples;
    TRY_ALLOC(*seen = REGION_NEW(&samples->region, InputStatistics, samples->input_count));
    calibration->records.count = 0;
    for (const Sample *sample;;) {
        TRY(samples_next(samples, true, &sample));
        if (!sample) break;
        uint64_t hash = 0;
        for (size_t i = 0; i < samples->input_count; i++) {
            const InputReader *reader = &samples->readers[i];
            if (!reader->repeats) TRY(look_at_sample(reader, &(*seen)[i]));
            hash = hash_bytes(reader->sample.data, tensor_bytes(&reader->sample), hash);
        }
        const char *digest = region_format(&samples->region, "%llx", (unsigned long long)hash);
        TRY_ALLOC(digest);
        TRY(LIST_PUSH(&calibration->records,
                      (SampleRecord){samples->readers[0].file, digest, .sets = SAMPLES_TO_FIT}));
        TRY(report_progress("checking data", samples->count, samples_expected_count(samples)));
    }
    calibration->count = samples->count;
    samples_rewind(samples);
    return INGOT_OK;
}

/* ---- Findings ---- */

static bool is_beyond_recipe(const InputReader *reader, const InputStatistics *found) {
    if (!reader->spec->has_recipe || !reader->prepared) return false;
    float low, high;
    recipe_extent(&reader->spec->recipe, &low, &high);
    return found->low < low - OVERSHOOT * (high - low) || found->high > high + OVERSHOOT * (high - low);
}

static Status check_range(const InputReader *reader, const InputStatistics *found) {
    const InputSpec *spec = reader->spec;
    const char *name = reader->input->name;
    if (!spec->has_recipe) return INGOT_OK;
    float low, high;
    recipe_extent(&spec->recipe, &low, &high);
    if (is_beyond_recipe(reader, found))
        return FAIL(
            INGOT_BAD_INPUT,
            "%s: the range is %g to %g, but the recipe of input '%s' gives %g to %g; store uint8 pixels, "
            "which go through the recipe, or correct --scale, --mean and --std",
            reader->file, found->low, found->high, name, low, high);
    bool is_unit = reader->prepared && found->low >= 0 && found->high <= 1.001;
    if (is_unit && (low < -0.01 || high > 1.01))
        return FAIL(
            INGOT_BAD_INPUT,
            "%s: the range is 0-1, but the recipe of input '%s' divides by %g and gives %g to %g; store "
            "uint8 pixels of 0-255, or floats that are prepared in full",
            reader->file, name, spec->recipe.scale, low, high);
    if (is_unit)
        (spec->takes_frames ? report_warning : report_info)(
            "calibration: %s has the range 0-1, so it goes into input '%s' as it is, and the recipe does not "
            "divide it by %g again",
            reader->file, name, spec->recipe.scale);
    if (found->dark_count == found->count && found->flat_count < found->count && spec->recipe.scale > 1)
        return FAIL(INGOT_BAD_INPUT,
                    "%s: the pixels for input '%s' span one level of 255, as if scaled to the range 0-1 "
                    "already, and the recipe "
                    "divides them by %g; store pixels of 0-255, or give --scale 1",
                    reader->file, name, spec->recipe.scale);
    return INGOT_OK;
}

static Status check_variety(const Calibration *calibration, const InputStatistics *seen) {
    size_t flat_inputs = 0, distinct = calibration->distinct_count;
    for (size_t i = 0; i < calibration->samples.input_count; i++) {
        const InputReader *reader = &calibration->samples.readers[i];
        const InputStatistics *found = &seen[i];
        if (found->count < calibration->count)
            report_warning(
                "calibration: input '%s' has one sample, which is used with all %zu of the others'",
                reader->input->name, calibration->count);
        bool is_flat = found->flat_count == found->count && (distinct == 1 || found->low == found->high);
        flat_inputs += is_flat;
        if (flat_inputs == calibration->samples.input_count)
            return FAIL(
                INGOT_BAD_INPUT,
                "the calibration data is constant, all black or blank (%s); give samples like those that "
                "the model will see",
                reader->file);
        if (2 * found->flat_count > found->count && shape_count(&reader->sample.shape) > 1)
            report_warning(
                "calibration: %zu of the %zu samples for input '%s' are constant, all black or blank",
                found->flat_count, found->count, reader->input->name);
    }
    if (distinct < ENOUGH_VARIETY && 2 * distinct <= calibration->count)
        report_warning(
            "calibration: only %zu of the %zu samples %s distinct, and the rest are identical copies; "
            "give more variety",
            distinct, calibration->count, distinct == 1 ? "is" : "are");
    else if (calibration->count < FEW_SAMPLES)
        report_warning("calibration: %zu %s too few to show what the model will see; give 64 or more",
                       calibration->count, calibration->count == 1 ? "sample is" : "samples are");
    return INGOT_OK;
}

/* Vendors' tools take pixels as floats of 0-255, which can only be told from their values. */
static bool find_float_pixels(Calibration *calibration, const InputStatistics *seen) {
    bool any = false;
    for (size_t i = 0; i < calibration->samples.input_count; i++) {
        InputReader *reader = &calibration->samples.readers[i];
        const InputStatistics *found = &seen[i];
        if (!is_beyond_recipe(reader, found) || found->low < 0 || found->high > 255) continue;
        report_info(
            "calibration: %s has the range %g to %g, so it is taken for pixels and goes through the recipe",
            reader->file, found->low, found->high);
        any = reader->has_pixels = true;
    }
    return any;
}

Status calibration_validate(Calibration *calibration, bool quiet) {
    InputStatistics *seen;
    TRY(gather_statistics(calibration, &seen));
    if (find_float_pixels(calibration, seen)) TRY(gather_statistics(calibration, &seen));
    TRY(find_copies(calibration));
    if (quiet) return INGOT_OK;
    TRY(check_variety(calibration, seen));
    for (size_t i = 0; i < calibration->samples.input_count; i++)
        TRY(check_range(&calibration->samples.readers[i], &seen[i]));
    return INGOT_OK;
}
