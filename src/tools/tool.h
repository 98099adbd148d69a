/* What all tools share: one call's state, opening engines, and results as JSON. */
#pragma once

#include "base/json.h"
#include "data/samples/samples.h"
#include "runtime/engine.h"
#include "tools/options/options.h"

typedef struct ToolCall {
    const Options *options;
    ingot_monitor monitor;
    Region region; /* freed when the call ends */
    void *context;
} ToolCall;

/* Reads the options and runs `body`, with the monitor and --max-memory in force. */
Status tool_call(Tool tool, const OptionSource *source, const ingot_monitor *monitor,
                 Status (*body)(ToolCall *call), void *context);

/* Otherwise it is taken for a model. */
bool is_engine_file(const char *path);

/* Loads an engine file, or compiles a model, with these options. Those of a build are an error with an
 * engine file, and so are PICKS_SHAPES and SIZES_FRAMES unless they are among the traits that the tool
 * `uses`. */
Status tool_open(const Options *options, const char *path, unsigned uses, Engine **engine);

/* Just that check of the options. */
Status tool_check_suits_engine(const Options *options, const char *path, unsigned uses);

/* The options that the engine at `path` was built with, from the config that it keeps. Free them whether or
 * not this succeeds. */
Status tool_read_build_options(const Engine *engine, const char *path, Options *built);

/* Opens the arrays of --input as AS_ONE_CALL.
 * Close the samples whether or not this succeeds. */
Status tool_open_arrays(const Engine *engine, const char *path, Paths arrays, Samples *samples);

/* Hands `result` to the monitor and releases it. NULL means that memory ran out while it was made. */
Status tool_emit(ToolCall *call, json_t *result);
