/* Engine definitions for the compiler's and the tools' own runs. */
#pragma once

#include "runtime/file/engine_def.h"

/* One with a copy of `model`, and with the inputs, decoder and config of `original`, which must outlive it.
 * Destroy it whether or not this succeeds. */
Status engine_def_with_model(const EngineDef *original, const Graph *model, EngineDef **copy);

/* As if the first image input were the frame. `inputs` are the model's own tensors, or NULL for the opt
 * shapes. */
Placement engine_def_own_placement(const EngineDef *def, const Tensor *inputs);

/* A job with that placement and the default options. Set its `outputs`. */
Status engine_def_decode_job(const EngineDef *def, const Tensor *inputs, DecodeJob *job);
