#include "backend/gpu/queue.h"

#include <string.h>

#include "backend/gpu/preprocess.h"
#include "backend/schedule.h"
#include "base/arith.h"
#include "base/hash.h"

enum {
    MAX_CAPTURES = 16,
    CAPTURE_ATTEMPTS = 3,
    /* About 10 and 100 microseconds: more than a host takes to launch a kernel or to call a library. */
    STALL_CYCLES_PER_KERNEL = 20000,
    STALL_CYCLES_PER_DELEGATION = 200000,
    MAX_STALL_CYCLES = 100000000
};

typedef struct DeviceBuffer {
    GpuMemory *memory;
    size_t bytes;
} DeviceBuffer;

/* A schedule is captured as a CUDA graph when it runs for the second time. */
typedef struct CapturedGraph {
    uint64_t key;
    GpuGraph *graph;
    int attempts;
} CapturedGraph;

/* An input or output of the bound schedule. */
typedef struct GpuPort {
    size_t offset, bytes;
    void *host; /* NULL for an input that is made from frames */
} GpuPort;

typedef LIST(GpuPort) GpuPorts;

typedef struct GpuQueue {
    GpuDevice *gpu;
    const DriverCalls *calls;
    GpuStream *stream;
    DeviceBuffer memory, workspace; /* the first holds the arena, then the inputs and outputs */
    const Schedule *schedule;
    GpuPorts inputs, outputs;
    CapturedGraph captures[MAX_CAPTURES]; /* the latest first */
    GpuStep stall, preprocess;
    const FrameSource *frames;
    DeviceBuffer upload; /* of one frame after another */
    Region preprocess_params;
} GpuQueue;

Status gpu_queue_create(const Device *device, Pool *pool, Queue **created) {
    (void)pool;
    GpuDevice *gpu = (GpuDevice *)device;
    SCOPED_POINTER(memory_free) GpuQueue *queue = memory_alloc_zeroed(1, sizeof(GpuQueue));
    TRY_ALLOC(queue);
    *queue = (GpuQueue){gpu, gpu->driver->calls};
    TRY(queue->calls->stream_create(gpu->driver, &queue->stream));
    *created = (Queue *)TAKE(queue);
    return INGOT_OK;
}

static void free_block(const GpuQueue *queue, DeviceBuffer *block) {
    if (block->memory) queue->calls->free(queue->gpu->driver, block->memory);
    *block = (DeviceBuffer){0};
}

void gpu_queue_destroy(Queue *handle) {
    GpuQueue *queue = (GpuQueue *)handle;
    if (!queue) return;
    for (int i = 0; i < MAX_CAPTURES; i++)
        if (queue->captures[i].graph) queue->calls->forget(queue->stream, queue->captures[i].graph);
    queue->calls->stream_destroy(queue->stream);
    gpu_step_release(queue->gpu, &queue->stall);
    gpu_step_release(queue->gpu, &queue->preprocess);
    region_free(&queue->preprocess_params);
    free_block(queue, &queue->upload);
    free_block(queue, &queue->memory);
    free_block(queue, &queue->workspace);
    LIST_FREE(&queue->inputs);
    LIST_FREE(&queue->outputs);
    memory_free(queue);
}

/* Gives the first failure. A call that fails must not leave the device with the caller's memory. */
static Status drain(const GpuQueue *queue, Status status) {
    Status finished = queue->calls->finish(queue->stream);
    return status == INGOT_OK ? finished : status;
}

static Status launch_program(const GpuQueue *queue, const Program *program, KernelCall *call) {
    if (!program->kernel) TRY(programs_compile(queue->gpu));
    call->kernel = program->kernel;
    return queue->calls->launch(queue->stream, call);
}

/* ---- Binding ---- */

static Status reserve(const GpuQueue *queue, DeviceBuffer *block, size_t bytes) {
    if (bytes <= block->bytes) return INGOT_OK;
    TRY(queue->calls->finish(queue->stream));
    free_block(queue, block);
    GpuMemory *memory;
    TRY(queue->calls->allocate(queue->gpu->driver, bytes, &memory));
    *block = (DeviceBuffer){memory, bytes};
    return INGOT_OK;
}

