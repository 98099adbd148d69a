/* The config that an engine keeps must give that engine again, without a recipe's file and without a guess.
 */
#pragma once

#include "edit/input_config.h"
#include "runtime/file/engine_def.h"

/* Spells out the recipes, and the sizes that they make, as options in the definition's config. */
Status recipes_record(const InputConfigs *configs, EngineDef *def);
