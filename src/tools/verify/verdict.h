/* What `verify` makes of its comparison: the limits that apply, and the parts of its result. */
#pragma once

#include "accuracy/compare.h"
#include "accuracy/layers.h"
#include "tools/options/options.h"

/* The options, or else the row for the arithmetic that is compared. */
Tolerances tolerances_choose(const VerifyConfig *config, const Engine *engine, bool on_pictures,
                             bool device_rounds, const Answers *answers);

/* These give NULL if memory runs out. The last has all layers, or the first few where the error grows. */
json_t *outputs_to_json(const Comparison *comparison, const Tolerances *limits);
json_t *answers_to_json(const Comparison *comparison, const Tolerances *limits, ingot_task task);
json_t *layers_to_json(const LayerError *layers, size_t count, bool all);
