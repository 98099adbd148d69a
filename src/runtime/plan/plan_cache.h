/* A graph's most recently used plans, keyed by the shapes of its inputs. Thread-safe. */
#pragma once

#include "passes/specialize.h"
#include "runtime/file/engine_def.h"

enum {
    PLAN_CACHE_SIZE = 16
};

typedef struct Plan Plan;

typedef struct PlanCache {
    const Graph *graph;
    bool has_dynamic_nodes; /* then the key depends on the inputs' data too; see specialize.h */
    pthread_mutex_t lock;
    Plan *plans[PLAN_CACHE_SIZE]; /* the latest first */
} PlanCache;

void plan_cache_init(PlanCache *cache, const Graph *graph);
void plan_cache_destroy(PlanCache *cache);

/* Finds or makes the prepared plan for these inputs; the caller releases it. `key` is scratch. */
Status plan_cache_get(PlanCache *cache, Device *device, const EngineDef *def, const Tensor *inputs,
                      ShapeKey *key, Plan **result);
