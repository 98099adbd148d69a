/* Compares results with those that `bench --json` printed earlier. */
#pragma once

#include "tools/tool.h"

typedef struct Baseline {
    const BenchConfig *config;
    json_t *results; /* NULL without --baseline */
    size_t compared, regressed;
} Baseline;

/* Reads --baseline, if it is given. Release its results whether or not this succeeds. */
Status baseline_read(ToolCall *call, Baseline *baseline);

/* Adds "baseline" to a result that has a counterpart, and warns of one that has none. */
Status baseline_compare(Baseline *baseline, json_t *result);

/* INGOT_LIMIT_MISSED after any regression, and an error if nothing could be compared. */
Status baseline_verdict(const Baseline *baseline);