static Status add_port(GpuPorts *ports, const Buffer *buffer, const Tensor *tensors, size_t sample,
                       size_t *end) {
    while (ports->count <= buffer->place)
        TRY(LIST_PUSH(ports, (GpuPort){0}));
    if (buffer->bytes == 0) return INGOT_OK;
    char *data = tensors[buffer->place].data;
    ports->items[buffer->place] = (GpuPort){*end, buffer->bytes, data ? data + sample * buffer->bytes : NULL};
    *end += (size_t)round_up((int64_t)buffer->bytes, MEMORY_ALIGNMENT);
    return INGOT_OK;
}

void gpu_queue_use_frames(Queue *handle, const FrameSource *frames) {
    GpuQueue *queue = (GpuQueue *)handle;
    queue->frames = frames;
    region_free(&queue->preprocess_params);
}

static Status run_preprocess(GpuQueue *queue, const Preprocess *job, Address out) {
    FrameUpload upload;
    TRY(frame_upload_plan(job, &queue->preprocess_params, &upload));
    TRY(reserve(queue, &queue->upload, upload.bytes));
    TRY(frame_upload_send(&upload, queue->calls, queue->stream, queue->upload.memory));
    LaunchConfig config = launch_config_for(job->placement.y.input * job->placement.x.input);
    KernelCall call = queue->preprocess.launches[0].call;
    call.blocks = (uint32_t)config.blocks;
    call.count = (int32_t)config.count;
    call.operands[PREPROCESS_OUT] = out;
    call.operands[PREPROCESS_PARAMS] = (Address){queue->upload.memory};
    call.operands[PREPROCESS_FRAME] = (Address){queue->upload.memory, upload.planes[0].offset};
    return launch_program(queue, queue->preprocess.launches[0].program, &call);
}

/* `part` counts the runs of a schedule that covers only part of the batch. */
static Status fill_input(GpuQueue *queue, size_t index, const Tensor *input, size_t part) {
    const GpuPort *port = &queue->inputs.items[index];
    if (port->host)
        return queue->calls->upload(queue->stream, (Address){queue->memory.memory, port->offset}, port->host,
                                    port->bytes);
    if (queue->preprocess.launch_count == 0) TRY(preprocess_kernel_prepare(queue->gpu, &queue->preprocess));
    size_t bytes = tensor_bytes(input) / (input->shape.rank == 4 ? (size_t)input->shape.dims[0] : 1),
           samples = port->bytes / bytes;
    for (size_t i = 0; i < samples; i++) {
        Preprocess job = queue->frames->job(queue->frames->context, index, part * samples + i);
        TRY(run_preprocess(queue, &job, (Address){queue->memory.memory, port->offset + i * bytes}));
    }
    return INGOT_OK;
}

static Status bind(GpuQueue *queue, const Schedule *schedule, const Tensor *inputs, const Tensor *outputs,
                   size_t sample) {
    size_t end = schedule->arena_bytes;
    queue->schedule = schedule;
    queue->inputs.count = queue->outputs.count = 0;
    for (size_t i = 0; i < schedule->buffers.count; i++) {
        const Buffer *buffer = &schedule->buffers.items[i];
        if (buffer->kind == BUFFER_INPUT) TRY(add_port(&queue->inputs, buffer, inputs, sample, &end));
        if (buffer->kind == BUFFER_OUTPUT) TRY(add_port(&queue->outputs, buffer, outputs, sample, &end));
    }
    TRY(reserve(queue, &queue->memory, end));
    TRY(reserve(queue, &queue->workspace, schedule_workspace_bytes(schedule, 1)));
    for (size_t i = 0; i < queue->inputs.count; i++)
        if (queue->inputs.items[i].bytes) TRY(fill_input(queue, i, &inputs[i], sample));
    return INGOT_OK;
}

Status gpu_queue_begin(Queue *handle, const Schedule *schedule, const Tensor *inputs, const Tensor *outputs,
                       size_t sample) {
    GpuQueue *queue = (GpuQueue *)handle;
    Status status = bind(queue, schedule, inputs, outputs, sample);
    return status == INGOT_OK ? status : drain(queue, status);
}

