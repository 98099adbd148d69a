/* Engines and runs for Ingot's own use: in calibration, in tuning, and on either side of a comparison. */
#pragma once

#include "data/samples/samples.h"
#include "runtime/engine.h"

typedef LIST(uint32_t) ValueIds;

/* An untuned CPU engine for `model`, with the recipes and decoder of `def`, which must outlive it. It takes
 * the model's own tensors, and returns the `exposed` values after the outputs. Those would mislead its
 * decoder, so it predicts only if that is NULL. */
Status scratch_engine_create(const EngineDef *def, const Graph *model, const ValueIds *exposed, int threads,
                             Engine **engine);

/* Runs `model` once on such an engine. */
Status scratch_run(const Graph *model, const Tensor *inputs, int threads, ingot_result **result);

/* Gives a copy the device, tactics and kernels of `def`. */
Status scratch_take_tactics(const EngineDef *def, EngineDef *copy);

/* An engine that is called as `original` is, and decodes nothing. With a `reference` model it is the
 * reference engine, which runs that node by node on reference kernels. With NULL, it runs the original's
 * model on the same device and tactics. `exposed` values of whichever model, unless NULL, replace the
 * outputs. */
Status scratch_engine_like(const Engine *original, const Graph *reference, const ValueIds *exposed,
                           Engine **engine);

Status sample_run(Engine *engine, const Sample *sample, ingot_result **result);

/* Runs a definition that is still being built once, on a device that is open already. Its plans stay in the
 * cache. `observer` may be NULL. */
Status scratch_run_on(Device *device, PlanCache *cache, const EngineDef *def, const Tensor *inputs,
                      const Observer *observer, TensorList *outputs);
