/* Choosing the postprocessing (task, head and class names): from the options and, where they are silent, from
 * the metadata. */
#pragma once

#include "build/config.h"
#include "runtime/file/engine_def.h"

/* Needs the definition's shapes and recipes. `guessed` is from shapes_resolve. */
Status decoder_choose(const BuildConfig *config, EngineDef *def, int guessed);
