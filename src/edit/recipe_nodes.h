/* A recipe spelled out in standard operators, for runtimes that have no recipes. */
#pragma once

#include "graph/graph.h"
#include "vision/placement.h"

/* Makes input `index` take uint8 frames of the placement's size, as frame_shape() lays them out, after a
 * batch axis unless the model's batch is fixed at 1. The input's channels, height and width must be fixed,
 * and have passed recipe_check_input. Pixels are rounded where the recipe rounds them, but in floating point,
 * so that a few come out one level apart. */
Status recipe_prepend(Graph *model, size_t index, const Recipe *recipe, ingot_pixel_format format,
                      const Placement *placement);
