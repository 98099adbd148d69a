/* The load generator: a thread for each stream calls the engine, back to back or at a camera's pace. */
#pragma once

#include "base/os/usage.h"
#include "runtime/streams/statistics.h"
#include "tools/bench/workload.h"

enum {
    RUN_SLICES = 10,
    MOST_RECORDED_CALLS = 10000
};

typedef struct LoadSpec {
    const char *stage; /* for progress */
    int64_t calls;     /* over all streams; whichever of these two comes first ends it */
    double duration_ms;
    double period_ms; /* from when one call is due to the next; 0: as soon as a thread is free */
    bool each_calls;  /* every thread makes one call, whatever those limits */
    bool records;     /* keep the first calls, and the memory over time */
} LoadSpec;

typedef enum FrameStage {
    PREPROCESS,
    INFERENCE,
    DECODE,
    FRAME_STAGE_COUNT
} FrameStage;

extern const char *const frame_stage_names[FRAME_STAGE_COUNT];

/* Moments are by clock_ms. */
typedef struct CallRecord {
    double due_ms, started_ms, ended_ms;
    double stage_ms[FRAME_STAGE_COUNT];
    int stream_id, caller;
} CallRecord;

typedef struct MemoryRecord {
    double at_ms, bytes;
} MemoryRecord;

/* Zeroed, it is empty. */
typedef struct Timings {
    Usage usage;
    double last_start_ms; /* how far into the run the last call got its stream */
    Statistics *streams;  /* one for each */
    LatencyHistogram stages[FRAME_STAGE_COUNT];
    struct {
        double sum_ms, count;
    } slices[RUN_SLICES]; /* the latencies of each part of the run */
    LIST(CallRecord) calls;
    LIST(MemoryRecord) memory;
} Timings;

/* Makes at least one call. It replaces the timings of a load without records, apart from the memory, to which
 * it adds. */
Status load_generate(Engine *engine, const Workload *workload, const LoadSpec *load, Timings *timings);

Status timings_note_memory(Timings *timings);

/* The standard deviation of the slices' mean latencies, over their mean. NaN if there are too few to tell. */
double timings_noise(const Timings *timings);

void timings_free(Timings *timings);
