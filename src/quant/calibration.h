/* The samples that --calib names, as the model's own input tensors. Only one is in memory at a time. */
#pragma once

#include "data/samples/samples.h"

/* A zeroed Calibration is empty. */
typedef struct Calibration {
    Samples samples;
    size_t count;      /* of samples */
    size_t held_count; /* of those, the ones that are held out, evenly spread; 0 until the caller sets it */
    Texts origins;     /* each sample's file for the first input */
} Calibration;

/* Finds the data, and reads it once to count it and, unless it is `quiet`, to validate it. Close it whether
 * or not this succeeds. */
Status calibration_open(const DataSource *source, const EngineDef *def, bool quiet, Calibration *calibration);
void calibration_close(Calibration *calibration);

typedef enum SampleSet {
    SAMPLES_TO_FIT,
    SAMPLES_HELD_OUT /* all, if none are */
} SampleSet;

size_t calibration_count(const Calibration *calibration, SampleSet set);
bool calibration_includes(const Calibration *calibration, SampleSet set, size_t sample);

/* `inputs` has a tensor for each of the model's, valid during the call. */
typedef Status (*SampleVisitor)(void *context, const Tensor *inputs);

/* Visits the first `most` of the set, and reports its progress as `stage`. */
Status calibration_each(Calibration *calibration, SampleSet set, size_t most, const char *stage,
                        SampleVisitor visit, void *context);

/* ---- validate.c ---- */

Status calibration_validate(Calibration *calibration, bool quiet);
