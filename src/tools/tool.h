/* What the commands share: one call's state, opening engines and their inputs, and emitting results. */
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

static inline void tool_call_end(ToolCall *call) {
    region_free(&call->region);
}

/* Reads the options and runs `body`, with the monitor and --max-memory in force. */
Status tool_call(Tool tool, const OptionSource *source, const ingot_monitor *monitor,
                 Status (*body)(ToolCall *call), void *context);

/* Any other file is taken for an ONNX model. */
bool is_engine_file(const char *path);

/* Loads an engine file, or compiles a model, with these options. Those of a build are an error with an
 * engine file, and so are PICKS_SHAPES and SIZES_FRAMES unless they are among the traits that the tool
 * `uses`. */
Status tool_open(const Options *options, const char *path, unsigned uses, Engine **engine);

/* Only tool_open's check of the options. */
Status tool_check_suits_engine(const Options *options, const char *path, unsigned uses);

/* The options that the engine at `path` was built with, from the `config` that it keeps. Free them whether or
 * not this succeeds. */
Status tool_read_build_options(json_t *config, const char *path, Options *built);

/* Opens the arrays of --input as AS_ONE_CALL. Close the samples whether or not this succeeds. */
Status tool_open_arrays(const Engine *engine, const char *path, Texts arrays, RawType raw_type,
                        Samples *samples);

/* Hands `result` to the monitor and releases it. NULL means that memory ran out while it was made. */
Status tool_emit(ToolCall *call, json_t *result);

/* ---- decoding.c ---- */

/* Sets the members for --conf, --iou, --max-det, --top-k and --classes. The classes lie in the call's region.
 */
Status decoding_from_options(ToolCall *call, const Engine *engine, ingot_predict_options *decoding);

/* ---- synthetic_inputs.c ---- */

/* A tensor for each input, without data, in the shapes that `config` picks. They lie in `region`. */
Status inputs_from_shapes(const BuildConfig *config, const Engine *engine, Region *region, Tensor **inputs);
