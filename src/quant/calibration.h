/* The samples that --calib names, as the model's own input tensors. Only one is in memory at a time. */
#pragma once

#include "base/map.h"
#include "data/samples/samples.h"

/* What a sample is used for. One that is held out has no other use. */
typedef enum SampleSet {
    SAMPLES_TO_FIT = 1,    /* ranges and rounding */
    SAMPLES_TO_CHOOSE = 2, /* the layers that stay in float */
    SAMPLES_HELD_OUT = 4   /* the verdict and its figures */
} SampleSet;

typedef struct SampleRecord {
    const char *file;   /* for the first input; of a batch, its last */
    const char *digest; /* of its tensors */
    bool is_copy;       /* of an earlier one */
    unsigned sets;
} SampleRecord;

/* A zeroed Calibration is empty. */
typedef struct Calibration {
    Samples samples;
    size_t count, distinct_count; /* of samples */
    LIST(SampleRecord) records;
    Map originals; /* by digest, the first record that has it */
} Calibration;

/* Finds the data, and reads it once to count it and, unless it is `quiet`, to validate it. Close it whether
 * or not this succeeds. */
Status calibration_open(const DataSource *source, const EngineDef *def, bool quiet, Calibration *calibration);
void calibration_close(Calibration *calibration);

/* Until this is called, all samples are to fit. Holds out `held_count` distinct ones, evenly spread, and no
 * copy of those is used. The sample after each chooses, and up to `most_fitted` of all the others fit. Each
 * `round` moves the pattern back by one, so that those that were held out now choose. */
void calibration_split(Calibration *calibration, size_t held_count, size_t most_fitted, size_t round);

size_t calibration_count(const Calibration *calibration, SampleSet set);

/* `inputs` has a tensor for each of the model's, valid during the call. */
typedef Status (*SampleVisitor)(void *context, const Tensor *inputs);

/* Visits the first `most` of the set, and reports its progress as `stage`. */
Status calibration_each(Calibration *calibration, SampleSet set, size_t most, const char *stage,
                        SampleVisitor visit, void *context);

/* ---- validate.c ---- */

Status calibration_validate(Calibration *calibration, bool quiet);
