#include "runtime/engine.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/cancel.h"
#include "base/file_format.h"
#include "base/os/machine.h"
#include "base/os/overwrite.h"
#include "base/os/thread.h"
#include "base/sized.h"
#include "runtime/streams/dispatcher.h"

struct ingot_engine {
    atomic_int references;
    MemoryBound memory_bound;
    LoadedModel model;
    Dispatcher *dispatcher;
    int threads, stream_count;
};

/* ---- Loading and releasing ---- */

static Status read_options(const ingot_load_options *given, ingot_load_options *options) {
    *options = (ingot_load_options)INGOT_LOAD_OPTIONS;
    size_t least_size = SIZE_THROUGH(ingot_load_options, batch_wait_ms);
    if (given) TRY(sized_read(options, sizeof *options, given, least_size, "INGOT_LOAD_OPTIONS"));
    if (options->threads < 0 || options->threads > POOL_MAX_THREADS || options->streams < 0 ||
        options->streams > POOL_MAX_THREADS)
        return FAIL(INGOT_BAD_OPTION,
                    "threads and streams must each be between 1 and %d, or 0 for the default",
                    POOL_MAX_THREADS);
    if (options->queue_size < 0 || options->max_batch < 0 ||
        !(options->batch_wait_ms >= 0 && isfinite(options->batch_wait_ms)))
        return FAIL(INGOT_BAD_OPTION,
                    "queue_size, max_batch and batch_wait_ms must be finite and not negative");
    if ((unsigned)options->when_full > INGOT_FULL_DROP_OLDEST)
        return FAIL(INGOT_BAD_OPTION, "when_full is %d, which is not an ingot_when_full",
                    (int)options->when_full);
    if (options->threads == 0) options->threads = (int)min64(machine_granted_cores(), POOL_MAX_THREADS);
    if (options->streams == 0) options->streams = 1;
    return INGOT_OK;
}

Status engine_create(EngineDef *def, const ingot_load_options *given, Engine **created) {
    SCOPED_POINTER(ingot_engine_release) Engine *engine = memory_alloc_zeroed(1, sizeof(Engine));
    if (!engine) engine_def_destroy(def);
    TRY_ALLOC(engine);
    engine->references = 1;
    model_init(&engine->model, def);
    ingot_load_options options;
    TRY(read_options(given, &options));
    engine->threads = options.threads;
    engine->stream_count = options.streams;
    TRY(model_load(&engine->model, options.device));
    TRY(dispatcher_create(&engine->model, &options, &engine->dispatcher));
    *created = TAKE(engine);
    return INGOT_OK;
}

ingot_status ingot_engine_load(const char *path, const ingot_load_options *options, ingot_engine **engine) {
    if (!path || !engine)
        return FAIL(INGOT_BAD_OPTION, "ingot_engine_load needs a path and a place for the engine");
    *engine = NULL;
    CANCELLABLE_CALL();
    EngineDef *def;
    TRY(engine_def_read(path, &def));
    TRY_IN(engine_create(def, options, engine), "%s", path);
    return INGOT_OK;
}

static Status save(const Engine *engine, const char *path, bool force) {
    if (!engine || !path) return FAIL(INGOT_BAD_OPTION, "ingot_engine_save needs an engine and a path");
    SCOPED(overwrite_lift)
    OverwritePolicy policy = {force, "give force=True (in C, call ingot_engine_force_save)"};
    overwrite_impose(&policy);
    TRY(file_format_check_name(&engine_format, path));
    TRY(overwrite_check(path));
    return engine_def_write(engine->model.def, path);
}

ingot_status ingot_engine_save(const ingot_engine *engine, const char *path) {
    return save(engine, path, false);
}

ingot_status ingot_engine_force_save(const ingot_engine *engine, const char *path) {
    return save(engine, path, true);
}

void ingot_engine_retain(ingot_engine *engine) {
    if (engine) engine->references++;
}

void ingot_engine_close(ingot_engine *engine, ingot_closing closing) {
    CANCELLABLE_CALL();
    if (engine && model_check_process(&engine->model) == INGOT_OK)
        dispatcher_close(engine->dispatcher, closing);
}

static void *destroy(void *argument) {
    Engine *engine = argument;
    dispatcher_destroy(engine->dispatcher);
    model_destroy(&engine->model);
    memory_lift(&engine->memory_bound);
    memory_free(engine);
    return NULL;
}

