/* From --precision and the options that go with it to the model that an engine stores. */
#pragma once

#include "build/config.h"
#include "runtime/file/engine_def.h"

/* Needs the definition's shapes, recipes, decoder and device. */
Status precision_apply(const BuildConfig *config, EngineDef *def);

/* Tells whether `model` must be quantized to run in `precision`. If not, a quantizer's option that is given,
 * `unused`, is an error or a warning. */
Status precision_needs_quantizer(Precision precision, const Graph *model, const char *unused, bool *needs);
