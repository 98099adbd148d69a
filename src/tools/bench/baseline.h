/* Compares results with those that `bench --json` printed earlier. */
#pragma once

#include "tools/tool.h"

typedef struct Baseline {
    const BenchConfig *config;
    const json_t *results; /* from baseline_read */
    size_t compared, regressed;
} Baseline;

/* Appends those of --baseline, if it is given. */
Status baseline_read(ToolCall *call, json_t *results);

/* Adds "baseline" to a result that has a counterpart, and warns of one that has none. */
Status baseline_compare(Baseline *baseline, json_t *result);

/* INGOT_LIMIT_MISSED after any regression, and an error if nothing could be compared. */
Status baseline_verdict(const Baseline *baseline);
