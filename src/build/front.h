/* The front of every build, Ingot's own or a vendor's: from an ONNX file to an edited, simplified model with
 * its shapes, recipes and decoder. */
#pragma once

#include "build/config.h"
#include "runtime/file/engine_def.h"

/* A zeroed Front is empty. */
typedef struct Front {
    EngineDef *def;
    Edits edits;
    BuildConfig config; /* as it applies to the edited model */
    int guessed;        /* see shapes_resolve */
} Front;

/* Reads and edits the model. Failures name the file. Free the front whether or not this succeeds. */
Status front_read(const char *path, const BuildConfig *config, Front *front);

/* For a compiler that does not take every range of shapes: narrows them, and then answers for them. */
typedef Status (*ShapeNarrower)(void *context, EngineDef *def);

/* Settles all the rest. `narrow` may be NULL. */
Status front_complete(Front *front, ShapeNarrower narrow, void *context);

void front_free(Front *front);

/* ---- recipes.c ---- */

/* Needs the definition's shapes. An input about which nothing is known gets no recipe. */
Status recipes_choose(const BuildConfig *config, EngineDef *def);

/* Refuses an engine that has a task and could take no picture, unless that is what was asked for. */
Status recipes_check_task(const BuildConfig *config, const EngineDef *def);

/* Changes the source size of an input that has a recipe, if --source-size applies to it. */
Status recipes_pick_source_size(const InputConfigs *configs, const char *input, InputSpec *spec);

/* ---- decoder.c ---- */

/* Needs the definition's shapes and recipes. `guessed` is from shapes_resolve. */
Status decoder_choose(const BuildConfig *config, EngineDef *def, int guessed);
