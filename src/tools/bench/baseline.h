/* Compares results with those that `bench --json` printed earlier. */
#pragma once

#include "tools/tool.h"

/* Zeroed, it compares nothing. */
typedef struct Baseline {
    const char *path;
    json_t *results;
    double tolerance; /* the slowdown that is allowed where there is no noise */
    bool one_engine;  /* is timed now */
    size_t compared, regressed;
} Baseline;

/* Reads --baseline, if it is given. Free the baseline whether or not this succeeds. */
Status baseline_read(ToolCall *call, Baseline *baseline);
void baseline_free(Baseline *baseline);

/* Adds "baseline" to a result that has a counterpart, and warns of one that has none. */
Status baseline_compare(Baseline *baseline, json_t *result);

/* INGOT_LIMIT_MISSED after any regression, and an error if nothing could be compared. */
Status baseline_verdict(const Baseline *baseline);
