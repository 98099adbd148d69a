/* What a build does only for a GPU. */
#pragma once

#include "build/config.h"
#include "runtime/file/engine_def.h"

#define CUDA_IS_EXPERIMENTAL                                                                                 \
    "Ingot's CUDA path is experimental: it has not yet run on hardware. Check engines with `ingot verify`"

/* Sets the definition's device from the config. */
Status gpu_build_choose(const BuildConfig *config, EngineDef *def);

/* After an engine has missed its tolerance: changes to exact float32, unless the user chose the precision. */
bool gpu_build_fall_back(const BuildConfig *config, EngineDef *def);

/* Runs the tuned model on the device and on the CPU, and compares the outputs. Then keeps its compiled
 * kernels in the engine definition. `samples` have the opt shapes, which this changes. */
Status gpu_build_finish(EngineDef *def, Device *device, Tensor *samples);
