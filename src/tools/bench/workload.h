/* What each timed call is given: tensors, or frames that go through the recipe and the decoder too. */
#pragma once

#include "tools/tool.h"

typedef struct Workload {
    Tensor *tensors; /* with frames: samples in the shapes that the first frame gives, for timing layers */
    ingot_frame *frames; /* NULL, or one for each input of each picture; the pictures take turns */
    size_t picture_count;
    Samples arrays; /* that hold the tensors of --input */
    ingot_predict_options decoding;
    int64_t batch; /* frames in a call; a picture is given this many times, for the engine to batch */
} Workload;

bool workload_has_frames(const Options *options);

/* From --input, or else samples. `source_size` is that of sample frames, or NULL. Close its `arrays`
 * whether or not this succeeds; the rest lies in the call's region. */
Status workload_create(ToolCall *call, const char *path, Engine *engine, const FrameSize *source_size,
                       Workload *workload);

/* Makes call number `number`. */
Status workload_call(const Workload *workload, Engine *engine, size_t number, ingot_result **result);
