#include "data/samples/samples.h"

/* Only for parts that are single pictures, and follow each other in the whole. */
static Status find_parts(Samples *samples, const Splits *splits, const Split *split) {
    if (split->axis != 0 && split->axis != 1) return INGOT_OK;
    const char *whole = region_format(&samples->region, "%s", split->input);
    TRY_ALLOC(whole);
    InputReader *end = samples->readers + samples->input_count;
    int64_t count = 0, part;
    for (InputReader *reader = samples->readers; reader < end; reader++) {
        const Shape *shape = &reader->spec->opt;
        if (edits_find_split(splits, reader->input->name, &part) == split && part == count &&
            shape->rank == 4 && shape->dims[0] == 1)
            reader->part = (SplitPart){whole, split->axis, count++};
    }
    for (InputReader *reader = samples->readers; reader < end; reader++)
        if (reader->part.whole == whole) reader->part.count = count;
    return INGOT_OK;
}

Status samples_open(const DataSource *source, const EngineDef *def, SampleForm form, Samples *samples) {
    size_t count = def->model->inputs.count;
    *samples = (Samples){.def = def, .flag = source->flag};
    if (count == 0 && source->paths.count)
        return FAIL(INGOT_BAD_OPTION, "the model has no inputs for %s to feed", source->flag);

    TRY_ALLOC(samples->tensors = REGION_NEW(&samples->region, Tensor, count));
    TRY_ALLOC(samples->readers = REGION_NEW(&samples->region, InputReader, count));
    samples->input_count = count;
    for (size_t i = 0; i < count; i++)
        samples->readers[i] = (InputReader){
            def, i, def->model->inputs.items[i], &def->inputs[i], samples->flag, form, source->raw_type};
    for (size_t i = 0; i < source->splits.count; i++)
        TRY(find_parts(samples, &source->splits, &source->splits.items[i]));
    return source->paths.count ? samples_find_files(source, samples) : INGOT_OK;
}

void samples_close(Samples *samples) {
    for (size_t i = 0; i < samples->input_count; i++)
        input_reader_free(&samples->readers[i]);
    region_free(&samples->region);
    *samples = (Samples){0};
}

/* Reads the longer input to its end, so that both counts can be named. */
static Status fail_for_counts(const Samples *samples, InputReader *longer, const InputReader *shorter) {
    size_t count = samples->count;
    for (bool found = true; found; count++)
        TRY(input_reader_next(longer, false, &found));
    return FAIL(INGOT_BAD_INPUT, "%s has %zu samples for '%s', but %zu for '%s'", samples->flag, count,
                longer->input->name, samples->count, shorter->input->name);
}

Status samples_next(Samples *samples, bool wanted, const Sample **sample) {
    InputReader *ended = NULL, *going = NULL;
    for (size_t i = 0; i < samples->input_count; i++) {
        InputReader *reader = &samples->readers[i];
        if (reader->repeats) continue;
        bool found;
        TRY(input_reader_next(reader, wanted || samples->count == 0, &found));
        if (!found && samples->count == 0)
            return FAIL(INGOT_BAD_INPUT, "%s has no usable sample for input '%s'", samples->flag,
                        reader->input->name);
        reader->repeats = !found && samples->count == 1;
        if (found) samples->tensors[i] = reader->sample;
        if (!reader->repeats) *(found ? &going : &ended) = reader;
    }
    if (going && ended) return fail_for_counts(samples, going, ended);
    samples->count += going != NULL;
    samples->latest = (Sample){samples->readers[0].frame, samples->tensors};
    *sample = going ? &samples->latest : NULL;
    return INGOT_OK;
}

Status samples_read_call(Samples *samples, const ListedInputs *line) {
    for (size_t i = 0; line && i < samples->input_count; i++) {
        input_reader_rewind(&samples->readers[i]);
        samples->readers[i].files.count = 0;
    }
    if (line) TRY(samples_add_line(samples, line));
    for (size_t i = 0; i < samples->input_count; i++) {
        TRY(input_reader_read_all(&samples->readers[i]));
        samples->tensors[i] = samples->readers[i].sample;
    }
    return INGOT_OK;
}

void samples_rewind(Samples *samples) {
    samples->count = 0;
    for (size_t i = 0; i < samples->input_count; i++) {
        input_reader_rewind(&samples->readers[i]);
        samples->readers[i].quiet = true;
    }
}

size_t samples_expected_count(const Samples *samples) {
    size_t left = 0;
    for (size_t i = 0; i < samples->input_count; i++)
        if (samples->readers[i].known_left > left) left = samples->readers[i].known_left;
    return samples->count + left;
}

size_t samples_skipped_count(const Samples *samples) {
    size_t count = 0;
    for (size_t i = 0; i < samples->input_count; i++)
        count += samples->readers[i].skipped_count;
    return count;
}
