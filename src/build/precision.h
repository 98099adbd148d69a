/* From --precision and the options that go with it to the model that an engine stores. */
#pragma once

#include "runtime/file/engine_def.h"
#include "tools/options/options.h"

/* Needs the engine definition's shapes, recipes, decoder and device. */
Status arithmetic_choose(const Options *options, EngineDef *def);
