/* A stream runs one call at a time, with its own threads and working memory. */
#pragma once

#include "runtime/plan/plan.h"

typedef struct Stream Stream;

Status stream_create(Device *device, int threads, Stream **created);
void stream_destroy(Stream *stream); /* ignores NULL */

Pool *stream_pool(Stream *stream);

/* Gives memory to each input whose data is NULL, and `scratch_bytes` for the recipes that will fill them. The
 * stream keeps it between calls; it is valid until the next call of this function. */
Status stream_stage(Stream *stream, Tensor *inputs, size_t count, size_t scratch_bytes, void **scratch);

/* Sees each segment of a run first, and may run it any number of times. */
typedef struct Observer {
    Status (*see)(void *context, Plan *plan, Queue *queue, const Tensor *inputs, const Tensor *outputs);
    void *context;
} Observer;

typedef struct RunOptions {
    const Observer *observer;
    const Tensor *bound;       /* the caller's buffers for the outputs; see result.h */
    const FrameSource *frames; /* for the inputs that have no data, on a device that runs recipes */
} RunOptions;

/* Runs the stage's graph, one segment after another, and fills the empty `outputs`. `options` may be NULL. */
Status stream_run(Stream *stream, Stage *stage, const EngineDef *def, const Tensor *inputs,
                  const RunOptions *options, TensorList *outputs);
