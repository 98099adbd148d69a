/* The methods that a build has found to be wrong for a layer.
 *
 * They are stored among the engine's choices, as a filter such as "-winograd4,-paired". Unlike a choice, that
 * belongs to the layer's own weights, and holds for every shape, number of threads and kind of CPU. */
#pragma once

#include "backend/tactics.h"

Status rejections_add(Choices *choices, const Step *step, const Tactic *tactic);

/* Removes the step's rejected candidates. The reference kernel always stays. */
void rejections_apply(const Choices *choices, const Step *step, Candidates *candidates);
