/* The build pipeline: the front (read, edit, shapes, recipes, decoder), then precision, then tuning. */
#pragma once

#include "build/config.h"
#include "build/tune.h"

/* Compiles the ONNX file at `path`. For `storing` in an engine file, it must at least have a plan; otherwise
 * it is planned only if the config asks for tuning. The caller destroys the engine definition. */
Status compile(const char *path, const BuildConfig *config, bool storing, EngineDef **def,
               TuneSummary *summary);
