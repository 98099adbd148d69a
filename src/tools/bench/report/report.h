/* The performance report: one page, without scripts or outside requests. This side gathers figures as JSON,
 * and the .html and .css files beside it do all the wording and drawing. */
#pragma once

#include "tools/bench/trial.h"

/* One engine's part, from a trial with details and the results for its chart of streams. NULL if memory runs
 * out. */
json_t *report_section(const BenchTrial *trial, const json_t *scaling);

/* `results` are of every engine and setting. */
Status report_write(const char *path, const json_t *results, json_t *sections);
