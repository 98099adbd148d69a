/* One call on its way through an engine: checked on the caller's thread, run on a stream, then decoded. */
#pragma once

#include "runtime/engine.h"
#include "runtime/plan/feed.h"
#include "vision/decode/decode.h"

typedef struct Job {
    Engine *engine;
    Region region;
    Tensor *inputs;      /* the model's; one that has a feed gets its data when the job runs */
    Feed *feeds;         /* NULL if no input is made from a frame */
    const Tensor *bound; /* the caller's output buffers, or NULL */
    DecodeJob decoding;  /* its decoder is NULL for a call on tensors */
    bool on_device;      /* some of the caller's memory is, so the host cannot batch it */
    int64_t frames;
    double made_ms, started_ms;

    /* The dispatcher's. */
    struct Job *next;
    ingot_callback done;
    void *context;
    pthread_cond_t *turn; /* wakes a caller that will run the job itself */
    bool bounded;         /* it counts towards the queue's size, and may be dropped */
    bool batchable, cancelled;
} Job;

/* Checks the request. Unless `copies`, the job keeps pointing into it. Free the job's region whether or not
 * this succeeds. */
Status job_prepare(Job *job, Engine *engine, const ingot_request *request, bool copies);

/* Runs the recipes into the stream's staging memory. */
Status job_feed(Job *job, Stream *stream);

/* Feeds and runs. The result has only its outputs. */
Status job_run(Job *job, Stream *stream, ingot_result **result);

/* Adds the predictions, if the job was given frames. */
Status job_decode(Job *job, ingot_result *result);
