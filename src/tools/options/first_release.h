/* Release 0.1 assumed a scale of 255 and a size of 224 where none was given, and the configs that it wrote
 * leave them out. They carry no version, and are known by their form. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether it names a model, and has only that release's keys, in its order and its spelling. */
bool config_is_from_first_release(json_t *config);
