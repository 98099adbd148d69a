/* The performance report: one page, without scripts or outside requests. This side gathers figures as JSON,
 * and the .html and .css files beside it do all the wording and drawing. */
#pragma once

#include "tools/bench/trial.h"

/* One engine's part, from a trial with details and the results for its chart of streams. NULL if memory runs
 * out. */
json_t *report_section(const BenchTrial *trial, const json_t *scaling);

/* `results` are of every engine and setting. */
Status report_write(const char *path, const json_t *results, json_t *sections);

/* ---- charts.c. Each chart is NULL if memory runs out. ---- */

double largest_figure(const json_t *list, const char *key); /* of its objects, or 0 */
json_t *chart_latency(const LatencyHistogram *latency);
json_t *chart_memory(const BenchTrial *trial);
json_t *chart_streams(const json_t *results); /* which differ in their number of streams */

/* These keep each layer's own object as its mark's "layer". */
json_t *chart_layers(const json_t *layers);
json_t *chart_roofline(const json_t *profile);
