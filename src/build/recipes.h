/* Choosing each input's preprocessing: from the options and, where they are silent, from the metadata. */
#pragma once

#include "edit/input_config.h"
#include "runtime/file/engine_def.h"

/* Needs the definition's shapes. An input about which nothing is known gets no recipe. */
Status recipes_choose(const InputConfigs *configs, EngineDef *def);

/* Changes the source size of an input that has a recipe, if --source-size applies to it. */
Status recipes_pick_source_size(const InputConfigs *configs, const char *input, InputSpec *spec);
