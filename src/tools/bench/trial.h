/* One engine, loaded afresh and timed in one setting. */
#pragma once

#include "tools/bench/load_generator.h"

/* A zero gives the default. */
typedef struct BenchSetting {
    int threads, streams, batch;
    bool for_scaling; /* only for the report's chart of streams: brief, unpaced and without details */
} BenchSetting;

/* Zeroed, it is empty. */
typedef struct BenchTrial {
    BenchSetting setting;
    json_t *result;  /* as it is emitted */
    json_t *profile; /* the layers and the device's roofline, if any option wants them */
    json_t *int8;    /* what quantizing found, or NULL */
    Statistics all;  /* of the streams together */
    Timings timings;
    double start_ms, loaded_ms, timing_ms; /* when loading began and ended, and the timed calls began */
} BenchTrial;

/* Free the trial whether or not this succeeds. */
Status trial_run(const ToolCall *call, const char *path, BenchSetting setting, BenchTrial *trial);
void trial_free(BenchTrial *trial);

static inline int result_stream_count(const json_t *result) {
    return (int)json_array_size(json_object_get(result, "streams"));
}
