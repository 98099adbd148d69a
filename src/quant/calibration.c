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
    LIST_FREE(&calibration->origins);
    *calibration = (Calibration){0};
}

size_t calibration_count(const Calibration *calibration, SampleSet set) {
    if (set == SAMPLES_HELD_OUT && calibration->held_count) return calibration->held_count;
    return calibration->count - calibration->held_count;
}

bool calibration_includes(const Calibration *calibration, SampleSet set, size_t sample) {
    size_t held = calibration->held_count, count = calibration->count;
    bool is_held = (sample + 1) * held / count > sample * held / count;
    return held == 0 || is_held == (set == SAMPLES_HELD_OUT);
}

Status calibration_each(Calibration *calibration, SampleSet set, size_t most, const char *stage,
                        SampleVisitor visit, void *context) {
    SCOPED_POINTER(samples_rewind) Samples *samples = &calibration->samples;
    size_t total = calibration_count(calibration, set);
    if (total > most) total = most;
    for (size_t sample = 0, done = 0; done < total; sample++) {
        bool wanted = calibration_includes(calibration, set, sample);
        TRY(report_progress(stage, done, total));
        const Sample *next;
        TRY(samples_next(samples, wanted, &next));
        if (!next) return FAIL(INGOT_IO_ERROR, "%s changed during the build", samples->readers[0].file);
        if (wanted) TRY(visit(context, next->tensors));
        done += wanted;
    }
    return report_progress(stage, total, total);
}
