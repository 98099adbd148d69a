/* The model that an engine was built from, as the reference to compare the engine with. */
#pragma once

#include "edit/edits.h"
#include "runtime/engine.h"

/* Reads it with the edits and inputs of that build but otherwise as it was written, and with its inputs and
 * outputs in the engine's order. Destroy it whether or not this succeeds. */
Status reference_model_read(const Engine *engine, const char *path, const EditConfig *edits,
                            const InputConfigs *inputs, Graph **source);
