/* Where an engine departs from its source model. Values are paired by name, and only those that the engine's
 * own plan computes are looked at, so that its fused kernels stay fused. */
#pragma once

#include "accuracy/reference_model.h"

typedef struct LayerError {
    const char *value;
    const char **nodes; /* of the model, that the layer stands for */
    size_t node_count;
    double noise,
        input_noise; /* as difference_relative_l2(); the second is the most among the values that it reads */
    bool grows;      /* by several times, to a level that matters in this model */
} LayerError;

/* Gives the layers in the order in which they run, in `region`. They are compared a group at a time, so that
 * memory is bounded. */
Status layers_compare(Engine *engine, const Graph *source, const Sample *sample, Region *region,
                      LayerError **layers, size_t *count);
