/* The two ends of a model: the recipes that feed it and the decoder that reads it. Each comes from the
 * options and, where they are silent, from the model's metadata. Both need the engine definition's shapes. */
#pragma once

#include "runtime/file/engine_def.h"
#include "tools/options/options.h"

/* An input about which nothing is known gets no recipe. */
Status ends_choose_recipes(const Options *options, EngineDef *def);

/* Changes the source size of an input that has a recipe, if --source-size applies to it. */
Status ends_pick_source_size(const Options *options, const char *input, InputSpec *spec);

/* Needs the recipes. `guessed` is from shapes_resolve. */
Status ends_choose_decoder(const Options *options, EngineDef *def, int guessed);
