/* Counts and latencies of any number of calls, in constant memory. Zeroed structs are empty. No locking. */
#pragma once

#include "ingot.h"

/* Buckets grow by 2^(1/64), so a bucket's middle is within 0.55% of all that it holds, from a quarter of a
 * microsecond to four hours. */
enum {
    LATENCY_BUCKETS_PER_OCTAVE = 64,
    LATENCY_FIRST_OCTAVE = -12,
    LATENCY_BUCKETS = 36 * LATENCY_BUCKETS_PER_OCTAVE
};

typedef struct LatencyHistogram {
    uint64_t count;
    double min_ms, max_ms, sum_ms; /* exact */
    uint64_t buckets[LATENCY_BUCKETS];
} LatencyHistogram;

void latency_add(LatencyHistogram *histogram, double ms);
void latency_merge(LatencyHistogram *into, const LatencyHistogram *from);

/* The time that stands for a bucket's samples. */
double latency_bucket_ms(int bucket);

/* Both give 0 for an empty histogram. `percent` is 0 to 100, and interpolates between samples
 * as NumPy does. */
double latency_mean(const LatencyHistogram *histogram);
double latency_percentile(const LatencyHistogram *histogram, double percent);

typedef struct Statistics {
    uint64_t inferences; /* runs of the model: calls that were batched together share one */
    uint64_t frames;     /* samples in those runs' batches */
    uint64_t dropped;    /* calls that a full queue refused or gave up */
    LatencyHistogram
        latency;      /* of each call that succeeded, from when it was made to when its result was ready */
    double queued_ms; /* the sum of those calls' waits for a stream */
    double first_ms, last_ms; /* by clock_ms: when the first of them was made and the last ended */
} Statistics;

/* Counts a call that was made, given a stream and finished at these times. */
void statistics_add_call(Statistics *statistics, double made_ms, double started_ms, double ended_ms);
void statistics_merge(Statistics *into, const Statistics *from);

/* All but its `size`. */
ingot_stats statistics_summary(const Statistics *statistics);