static Address address_in_schedule(const GpuQueue *queue, OperandPlace place) {
    const Buffer *buffer = &queue->schedule->buffers.items[place.buffer];
    const GpuPorts *ports = buffer->kind == BUFFER_INPUT ? &queue->inputs : &queue->outputs;
    size_t start = buffer->kind == BUFFER_ARENA ? buffer->place : ports->items[buffer->place].offset;
    return (Address){queue->memory.memory, start + place.offset};
}

static Address address_of(const GpuQueue *queue, const GpuStep *state, OperandPlace place) {
    if (place.buffer < WORKSPACE_BUFFER) return address_in_schedule(queue, place);
    if (place.buffer == WORKSPACE_BUFFER) return (Address){queue->workspace.memory, place.offset};
    return (Address){state->constants[place.buffer - CONSTANT_BUFFER(0)].memory, place.offset};
}

/* ---- Running ---- */

static Status launch_all(const GpuQueue *queue, const GpuStep *state) {
    for (int i = 0; i < state->launch_count; i++) {
        KernelCall call = state->launches[i].call;
        for (int operand = 0; operand < call.operand_count; operand++)
            call.operands[operand] = address_of(queue, state, state->launches[i].places[operand]);
        TRY(state->launches[i].program
                ? launch_program(queue, state->launches[i].program, &call)
                : queue->calls->delegate(queue->stream, &state->delegation, call.operands));
    }
    return INGOT_OK;
}

Status gpu_enqueue(const Step *step, Queue *queue) {
    return launch_all((GpuQueue *)queue, step->state);
}

static Status download_outputs(const GpuQueue *queue) {
    for (size_t i = 0; i < queue->outputs.count; i++) {
        const GpuPort *port = &queue->outputs.items[i];
        if (port->bytes)
            TRY(queue->calls->download(queue->stream, port->host,
                                       (Address){queue->memory.memory, port->offset}, port->bytes));
    }
    return INGOT_OK;
}

Status gpu_queue_wait(Queue *handle) {
    const GpuQueue *queue = (GpuQueue *)handle;
    return drain(queue, download_outputs(queue));
}

static Status enqueue_steps(void *handle) {
    const Schedule *schedule = ((GpuQueue *)handle)->schedule;
    for (size_t i = 0; i < schedule->steps.count; i++)
        TRY(schedule->steps.items[i].tactic->method->enqueue(&schedule->steps.items[i], handle));
    return INGOT_OK;
}

/* A graph holds kernels and addresses, so its key covers both. False if a step needs the host. */
static bool find_key(const GpuQueue *queue, uint64_t *key) {
    const GpuMemory *blocks[] = {queue->memory.memory, queue->workspace.memory};
    *key = hash_bytes(blocks, sizeof blocks, 0);
    for (size_t i = 0; i < queue->schedule->steps.count; i++) {
        const Step *step = &queue->schedule->steps.items[i];
        if (step->tactic->method->is_reference) return false;
        *key = hash_bytes(&((const GpuStep *)step->state)->serial, sizeof(uint64_t), *key);
    }
    return queue->schedule->steps.count > 0;
}

/* Any thread of the program can spoil a capture, by waiting for the whole device. The run then does
 * without. */
static void record(GpuQueue *queue, CapturedGraph *capture) {
    if (queue->calls->record(queue->stream, enqueue_steps, queue, &capture->graph) == INGOT_OK ||
        ++capture->attempts < CAPTURE_ATTEMPTS)
        return;
    prefix_message("kernels are launched one by one, which is slower than as a graph");
    gpu_warn_once(queue->gpu, ingot_error_message());
}

static Status start_steps(GpuQueue *queue) {
    uint64_t key;
    if (!queue->calls->record || !find_key(queue, &key)) return enqueue_steps(queue);
    CapturedGraph *captures = queue->captures;
    size_t slot = 0;
    while (slot < MAX_CAPTURES - 1 && captures[slot].key != key)
        slot++;
    CapturedGraph found = captures[slot];
    memmove(captures + 1, captures, slot * sizeof(CapturedGraph));
    captures[0] = found.key == key ? found : (CapturedGraph){key};
    if (found.key != key) {
        if (found.graph) queue->calls->forget(queue->stream, found.graph);
        return enqueue_steps(queue);
    }
    if (!found.graph && found.attempts < CAPTURE_ATTEMPTS) record(queue, &captures[0]);
    return captures[0].graph ? queue->calls->replay(queue->stream, captures[0].graph) : enqueue_steps(queue);
}

