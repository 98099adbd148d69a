/* The `settings` section of an engine file. */
#pragma once

#include "runtime/file/engine_def.h"

/* All but the model, the config and the choices. NULL if memory runs out. */
json_t *settings_to_json(const EngineDef *def);

/* Checks the settings against `def->model`, which must be there already. */
Status settings_from_json(EngineDef *def, json_t *settings);
