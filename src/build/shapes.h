/* From the shape options to the range of shapes that each input accepts. */
#pragma once

#include "build/config.h"
#include "runtime/file/engine_def.h"

/* Creates the engine definition's inputs, and fixes in its model the sizes that have only one value.
 * `*guessed` is an input whose opt shape is partly a guess, apart from a batch of 1; or else the first with
 * such a batch, or -1. `wants_fixed` is as for namesakes_settle. */
Status shapes_resolve(const BuildConfig *config, bool wants_fixed, EngineDef *def, int *guessed);

/* The shape that the options ask for, of an input of a built engine: by default its opt shape. */
Status shapes_pick(const BuildConfig *config, const EngineDef *def, size_t input, Shape *shape);

/* Adds to the message of a failure to plan which options to give, if a size was `guessed`. */
Status shapes_explain(const EngineDef *def, int guessed, Status status);

/* Declares the type and shape of each output for which the model lacks them, as it does after a cut. With
 * `fix_sizes`, free sizes are fixed too where no input has any. */
Status shapes_declare_outputs(EngineDef *def, bool fix_sizes);
