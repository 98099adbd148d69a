/* The definition of an engine: all that its file holds. A build fills one in, and loading starts from one. */
#pragma once

#include "backend/backend.h"
#include "backend/choices.h"
#include "base/json.h"
#include "graph/graph.h"
#include "vision/decode/decode.h"
#include "vision/recipe.h"

typedef struct InputSpec {
    Shape min, opt, max; /* known shapes of the input's rank; max has NO_MAXIMUM where a size is unbounded */
    bool has_recipe;
    Recipe recipe;
    bool takes_frames; /* as a tensor too: the caller gives uint8 frames, which go through the recipe */
    ingot_pixel_format pixel_format; /* RGB unless it takes frames */
    FrameSize source;                /* the one size of such frames; zeros if it is free */

    /* For files that leave these unsaid. Each is zero unless the user gave it. */
    ingot_color video_color;
    int bit_depth;

    unsigned guessed_axes; /* in a build, a bit for each free axis whose opt size nothing states */
} InputSpec;

enum {
    NO_MAXIMUM = INT32_MAX
};

typedef struct EngineDef {
    Region region;     /* for the inputs, the names and other text */
    Graph *model;      /* sizes that the build fixed are fixed in its inputs' shapes too */
    InputSpec *inputs; /* one for each of the model's inputs */
    Decoder decoder;
    DeviceSettings device;
    TacticPolicy policy;
    Choices choices;
    int tuned_threads;   /* the choices for this many serve any number, so that results do not change */
    bool unoptimized;    /* plans take the model without rewrites, as a reference should; never stored */
    json_t *config;      /* the build options that give this engine again */
    json_t *int8_report; /* what a quantizing build found; otherwise NULL */
} EngineDef;

/* Empty, with no limit on the workspace. NULL if memory runs out. */
EngineDef *engine_def_create(void);
void engine_def_destroy(EngineDef *def); /* ignores NULL */
RELEASES(EngineDef, engine_def_destroy)

/* One with a copy of `model`, and with the inputs, decoder and config of `original`, which must outlive it.
 * Destroy it whether or not this succeeds. */
Status engine_def_with_model(const EngineDef *original, const Graph *model, EngineDef **copy);

/* The engine file; docs/engine-format.md describes it. Failures name the file. */
Status engine_def_read(const char *path, EngineDef **def);
Status engine_def_write(const EngineDef *def, const char *path);

/* Whether the path is a regular file that starts as an engine does, even a damaged one. */
bool file_starts_as_engine(const char *path);
