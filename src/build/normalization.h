/* Judges (pixel / scale - mean) / std. Libraries state it in different units, and a mix of them runs without
 * a fault and gives wrong answers. */
#pragma once

#include "edit/input_config.h"

/* Whether the options leave no doubt about the scale. A mean or std that only suits 0 to 1 implies 255. */
bool normalization_is_stated(const InputConfig *config);

/* Refuses one that no model is trained with, and spells what was most likely meant. */
Status normalization_check(const Recipe *recipe);