void ingot_engine_release(ingot_engine *engine) {
    /* After a fork the engine is left alone: its locks may be held by threads that no longer exist. */
    if (!engine || --engine->references > 0 || engine->model.process != getpid()) return;
    pthread_t destroyer; /* a callback cannot wait for its own end */
    if (!dispatcher_is_calling(engine->dispatcher))
        destroy(engine);
    else if (thread_start(&destroyer, destroy, engine) == 0)
        pthread_detach(destroyer);
}

/* ---- Public properties ---- */

size_t ingot_engine_input_count(const ingot_engine *engine) {
    return engine ? engine->model.ports.input_count : 0;
}

size_t ingot_engine_output_count(const ingot_engine *engine) {
    return engine ? engine->model.ports.output_count : 0;
}

const ingot_port *ingot_engine_input(const ingot_engine *engine, size_t index) {
    return index < ingot_engine_input_count(engine) ? &engine->model.ports.given[index] : NULL;
}

const ingot_port *ingot_engine_output(const ingot_engine *engine, size_t index) {
    return index < ingot_engine_output_count(engine) ? &engine->model.ports.outputs[index] : NULL;
}

ingot_task ingot_engine_task(const ingot_engine *engine) {
    return engine ? engine->model.def->decoder.task : INGOT_TASK_NONE;
}

const char *ingot_engine_device(const ingot_engine *engine) {
    if (!engine) return "";
    return engine->model.device->is_gpu ? engine->model.device->id : "cpu";
}

int32_t ingot_engine_stream_count(const ingot_engine *engine) {
    return engine ? engine->stream_count : 0;
}

ingot_status ingot_engine_stats(const ingot_engine *engine, int32_t stream, ingot_stats *stats) {
    if (!engine || !stats || stats->size < SIZE_THROUGH(ingot_stats, max_ms))
        return FAIL(INGOT_BAD_OPTION,
                    "ingot_engine_stats needs an engine, and stats that start as INGOT_STATS");
    if (stream < INGOT_ALL_STREAMS || stream >= engine->stream_count)
        return FAIL(INGOT_BAD_OPTION, "there is no stream %d; they go from 0 to %d", stream,
                    engine->stream_count - 1);
    TRY(model_check_process(&engine->model));
    Statistics statistics;
    dispatcher_statistics(engine->dispatcher, stream, &statistics);
    ingot_stats summary = statistics_summary(&statistics);
    summary.size = stats->size;
    memcpy(stats, &summary, stats->size < sizeof summary ? stats->size : sizeof summary);
    return INGOT_OK;
}

void ingot_engine_reset_stats(ingot_engine *engine) {
    if (engine && model_check_process(&engine->model) == INGOT_OK)
        dispatcher_reset_statistics(engine->dispatcher);
}

/* ---- For the tools ---- */

void engine_bound_memory(Engine *engine, size_t bytes) {
    memory_impose(&engine->memory_bound, bytes);
}

LoadedModel *engine_model(Engine *engine) {
    return &engine->model;
}

Dispatcher *engine_dispatcher(const Engine *engine) {
    return engine->dispatcher;
}

const EngineDef *engine_def(const Engine *engine) {
    return engine->model.def;
}

const Ports *engine_ports(const Engine *engine) {
    return &engine->model.ports;
}

const char *engine_device_name(const Engine *engine) {
    return engine->model.device->name;
}

int engine_threads(const Engine *engine) {
    return engine->threads;
}

int engine_capacity(const Engine *engine) {
    return dispatcher_capacity(engine->dispatcher);
}

double engine_peak_gflops(const Engine *engine, bool int8) {
    return engine->model.device->calls->peak_gflops(engine->model.device, int8);
}

bool engine_has_reduced_precision(const Engine *engine) {
    return engine->model.device->tolerance > 0;
}

Status engine_observe(Engine *engine, const Tensor *inputs, const Observer *observer) {
    ingot_request request = {sizeof request, inputs, .input_count = engine->model.ports.input_count};
    SCOPED(job_unprepare) InferenceJob job;
    TRY(job_prepare(&job, &engine->model, &request, false));
    job.observer = observer;
    SCOPED_POINTER(ingot_result_free) ingot_result *result = NULL;
    return dispatcher_call(engine->dispatcher, &job, &result);
}

Status engine_first_plan(Engine *engine, const Tensor *inputs, Plan **plan) {
    LoadedModel *model = &engine->model;
    *plan = NULL;
    TRY(model_check_process(model));
    TRY(ports_check_given(&model->ports, model->def, inputs, model->ports.input_count, false));
    SCOPED(region_free) Region region = {0};
    Feed *feeds;
    Tensor *made;
    TRY(feeds_from_tensors(model->def, inputs, &region, &feeds, &made));
    return model_first_plan(model, made, plan);
}
