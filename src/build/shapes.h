/* From the shape options to the range of shapes that each input accepts. */
#pragma once

#include "runtime/file/engine_def.h"
#include "tools/options/options.h"

/* Whether an input of this shape takes a picture, going by --layout, --model-layout or else by where an axis
 * of 1 or 3 is. `layout` is set either way. */
bool input_is_image(const Options *options, const Graph *model, const char *input, const Shape *shape,
                    Layout *layout);

/* Creates the engine definition's inputs, and fixes in its model the sizes that have only one value.
 * `*guessed` is an input whose opt shape is partly a guess, apart from a batch of 1; or else the first with
 * such a batch, or -1. */
Status shapes_resolve(const Options *options, EngineDef *def, int *guessed);

/* The shape of an input of a built engine that the options ask for:
 * its opt shape unless they say otherwise. */
Status shapes_pick(const Options *options, const EngineDef *def, size_t input, Shape *shape);

/* Adds to the message of a failure to plan which options to give, if a size was `guessed`. */
Status shapes_explain(const EngineDef *def, int guessed, Status status);
