/* Engines for a build's own use. */
#pragma once

#include "runtime/engine.h"

typedef LIST(uint32_t) ValueIds;

/* An untuned CPU engine for `model` with the engine definition's recipes and decoder, which must outlive it.
 * It takes the model's own tensors, and returns the `exposed` values after the outputs. Those would mislead
 * its decoder, so it predicts only if that is NULL. */
Status scratch_engine_create(const EngineDef *def, const Graph *model, const ValueIds *exposed, int threads,
                             Engine **engine);
