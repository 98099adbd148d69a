/* An engine is a loaded model and the dispatcher that runs calls on it. This is what the tools use of it,
 * beyond include/ingot.h. */
#pragma once

#include "runtime/plan/loaded_model.h"
#include "runtime/streams/statistics.h"
#include "runtime/streams/stream.h"

typedef ingot_engine Engine;
typedef struct Dispatcher Dispatcher;
RELEASES(Engine, ingot_engine_release)

/* Takes over `def`, even on failure, and plans for the opt shapes. The options may be NULL. */
Status engine_create(EngineDef *def, const ingot_load_options *given, Engine **created);

/* Bounds the process's memory, unless `bytes` is 0, until the engine is freed. Call it at most once. */
void engine_bound_memory(Engine *engine, size_t bytes);

LoadedModel *engine_model(Engine *engine);
Dispatcher *engine_dispatcher(const Engine *engine);
const EngineDef *engine_def(const Engine *engine);
const Ports *engine_ports(const Engine *engine);
const char *engine_device_name(const Engine *engine); /* "AMD EPYC (25/17), avx512" */
int engine_threads(const Engine *engine);             /* over all streams */
int engine_capacity(const Engine *engine);            /* see dispatcher_capacity */

/* One thread's peak rate of float32 or int8 arithmetic, measured now, in a few tens of milliseconds. */
double engine_peak_gflops(const Engine *engine, bool int8);

/* Whether the device rounds float32 to fewer digits, as a GPU does with fp16 or TF32. */
bool engine_has_reduced_precision(const Engine *engine);

/* Runs as ingot_run does, showing each segment to the observer. */
Status engine_observe(Engine *engine, const Tensor *inputs, const Observer *observer);

/* model_first_plan for the tensors that ingot_run takes. */
Status engine_first_plan(Engine *engine, const Tensor *inputs, Plan **plan);
