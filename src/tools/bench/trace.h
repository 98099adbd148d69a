/* Trials as a timeline in the Trace Event format, which Perfetto opens. Each trial is a process, and each of
 * its callers a thread. */
#pragma once

#include "base/os/file.h"
#include "tools/bench/trial.h"

/* Zeroed, it writes nothing. */
typedef struct Trace {
    PendingFile file;
    double origin_ms;
    int trials;
    size_t events;
    bool out_of_memory;
} Trace;

Status trace_begin(const char *path, Trace *trace);
void trace_add(Trace *trace, const BenchTrial *trial);

/* As file_finish. */
Status trace_finish(Trace *trace, Status status);
