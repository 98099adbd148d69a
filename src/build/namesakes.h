/* Free axes that have the name of another input's. The name is a hint that the sizes agree, as a mask's do
 * with its picture's. A recurrent state's may differ, and only the graph can tell. */
#pragma once

#include "runtime/file/engine_def.h"

typedef struct Namesake {
    size_t input;
    int axis;
    size_t leader; /* the input whose axis it is named after */
    int leader_axis;
} Namesake;

typedef LIST(Namesake) Namesakes;

/* Gives each namesake its leader's range if the model runs at no other size, or if it runs at that one and
 * the caller `wants_fixed` sizes. Otherwise they stay free, and are tuned for sizes at which the model runs.
 */
Status namesakes_settle(const Namesakes *namesakes, bool wants_fixed, EngineDef *def);
