/* One engine, loaded afresh and timed in one setting. */
#pragma once

#include "tools/bench/callers.h"

/* A zero gives the default. */
typedef struct Setting {
    int threads, streams, batch;
    bool aside; /* only for the report's chart of streams: brief, unpaced and without details */
} Setting;

/* Zeroed, it is empty. */
typedef struct Trial {
    json_t *result;  /* as it is emitted */
    json_t *profile; /* the layers and the device's limits, if any option wants them */
    json_t *int8;    /* what quantizing found, or NULL */
    Statistics all;  /* of the streams together */
    Timings timings;
    double start_ms, loaded_ms, timing_ms; /* when loading began and ended, and the timed calls began */
} Trial;

/* Free the trial whether or not this succeeds. */
Status trial_run(const Call *call, const char *path, Setting setting, Trial *trial);
void trial_free(Trial *trial);
