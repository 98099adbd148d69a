#include "runtime/engine.h"

#include <math.h>
#include <unistd.h>

#include "backend/tactics.h"
#include "base/arith.h"
#include "base/os/machine.h"
#include "base/os/thread.h"
#include "base/sized.h"
#include "runtime/streams/dispatcher.h"

struct ingot_engine {
    atomic_int references;
    pid_t process; /* threads do not survive a fork */
    MemoryBound memory_bound;
    Region region;
    EngineDef *def;
    Ports ports;
    Device *device;
    Stage stage;
    int threads, stream_count;
    Dispatcher *dispatcher;
};

static Status read_options(const ingot_load_options *given, ingot_load_options *options) {
    *options = (ingot_load_options)INGOT_LOAD_OPTIONS;
    size_t least_size = offsetof(ingot_load_options, device) + sizeof given->device;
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

static Status first_plan(Engine *engine, const Tensor *inputs, Plan **plan) {
    *plan = NULL;
    if (engine->stage.gated) return INGOT_OK;
    ShapeKey key = {0};
    Status status = stage_plan(&engine->stage, engine->device, engine->def, inputs, &key, plan);
    LIST_FREE(&key);
    return status;
}

/* Packs the weights now rather than in the first call. A guessed size may not suit the model, which only
 * matters if a caller really uses it. */
static Status plan_for_opt_shapes(Engine *engine) {
    Ports *ports = &engine->ports;
    Tensor *inputs = REGION_NEW(&engine->region, Tensor, ports->input_count);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < ports->input_count; i++)
        inputs[i] = (Tensor){ports->inputs[i].type, ports->inputs[i].opt_shape};
    Plan *plan;
    Status status = first_plan(engine, inputs, &plan);
    if (status != INGOT_OK)
        return ports_are_fixed(ports) || status == INGOT_OUT_OF_MEMORY || status == INGOT_CANCELLED
                   ? status
                   : INGOT_OK;
    if (plan && !plan->rest) ports_refine(ports, plan);
    plan_release(plan);
    return INGOT_OK;
}

static Status start(Engine *engine, const ingot_load_options *given) {
    ingot_load_options options;
    TRY(read_options(given, &options));
    engine->threads = options.threads;
    engine->stream_count = options.streams;
    TRY(device_open_for(engine->def, options.device, &engine->device));
    TRY(ports_create(&engine->region, engine->def, &engine->ports));
    TRY(plan_for_opt_shapes(engine));
    return dispatcher_create(engine, engine->device, &options, &engine->dispatcher);
}

Status engine_create(EngineDef *def, const ingot_load_options *options, Engine **created) {
    Engine *engine = memory_alloc_zeroed(1, sizeof(Engine));
    if (!engine) {
        engine_def_destroy(def);
        return INGOT_OUT_OF_MEMORY;
    }
    engine->references = 1;
    engine->process = getpid();
    engine->def = def;
    stage_init(&engine->stage, def->model);
    Status status = start(engine, options);
    if (status == INGOT_OK)
        *created = engine;
    else
        ingot_engine_release(engine);
    return status;
}

ingot_status ingot_engine_load(const char *path, const ingot_load_options *options, ingot_engine **engine) {
    if (!path || !engine)
        return FAIL(INGOT_BAD_OPTION, "ingot_engine_load needs a path and a place for the engine");
    *engine = NULL;
    EngineDef *def;
    TRY(engine_def_read(path, &def));
    TRY_IN(engine_create(def, options, engine), "%s", path);
    return INGOT_OK;
}

ingot_status ingot_engine_save(const ingot_engine *engine, const char *path) {
    if (!engine || !path) return FAIL(INGOT_BAD_OPTION, "ingot_engine_save needs an engine and a path");
    return engine_def_write(engine->def, path);
}

void ingot_engine_retain(ingot_engine *engine) {
    if (engine) engine->references++;
}

static void *destroy(void *argument) {
    Engine *engine = argument;
    dispatcher_destroy(engine->dispatcher);
    stage_destroy(&engine->stage);
    if (engine->device) engine->device->calls->destroy(engine->device);
    engine_def_destroy(engine->def);
    memory_lift(&engine->memory_bound);
    region_free(&engine->region);
    memory_free(engine);
    return NULL;
}

