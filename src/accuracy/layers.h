/* Where an engine departs from its source model. Values are paired by name, and only those that the engine's
 * own plan computes are looked at, so that its fused kernels stay fused. */
#pragma once

#include "accuracy/scratch_engine.h"

typedef struct LayerError {
    const char *value;
    Texts nodes;               /* of the model, that the layer stands for */
    double error, input_error; /* relative L2 errors; the second is the most among the values that it reads */
    bool grows;                /* by several times, to a level that matters in this model */
} LayerError;

/* Gives the layers in the order in which they run, in `region`. They are compared a group at a time, so that
 * memory is bounded. */
Status layers_compare(Engine *engine, const Graph *source, const Sample *sample, Region *region,
                      LayerError **layers, size_t *count);
