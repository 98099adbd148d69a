/* The `settings` section of an engine file. */
#pragma once

#include "runtime/file/engine_def.h"

/* All but the model, the config and the choices. NULL if memory runs out. */
json_t *engine_def_settings_to_json(const EngineDef *def);

/* Checks the settings against the engine definition's model, which must be there already. */
Status engine_def_settings_from_json(EngineDef *def, const json_t *settings);
