/* The inside of an engine, for the rest of the runtime and for the tools. */
#pragma once

#include "runtime/plan/ports.h"
#include "runtime/plan/stream.h"
#include "runtime/streams/statistics.h"

typedef ingot_engine Engine;
typedef struct Dispatcher Dispatcher;

/* Takes over the engine definition, even on failure, and plans for the opt shapes. `options` may be NULL. */
Status engine_create(EngineDef *def, const ingot_load_options *options, Engine **created);

/* Bounds the process's memory, unless `bytes` is 0, until the engine is freed. Call it at most once. */
void engine_bound_memory(Engine *engine, size_t bytes);

const EngineDef *engine_engine_def(const Engine *engine);
const Ports *engine_ports(const Engine *engine);
Dispatcher *engine_dispatcher(const Engine *engine);
const char *engine_device(const Engine *engine); /* "AMD EPYC (25/17), avx512" */
int engine_threads(const Engine *engine);        /* over all streams */
int engine_stream_count(const Engine *engine);

/* How many calls of one frame it can be running at once, over all streams and their batches. */
int engine_capacity(const Engine *engine);

/* One thread's best rate of float32 arithmetic, measured now, in a few tens of milliseconds. */
double engine_peak_gflops(const Engine *engine, bool codes);

/* What ingot_engine_stats is made from: of one stream, or of INGOT_ALL_STREAMS. */
void engine_statistics(const Engine *engine, int stream, Statistics *statistics);

const char *engine_device_id(const Engine *engine); /* "cpu", "cuda:0" */

/* Whether the device rounds float32 to fewer digits, as a GPU does with float16 or TF32. */
bool engine_is_coarse(const Engine *engine);

/* Whether the device runs the recipes, and whether it holds this memory of the caller's. */
bool engine_offloads_recipes(const Engine *engine);
bool engine_holds(const Engine *engine, const void *pointer);

/* Whether the host reads the inputs' data in order to plan. */
bool engine_reads_inputs(const Engine *engine);

/* Fails in the child of a fork. */
Status engine_check_process(const Engine *engine);

/* Runs on the model's own tensors, which are never frames, and does not check them. */
Status engine_run_on(Engine *engine, Stream *stream, const Tensor *inputs, const RunOptions *options,
                     TensorList *outputs);

/* These two take what ingot_run does. This one runs on any free stream,
 * showing each segment to the observer. */
Status engine_observe(Engine *engine, const Tensor *inputs, const Observer *observer);

/* The prepared plan of the first segment, which the caller releases. NULL if even that depends on data. */
Status engine_first_plan(Engine *engine, const Tensor *inputs, Plan **plan);
