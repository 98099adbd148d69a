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

/* For a compiler that does not take every range of shapes: narrows them, and answers for them from then on.
 */
typedef Status (*ShapeNarrower)(void *context, EngineDef *def);

/* Settles all the rest. `narrow` may be NULL. */
Status front_complete(Front *front, ShapeNarrower narrow, void *context);

void front_free(Front *front);
