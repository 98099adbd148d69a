/* Where each chart's marks go; the templates draw them. Each gives NULL if memory runs out. */
#pragma once

#include "tools/bench/trial.h"

json_t *chart_latency(const LatencyHistogram *latency);
json_t *chart_memory(const BenchTrial *trial);

/* `results` differ in their number of streams. */
json_t *chart_streams(const json_t *results);

/* These keep each layer's own object as its mark's "layer". */
json_t *chart_layers(const json_t *layers);
json_t *chart_roofline(const json_t *profile);
