#include "quant/calibration.h"

#include "base/report.h"

Status calibration_open(const DataSource *source, const EngineDef *def, bool quiet,
                        Calibration *calibration) {
    *calibration = (Calibration){0};
    Samples *samples = &calibration->samples;
    TRY(samples_open(source, def, AS_MODEL_TAKES, samples));
    for (size_t i = 0; i < samples->input_count; i++)
        samples->readers[i].quiet = quiet;
    return calibration_validate(calibration, quiet);
}

void calibration_close(Calibration *calibration) {
    samples_close(&calibration->samples);
    LIST_FREE(&calibration->records);
    map_free(&calibration->originals);
    *calibration = (Calibration){0};
}

/* Whether `place` is one of `some` that are spread evenly over `all`. */
static bool is_picked(size_t place, size_t some, size_t all) {
    return (place % all + 1) * some / all > place % all * some / all;
}

void calibration_split(Calibration *calibration, size_t held_count, size_t most_fitted, size_t round) {
    size_t all = calibration->distinct_count, rest = all - held_count, place = round, rest_place = 0;
    for (size_t i = 0; i < calibration->count; i++) {
        SampleRecord *record = &calibration->records.items[i];
        if (record->is_copy) {
            const SampleRecord *original = map_get(&calibration->originals, record->digest);
            record->sets = original->sets & SAMPLES_TO_FIT;
            continue;
        }
        if (is_picked(place, held_count, all)) {
            record->sets = SAMPLES_HELD_OUT;
        } else {
            bool fits = rest <= most_fitted || is_picked(rest_place++, most_fitted, rest);
            record->sets = (fits ? SAMPLES_TO_FIT : 0) |
                           (is_picked(place + all - 1, held_count, all) ? SAMPLES_TO_CHOOSE : 0);
        }
        place++;
    }
}

size_t calibration_count(const Calibration *calibration, SampleSet set) {
    size_t count = 0;
    for (size_t i = 0; i < calibration->count; i++)
        count += (calibration->records.items[i].sets & set) != 0;
    return count;
}

Status calibration_each(Calibration *calibration, SampleSet set, size_t most, const char *stage,
                        SampleVisitor visit, void *context) {
    SCOPED_POINTER(samples_rewind) Samples *samples = &calibration->samples;
    size_t total = calibration_count(calibration, set);
    if (total > most) total = most;
    for (size_t sample = 0, done = 0; done < total; sample++) {
        bool wanted = calibration->records.items[sample].sets & set;
        TRY(report_progress(stage, done, total));
        const Sample *next;
        TRY(samples_next(samples, wanted, &next));
        if (!next) return FAIL(INGOT_IO_ERROR, "%s changed during the build", samples->readers[0].file);
        if (wanted) TRY(visit(context, next->tensors));
        done += wanted;
    }
    return report_progress(stage, total, total);
}
