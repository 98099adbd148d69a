#include "runtime/streams/statistics.h"

#include <math.h>

static int bucket_of(double ms) {
    double position = (log2(ms) - LATENCY_FIRST_OCTAVE) * LATENCY_BUCKETS_PER_OCTAVE;
    return position > 0 ? (int)fmin(position, LATENCY_BUCKETS - 1) : 0;
}

double latency_bucket_ms(int bucket) {
    return exp2((bucket + 0.5) / LATENCY_BUCKETS_PER_OCTAVE + LATENCY_FIRST_OCTAVE);
}

static void widen(LatencyHistogram *histogram, double min_ms, double max_ms) {
    histogram->min_ms = histogram->count ? fmin(histogram->min_ms, min_ms) : min_ms;
    histogram->max_ms = histogram->count ? fmax(histogram->max_ms, max_ms) : max_ms;
}

void latency_add(LatencyHistogram *histogram, double ms) {
    widen(histogram, ms, ms);
    histogram->count++;
    histogram->sum_ms += ms;
    histogram->buckets[bucket_of(ms)]++;
}

void latency_merge(LatencyHistogram *into, const LatencyHistogram *from) {
    if (from->count == 0) return;
    widen(into, from->min_ms, from->max_ms);
    into->count += from->count;
    into->sum_ms += from->sum_ms;
    for (int i = 0; i < LATENCY_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
}

double latency_mean(const LatencyHistogram *histogram) {
    return histogram->count ? histogram->sum_ms / (double)histogram->count : 0;
}

/* The sample that would be at `rank` if all were sorted. */
static double sample_at(const LatencyHistogram *histogram, uint64_t rank) {
    if (rank + 1 >= histogram->count) return histogram->max_ms;
    if (rank == 0) return histogram->min_ms;
    int bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; seen <= rank;)
        seen += histogram->buckets[++bucket];
    return fmin(fmax(latency_bucket_ms(bucket), histogram->min_ms), histogram->max_ms);
}

double latency_percentile(const LatencyHistogram *histogram, double percent) {
    if (histogram->count == 0) return 0;
    double rank, fraction = modf(percent / 100 * (double)(histogram->count - 1), &rank);
    double below = sample_at(histogram, (uint64_t)rank), above = sample_at(histogram, (uint64_t)rank + 1);
    return below + (above - below) * fraction;
}

static void cover(Statistics *statistics, double first_ms, double last_ms) {
    statistics->first_ms = statistics->latency.count ? fmin(statistics->first_ms, first_ms) : first_ms;
    statistics->last_ms = fmax(statistics->last_ms, last_ms);
}

void statistics_add_call(Statistics *statistics, double made_ms, double started_ms, double ended_ms) {
    cover(statistics, made_ms, ended_ms);
    statistics->queued_ms += started_ms - made_ms;
    latency_add(&statistics->latency, ended_ms - made_ms);
}

void statistics_merge(Statistics *into, const Statistics *from) {
    if (from->latency.count) cover(into, from->first_ms, from->last_ms);
    into->inferences += from->inferences;
    into->frames += from->frames;
    into->dropped += from->dropped;
    into->queued_ms += from->queued_ms;
    latency_merge(&into->latency, &from->latency);
}

ingot_stats statistics_summary(const Statistics *statistics) {
    const LatencyHistogram *latency = &statistics->latency;
    double wall_ms = statistics->last_ms - statistics->first_ms;
    return (ingot_stats){
        .inferences = statistics->inferences,
        .frames = statistics->frames,
        .dropped = statistics->dropped,
        .mean_batch =
            statistics->inferences ? (double)statistics->frames / (double)statistics->inferences : 0,
        .fps = wall_ms > 0 ? (double)statistics->frames * 1e3 / wall_ms : 0,
        .queued_ms = latency->count ? statistics->queued_ms / (double)latency->count : 0,
        .min_ms = latency->min_ms,
        .mean_ms = latency_mean(latency),
        .p50_ms = latency_percentile(latency, 50),
        .p90_ms = latency_percentile(latency, 90),
        .p95_ms = latency_percentile(latency, 95),
        .p99_ms = latency_percentile(latency, 99),
        .max_ms = latency->max_ms,
    };
}
