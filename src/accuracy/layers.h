/* Where an engine departs from its source model. Values are paired by name, and only those that the engine's
 * own plan computes are looked at, so that its fused kernels stay fused. */
#pragma once

#include "data/samples/samples.h"
#include "runtime/engine.h"

/* The `layers` of docs/accuracy.md, in the order in which they run: all, or the first few where the relative
 * L2 error grows. They are compared a group at a time, so that memory is bounded. */
Status layers_compare(Engine *engine, const Graph *source, const Sample *sample, bool all, json_t **layers);
