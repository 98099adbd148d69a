/* What processes and the whole machine use, as Linux accounts for it. */
#pragma once

#include <stdatomic.h>

#include "base/os/child.h"

typedef struct Usage {
    double wall_ms, user_ms, system_ms;
} Usage;

/* Of this process, with all its threads. */
Usage usage_now(void);
Usage usage_since(Usage start);

/* Of this process. getrusage would not do: its peak includes that of the process that started this one. */
double resident_bytes(void);
double peak_resident_bytes(void);
void reset_peak_resident(void);

/* The time that all processors together have spent on any work, in steps of about 10 ms; NaN if unknown. */
double machine_busy_ms(void);

/* Sleeps until clock_ms() reaches `deadline_ms`, the work is cancelled, or a given `*stop` is set. */
Status sleep_until(double deadline_ms, const atomic_bool *stop);

/* The peak memory of a child and its descendants together. Linux only keeps that of the largest, so the sum
 * is sampled. Zeroed, it has seen nothing. */
typedef struct ProcessTree {
    double peak_bytes, last_sum_bytes, next_sample_ms;
    int sample_count;
} ProcessTree;

/* For ChildSpec.watch, with a ProcessTree as its context. */
void process_tree_watch(void *context, pid_t child);

/* NaN if the child was too brief to tell. */
double process_tree_peak_bytes(const ProcessTree *tree, const ChildEnd *end);
