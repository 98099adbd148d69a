#include "data/samples/samples.h"

#include <string.h>

/* Only for parts that are single pictures, and follow each other in the whole. */
static void find_parts(Samples *samples, const Splits *splits, const Split *split) {
    if (split->axis != 0 && split->axis != 1) return;
    Supply *end = samples->supplies + samples->input_count;
    int64_t count = 0, part;
    for (Supply *supply = samples->supplies; supply < end; supply++) {
        const Shape *shape = &supply_spec(supply)->opt;
        if (edits_find_split(splits, supply_input(supply)->name, &part) == split && part == count &&
            shape->rank == 4 && shape->dims[0] == 1)
            supply->part = (SplitPart){split->input, count++};
    }
    for (Supply *supply = samples->supplies; supply < end; supply++)
        if (supply->part.whole == split->input) supply->part.count = count;
}

Status samples_open(const DataSource *source, const EngineDef *def, SampleForm form, Samples *samples) {
    size_t count = def->model->inputs.count;
    *samples = (Samples){.def = def, .flag = source->flag};
    if (count == 0) return FAIL(INGOT_BAD_OPTION, "the model has no inputs for %s to feed", source->flag);

    TRY_ALLOC(samples->tensors = REGION_NEW(&samples->region, Tensor, count));
    TRY_ALLOC(samples->supplies = REGION_NEW(&samples->region, Supply, count));
    samples->input_count = count;
    for (size_t i = 0; i < count; i++)
        samples->supplies[i] = (Supply){def, i, samples->flag, form};
    for (size_t i = 0; i < source->splits.count; i++)
        find_parts(samples, &source->splits, &source->splits.items[i]);
    return samples_find_files(source, samples);
}

void samples_close(Samples *samples) {
    for (size_t i = 0; i < samples->input_count; i++)
        supply_free(&samples->supplies[i]);
    region_free(&samples->region);
    *samples = (Samples){0};
}

/* Reads the longer input to its end, so that both counts can be named. */
static Status fail_for_counts(const Samples *samples, Supply *longer, const Supply *shorter) {
    size_t count = samples->count;
    for (bool found = true; found; count++)
        TRY(supply_next(longer, false, &found));
    return FAIL(INGOT_BAD_INPUT, "%s has %zu samples for '%s', but %zu for '%s'", samples->flag, count,
                supply_input(longer)->name, samples->count, supply_input(shorter)->name);
}

Status samples_next(Samples *samples, bool wanted, const Sample **sample) {
    Supply *ended = NULL, *going = NULL;
    for (size_t i = 0; i < samples->input_count; i++) {
        Supply *supply = &samples->supplies[i];
        if (supply->repeats) continue;
        bool found;
        TRY(supply_next(supply, wanted || samples->count == 0, &found));
        if (!found && samples->count == 0)
            return FAIL(INGOT_BAD_INPUT, "%s has no usable sample for input '%s'", samples->flag,
                        supply_input(supply)->name);
        supply->repeats = !found && samples->count == 1;
        if (found) samples->tensors[i] = supply->sample;
        if (!supply->repeats) *(found ? &going : &ended) = supply;
    }
    if (going && ended) return fail_for_counts(samples, going, ended);
    samples->count += going != NULL;
    samples->latest = (Sample){samples->supplies[0].frame, samples->tensors};
    *sample = going ? &samples->latest : NULL;
    return INGOT_OK;
}

void samples_rewind(Samples *samples) {
    samples->count = 0;
    for (size_t i = 0; i < samples->input_count; i++) {
        supply_rewind(&samples->supplies[i]);
        samples->supplies[i].quiet = true;
    }
}

size_t samples_expected_count(const Samples *samples) {
    size_t left = 0;
    for (size_t i = 0; i < samples->input_count; i++)
        if (samples->supplies[i].known_left > left) left = samples->supplies[i].known_left;
    return samples->count + left;
}

size_t samples_skipped_count(const Samples *samples) {
    size_t count = 0;
    for (size_t i = 0; i < samples->input_count; i++)
        count += samples->supplies[i].skipped_count;
    return count;
}
