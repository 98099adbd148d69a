/* Outputs that were computed elsewhere, on a device or by the training code,
 * read one sample after another. */
#pragma once

#include "base/path.h"
#include "data/npy.h"
#include "runtime/engine.h"

typedef struct RecordedArray RecordedArray;

/* A zeroed RecordedOutputs is closed. */
typedef struct RecordedOutputs {
    const char *path;
    const Engine *engine;
    Region region, part_region;
    Paths parts;     /* files or folders, each with all outputs of one or more samples */
    Paths raw_names; /* of each output's file in a folder */
    size_t next_part, sample_count;
    RecordedArray *tracks; /* one for each output, in the present part */
    Tensor *outputs;       /* of the present sample */
} RecordedOutputs;

/* `path` is a .npy or .npz file, or a folder of those, of Result_N folders, or of a file for each output.
 * Close the recording whether or not this succeeds. */
Status recording_open(const char *path, const Engine *engine, RecordedOutputs *recording);

/* Fills `outputs` with the next sample, cut by the shapes of `like`. An array that has no such part is given
 * whole. */
Status recording_next(RecordedOutputs *recording, const Tensor *like);

/* Fails if samples are left. */
Status recording_check_end(const RecordedOutputs *recording);
void recording_close(RecordedOutputs *recording);
