/* Engines that are called exactly as a given one is, but compute another way or return other values. */
#pragma once

#include "data/samples/samples.h"
#include "runtime/engine.h"

Status sample_run(Engine *engine, const Sample *sample, ingot_result **result);

/* Reads the model that `engine` was built from, with the edits and inputs of that build but otherwise as it
 * was written, and with its inputs and outputs in the engine's order. Destroy it whether or not this
 * succeeds. */
Status reference_model_read(const Engine *engine, const char *path, const EditConfig *edits,
                            const InputConfigs *inputs, Graph **source);

/* Runs `source` node by node on plain kernels or, if that is NULL, the engine's model on the engine's
 * device and kernels. If there are `exposed` values of that graph, they replace its outputs.
 * The twin decodes nothing. */
Status reference_engine_create(const Engine *engine, const Graph *source, Value *const *exposed,
                               size_t exposed_count, Engine **twin);