static int32_t stall_cycles(const Schedule *schedule) {
    int64_t cycles = 0;
    for (size_t i = 0; i < schedule->steps.count; i++) {
        const GpuStep *state = schedule->steps.items[i].state;
        for (int j = 0; state && j < state->launch_count; j++)
            cycles += state->launches[j].program ? STALL_CYCLES_PER_KERNEL : STALL_CYCLES_PER_DELEGATION;
    }
    return (int32_t)min64(cycles, MAX_STALL_CYCLES);
}

static Status stall(GpuQueue *queue) {
    if (queue->stall.launch_count == 0) {
        Spec spec = spec_begin(queue->gpu, NULL, &queue->stall);
        spec_operand(&spec, "unused", NULL, 0);
        spec_launch(&spec, "stall", FILES("stall.cl"), (LaunchConfig){1, 1});
        TRY(spec_end(&spec));
    }
    KernelCall call = queue->stall.launches[0].call;
    call.count = stall_cycles(queue->schedule);
    return launch_program(queue, queue->stall.launches[0].program, &call);
}

static Status time_steps(GpuQueue *queue, double *times_ms) {
    const Schedule *schedule = queue->schedule;
    TRY(programs_compile(queue->gpu));
    if (queue->gpu->driver->info.capability) TRY(stall(queue));
    TRY(queue->calls->mark(queue->stream, 0));
    for (size_t i = 0; i < schedule->steps.count; i++) {
        TRY(schedule->steps.items[i].tactic->method->enqueue(&schedule->steps.items[i], (Queue *)queue));
        TRY(queue->calls->mark(queue->stream, i + 1));
    }
    TRY(queue->calls->finish(queue->stream));
    for (size_t i = 0; i < schedule->steps.count; i++) {
        double time_ms;
        TRY(queue->calls->interval(queue->stream, i, &time_ms));
        times_ms[i] += time_ms;
    }
    return INGOT_OK;
}

Status gpu_queue_run(Queue *handle, double *times_ms) {
    GpuQueue *queue = (GpuQueue *)handle;
    Status status = times_ms ? time_steps(queue, times_ms) : start_steps(queue);
    return status == INGOT_OK ? gpu_queue_wait(handle) : drain(queue, status);
}

/* ---- Views on the host ---- */

/* Brings over all the memory from the view's lowest element to its highest, and rearranges it here. */
static Status transfer(const GpuQueue *queue, const View *view, void *dense, bool to_dense) {
    if (shape_count(&view->shape) == 0) return INGOT_OK;
    int64_t size = (int64_t)ingot_type_size(view->type), lowest, highest;
    view_extent(view, &lowest, &highest);
    const Buffer *buffer = &queue->schedule->buffers.items[view->buffer];
    if (buffer->kind == BUFFER_CONSTANT) {
        view_transfer(view, (char *)buffer->data + view->offset * size, dense, to_dense);
        return INGOT_OK;
    }
    size_t bytes = (size_t)((highest - lowest + 1) * size);
    Address address = address_in_schedule(queue, (OperandPlace){view->buffer, (size_t)(lowest * size)});
    SCOPED_POINTER(memory_free) char *copy = memory_alloc(1, bytes);
    TRY_ALLOC(copy);
    TRY(drain(queue, queue->calls->download(queue->stream, copy, address, bytes)));
    view_transfer(view, copy + (view->offset - lowest) * size, dense, to_dense);
    return to_dense ? INGOT_OK : drain(queue, queue->calls->upload(queue->stream, address, copy, bytes));
}

Status gpu_queue_read(Queue *queue, const View *view, void *host) {
    return transfer((GpuQueue *)queue, view, host, true);
}

Status gpu_queue_write(Queue *queue, const View *view, const void *host) {
    return transfer((GpuQueue *)queue, view, (void *)host, false);
}
