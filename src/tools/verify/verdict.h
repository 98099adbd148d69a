/* What `verify` makes of its measures: limits, and the result. */
#pragma once

#include "accuracy/agreement.h"
#include "accuracy/difference.h"
#include "accuracy/drift.h"
#include "accuracy/layers.h"
#include "tools/tool.h"

typedef struct Tolerances {
    double min_cosine, max_error;
    double range_floor;                         /* see difference_worst() */
    double max_noise, max_drift, min_agreement; /* NaN where they do not apply */
} Tolerances;

/* What an engine with a task makes of both sides' outputs. A zeroed Answers is empty. */
typedef struct Answers {
    Agreement agreement;
    AnswerDrift drift;
} Answers;

/* The options, or else defaults for the arithmetic that is compared. */
Tolerances tolerances_choose(const VerifyConfig *config, const Engine *engine, bool on_pictures,
                             bool device_rounds, const Answers *answers);

/* Why output `index` fails, or "" if it passes. The text lasts until the end of the full expression. */
typedef struct Problem {
    char text[512];
} Problem;
Problem output_problem(const Engine *engine, const Difference *differences, size_t index, Tolerances limits);

Problem answers_problem(const Answers *answers, Tolerances limits);

/* These give NULL if memory runs out. */
json_t *outputs_to_json(const Engine *engine, const Difference *differences, Tolerances limits);
json_t *answers_to_json(ingot_task task, const Answers *answers, Tolerances limits);

/* All layers, or the first few where the error grows. */
json_t *layers_to_json(const LayerError *layers, size_t count, bool all);
