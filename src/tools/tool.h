/* What all tools share: one call's state, opening engines, and results as JSON. */
#pragma once

#include "base/json.h"
#include "runtime/engine.h"
#include "tools/options/options.h"

typedef struct Call {
    Options options;
    ingot_monitor monitor;
    Region region; /* freed when the call ends */
    void *context;
} Call;

/* Reads the options and runs `body`, with the monitor and --max-memory in force. */
Status tool_call(Tool tool, const char *options, const ingot_monitor *monitor, Status (*body)(Call *call),
                 void *context);

/* Otherwise it is taken for a model. */
bool is_engine_file(const char *path);

/* Loads an engine file, or compiles a model, with the call's options. Those of a build are an error with an
 * engine file, apart from the sizes if the tool `picks_shapes` by them. */
Status tool_open(Call *call, const char *path, bool picks_shapes, Engine **engine);

/* Just that check of the options. */
Status tool_check_suits_engine(const Options *options, const char *path, bool picks_shapes);

/* Hands `result` to the monitor and releases it. NULL means that memory ran out while it was made. */
Status tool_emit(Call *call, json_t *result);
