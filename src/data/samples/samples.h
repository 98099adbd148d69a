/* The one way from files to tensors: images, video, folders, arrays and input lists, as one call's inputs
 * after another. Only one sample is in memory at a time. */
#pragma once

#include "data/input_list.h"
#include "data/samples/input_reader.h"
#include "edit/edits.h"

/* The data that one option names. */
typedef struct DataSource {
    const char *flag; /* for messages: "--calib" */
    Texts paths;      /* each is PATH or INPUT=PATH, which only the model's inputs can tell apart */
    Splits splits;    /* of the model, so that the data for a whole input can feed its parts */
    RawType raw_type;
} DataSource;

/* What one call is given: a frame, or else a tensor for each input. */
typedef struct Sample {
    const ingot_frame *frame;
    const Tensor *tensors;
} Sample;

/* A zeroed Samples is empty. */
typedef struct Samples {
    Region region;
    const EngineDef *def; /* its inputs must stay as they are while this is open */
    const char *flag;     /* for messages */
    InputReader *readers; /* one for each input */
    size_t input_count;
    size_t count; /* read since the start */
    Tensor *tensors;
    Sample latest;
} Samples;

/* Finds each input's files in `source`. Close it whether or not this succeeds. */
Status samples_open(const DataSource *source, const EngineDef *def, SampleForm form, Samples *samples);
void samples_close(Samples *samples);

/* The sample is valid until the next call, and NULL after the last. Unless it is `wanted`, its elements may
 * be left out. An input with one sample goes with every sample of the others. */
Status samples_next(Samples *samples, bool wanted, const Sample **sample);

/* For AS_ONE_CALL, in place of samples_next: fills `tensors` from the files of `line` or, if that is NULL,
 * from the source's. */
Status samples_read_call(Samples *samples, const ListedInputs *line);

/* Starts again, and does not repeat its notes and warnings. */
void samples_rewind(Samples *samples);
RELEASES(Samples, samples_rewind)

/* How many there are in all, as far as is known yet. */
size_t samples_expected_count(const Samples *samples);

/* Of unreadable pictures, since the start. */
size_t samples_skipped_count(const Samples *samples);

/* ---- files.c ---- */

Status samples_find_files(const DataSource *source, Samples *samples);
Status samples_add_line(Samples *samples, const ListedInputs *line);
