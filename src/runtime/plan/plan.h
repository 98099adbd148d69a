/* A plan is a model lowered for concrete shapes: specialized, optimized, laid out and given tactics. It is
 * never stored. Where later shapes depend on data, it covers one segment and leads on to a stage for the
 * rest. */
#pragma once

#include <stdatomic.h>

#include "backend/backend.h"
#include "backend/choices.h"
#include "passes/specialize.h"
#include "runtime/file/engine_def.h"
#include "runtime/plan/result.h"

enum {
    PLANS_PER_STAGE = 16
};

typedef struct Plan Plan;

/* A graph, and the plans most recently used for it. Thread-safe. */
typedef struct Stage {
    const Graph *graph;
    bool gated; /* see specialize.h */
    pthread_mutex_t lock;
    Plan *plans[PLANS_PER_STAGE]; /* the latest first */
} Stage;

struct Plan {
    atomic_int references;
    ShapeKey key;
    Device *device;
    Graph *graph;
    Schedule schedule;
    int64_t items; /* the schedule runs this many times, each on one item of the batch; or once, on all */
    Graph *rest;   /* NULL if this plan gives the model's outputs */
    Stage next;    /* for `rest` */
};

/* Opens the CPU if `settings` is NULL. */
Status device_open(const DeviceSettings *settings, Device **device);

/* Opens the device that the engine definition was built for or, if it is given, the one called `name`. */
Status device_open_for(const EngineDef *def, const char *name, Device **device);

/* The step under which an engine definition's choices say whether a batch runs item by item. */
#define BATCH_SIGNATURE "the batch"

/* The steps have no tactics yet. */
Status plan_create(Device *device, const EngineDef *def, const Graph *graph, const Tensor *inputs,
                   Plan **created);
void plan_release(Plan *plan); /* ignores NULL */

/* Gives each step the engine definition's choice where that still applies, else the tactic that is expected
 * to be best. */
Status plan_prepare(Plan *plan, const EngineDef *def);

/* The type and shape of an output, for the whole batch. */
Tensor plan_output(const Plan *plan, size_t index);

/* If `times_ms` is not NULL it receives the time of each step. */
Status plan_run(const Plan *plan, Queue *queue, const Tensor *inputs, const Tensor *outputs,
                double *times_ms);

void stage_init(Stage *stage, const Graph *graph);
void stage_destroy(Stage *stage);

/* Finds or makes the prepared plan for these inputs; the caller releases it. `key` is scratch. */
Status stage_plan(Stage *stage, Device *device, const EngineDef *def, const Tensor *inputs, ShapeKey *key,
                  Plan **result);
