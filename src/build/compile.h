/* The build pipeline: read, edit, simplify, settle shapes, recipes and decoder, tune. */
#pragma once

#include "build/tune.h"
#include "tools/options/options.h"

/* Compiles the ONNX file at `path`. For `storing` in an engine file, it is tuned by default and must at least
 * have a plan; otherwise it is tuned only if the options ask. The caller destroys the engine definition. */
Status compile(const char *path, const Options *options, bool storing, EngineDef **def, TuneSummary *summary);