void ingot_engine_release(ingot_engine *engine) {
    /* After a fork the engine is left alone: its locks may be held by threads that no longer exist. */
    if (!engine || --engine->references > 0 || engine->process != getpid()) return;
    pthread_t heir; /* a callback cannot wait for its own end */
    if (!dispatcher_is_calling(engine->dispatcher))
        destroy(engine);
    else if (thread_start(&heir, destroy, engine) == 0)
        pthread_detach(heir);
}

size_t ingot_engine_input_count(const ingot_engine *engine) {
    return engine ? engine->ports.input_count : 0;
}

size_t ingot_engine_output_count(const ingot_engine *engine) {
    return engine ? engine->ports.output_count : 0;
}

const ingot_port *ingot_engine_input(const ingot_engine *engine, size_t index) {
    return index < ingot_engine_input_count(engine) ? &engine->ports.given[index] : NULL;
}

const ingot_port *ingot_engine_output(const ingot_engine *engine, size_t index) {
    return index < ingot_engine_output_count(engine) ? &engine->ports.outputs[index] : NULL;
}

void engine_bound_memory(Engine *engine, size_t bytes) {
    memory_impose(&engine->memory_bound, bytes);
}

const EngineDef *engine_engine_def(const Engine *engine) {
    return engine->def;
}

const Ports *engine_ports(const Engine *engine) {
    return &engine->ports;
}

Dispatcher *engine_dispatcher(const Engine *engine) {
    return engine->dispatcher;
}

const char *engine_device(const Engine *engine) {
    return engine->device->name;
}

int engine_threads(const Engine *engine) {
    return engine->threads;
}

int engine_stream_count(const Engine *engine) {
    return engine->stream_count;
}

int engine_capacity(const Engine *engine) {
    return dispatcher_capacity(engine->dispatcher);
}

double engine_peak_gflops(const Engine *engine, bool codes) {
    return engine->device->calls->peak_gflops(engine->device, codes);
}

void engine_statistics(const Engine *engine, int stream, Statistics *statistics) {
    dispatcher_statistics(engine->dispatcher, stream, statistics);
}

const char *engine_device_id(const Engine *engine) {
    return engine->device->is_gpu ? engine->device->id : "cpu";
}

bool engine_is_coarse(const Engine *engine) {
    return engine->device->tolerance > 0;
}

bool engine_offloads_recipes(const Engine *engine) {
    return engine->device->calls->use_frames && !engine_reads_inputs(engine);
}

bool engine_holds(const Engine *engine, const void *pointer) {
    return pointer && engine->device->calls->holds && engine->device->calls->holds(engine->device, pointer);
}

bool engine_reads_inputs(const Engine *engine) {
    return engine->stage.gated;
}

Status engine_check_process(const Engine *engine) {
    if (engine->process == getpid()) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "this engine was loaded before the process forked; load it again in the child");
}

Status engine_run_on(Engine *engine, Stream *stream, const Tensor *inputs, const RunOptions *options,
                     TensorList *outputs) {
    return stream_run(stream, &engine->stage, engine->def, inputs, options, outputs);
}

Status engine_observe(Engine *engine, const Tensor *inputs, const Observer *observer) {
    Job job;
    ingot_request request = {sizeof request, inputs, .input_count = engine->ports.input_count};
    Status status = job_prepare(&job, engine, &request, false);
    if (status == INGOT_OK) status = dispatcher_observe(engine->dispatcher, &job, observer);
    region_free(&job.region);
    return status;
}

Status engine_first_plan(Engine *engine, const Tensor *inputs, Plan **plan) {
    *plan = NULL;
    TRY(engine_check_process(engine));
    TRY(ports_check_given(&engine->ports, engine->def, inputs, engine->ports.input_count, false));
    Region region = {0};
    Feed *feeds;
    Tensor *made;
    Status status = feeds_from_tensors(engine->def, inputs, &region, &feeds, &made);
    if (status == INGOT_OK) status = first_plan(engine, made, plan);
    region_free(&region);
    return status;
}
