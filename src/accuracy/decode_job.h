/* Decoding a model's outputs where there is no frame. */
#pragma once

#include "runtime/file/engine_def.h"

/* A job with the default options, placed as if the first image input were the frame. `inputs` are the model's
 * own tensors, or NULL for the opt shapes. Set its `outputs`. */
Status engine_def_decode_job(const EngineDef *def, const Tensor *inputs, DecodeJob *job);
