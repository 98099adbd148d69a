/* A plan is a model lowered for concrete shapes: specialized, optimized, laid out and given tactics. It is
 * never stored. Where later shapes depend on data, it covers one segment of the model, and has a cache of
 * plans for the rest. */
#pragma once

#include <stdatomic.h>

#include "runtime/plan/plan_cache.h"

struct Plan {
    atomic_int references;
    ShapeKey key;
    Device *device;
    Graph *graph;
    Schedule schedule;
    int64_t runs;   /* of the schedule: one for the whole batch, or one for each sample */
    Graph *rest;    /* NULL if this plan gives the model's outputs */
    PlanCache next; /* for `rest` */
};

/* The step under which the tuner records whether a batch runs sample by sample. */
#define BATCH_SIGNATURE "the batch"

/* The steps have no tactics yet. */
Status plan_create(Device *device, const EngineDef *def, const Graph *graph, const Tensor *inputs,
                   Plan **created);
void plan_release(Plan *plan); /* ignores NULL */
RELEASES(Plan, plan_release)

/* Gives each step its tuned tactic where that still applies, and otherwise the one of least estimated cost.
 */
Status plan_prepare(Plan *plan, const EngineDef *def);

/* The type and shape of an output, for the whole batch. */
Tensor plan_output(const Plan *plan, size_t index);

/* If `times_ms` is not NULL it receives the time of each step. */
Status plan_run(const Plan *plan, Queue *queue, const Tensor *inputs, const Tensor *outputs,
                double *times_ms);
