/* Outputs that were computed elsewhere, on a device or by the training code, read one sample after another.
 */
#pragma once

#include "data/input_list.h"
#include "data/raw.h"

typedef struct RecordedArray RecordedArray;

/* Zeroed, it is closed. */
typedef struct RecordedOutputs {
    const char *path;
    const Graph *model;
    RawType raw_type;
    Region region;
    Texts parts;            /* files or folders, each with all outputs of one or more samples */
    const char **raw_names; /* of each output's file in a folder */
    size_t next_part, sample_count;
    RecordedArray *arrays; /* one for each output, in the present part */
    Tensor *outputs;       /* of the present sample */
} RecordedOutputs;

/* `path` is a .npy or .npz file, or a folder of those, of Result_N folders, or of a file for each output.
 * Close it whether or not this succeeds. */
Status recorded_open(const char *path, const Graph *model, RawType raw_type, RecordedOutputs *recorded);

/* Fills `outputs` with the next sample, cut by the shapes of `like`. An array that has no such part is given
 * whole. */
Status recorded_next(RecordedOutputs *recorded, const Tensor *like);

/* Fails if samples are left. */
Status recorded_check_end(const RecordedOutputs *recorded);
void recorded_close(RecordedOutputs *recorded);
