#include "backend/cpu/queue.h"

#include "backend/schedule.h"
#include "base/arith.h"
#include "base/cancel.h"
#include "base/os/machine.h"

/* Enough ranges for a thread that falls behind to be helped, and few enough to keep them long. */
enum {
    RANGES_PER_THREAD = 12
};

/* A thread looks for a cancellation after this much of a step: a millisecond or two of multiply-adds. */
#define SLICE_WORK ((int64_t)1 << 26)

typedef struct HostBuffer {
    char *start;
    size_t bytes;
} HostBuffer;

typedef struct CpuQueue {
    Pool *pool;
    HostBuffer arena, workspace, rings;
    const Schedule *schedule;
    const Tensor *inputs, *outputs;
    size_t sample;
    CpuWorker workers[];
} CpuQueue;

Status cpu_queue_create(const Device *device, Pool *pool, Queue **queue) {
    (void)device;
    CpuQueue *cpu = memory_alloc_zeroed(1, sizeof(CpuQueue) + (size_t)pool_threads(pool) * sizeof(CpuWorker));
    TRY_ALLOC(cpu);
    cpu->pool = pool;
    *queue = (Queue *)cpu;
    return INGOT_OK;
}

void cpu_queue_destroy(Queue *queue) {
    CpuQueue *cpu = (CpuQueue *)queue;
    if (!cpu) return;
    memory_free(cpu->arena.start);
    memory_free(cpu->workspace.start);
    memory_free(cpu->rings.start);
    memory_free(cpu);
}

static Status reserve(HostBuffer *block, size_t bytes) {
    if (block->start && bytes <= block->bytes) return INGOT_OK;
    memory_free(block->start);
    *block = (HostBuffer){memory_alloc(1, bytes), bytes};
    TRY_ALLOC(block->start);
    return INGOT_OK;
}

Status cpu_queue_begin(Queue *queue, const Schedule *schedule, const Tensor *inputs, const Tensor *outputs,
                       size_t sample) {
    CpuQueue *cpu = (CpuQueue *)queue;
    cpu->schedule = schedule;
    cpu->inputs = inputs;
    cpu->outputs = outputs;
    cpu->sample = sample;
    TRY(reserve(&cpu->arena, schedule->arena_bytes));
    if (schedule->has_chains) TRY(reserve(&cpu->rings, (size_t)pool_threads(cpu->pool) * cpu_ring_bytes()));
    return reserve(&cpu->workspace, schedule_workspace_bytes(schedule, pool_threads(cpu->pool)));
}

void *cpu_data(const Queue *queue, const View *view) {
    const CpuQueue *cpu = (const CpuQueue *)queue;
    if (view->type == INGOT_NO_TYPE) return NULL;
    if (shape_count(&view->shape) == 0) return cpu->arena.start;
    const Buffer *buffer = &cpu->schedule->buffers.items[view->buffer];
    const Tensor *bound = buffer->kind == BUFFER_INPUT ? cpu->inputs : cpu->outputs;
    const void *start = buffer->kind == BUFFER_ARENA ? cpu->arena.start + buffer->place
                        : buffer->kind == BUFFER_CONSTANT
                            ? buffer->data
                            : (char *)bound[buffer->place].data + cpu->sample * buffer->bytes;
    return (char *)start + view->offset * (int64_t)ingot_type_size(view->type);
}

const Schedule *cpu_schedule(const Queue *queue) {
    return ((const CpuQueue *)queue)->schedule;
}

int cpu_threads(const Queue *queue) {
    return pool_threads(((const CpuQueue *)queue)->pool);
}

size_t cpu_ring_bytes(void) {
    return machine()->l2_bytes;
}

char *cpu_rings(const Queue *queue, int thread) {
    return ((const CpuQueue *)queue)->rings.start + (size_t)thread * cpu_ring_bytes();
}

void *cpu_shared_workspace(const Queue *queue) {
    return ((const CpuQueue *)queue)->workspace.start;
}

typedef struct ParallelJob {
    const Step *step;
    CpuQueue *queue;
    RangeWork work;
    int64_t units, ranges;
    int64_t slice; /* in units; 0 if the whole step is less than one */
} ParallelJob;

static int64_t range_begin(const ParallelJob *job, int64_t range) {
    return job->units / job->ranges * range + job->units % job->ranges * range / job->ranges;
}

static void run_range(void *context, int64_t range, int thread) {
    const ParallelJob *job = context;
    int64_t end = range_begin(job, range + 1);
    for (int64_t begin = range_begin(job, range), next; begin < end; begin = next) {
        if (job->slice && cancelled_after(SLICE_WORK)) return;
        next = job->slice ? min64(begin + job->slice, end) : end;
        job->work(job->step, (Queue *)job->queue, begin, next, &job->queue->workers[thread]);
    }
}

Status cpu_parallel(const Step *step, Queue *queue, RangeWork work, int64_t units) {
    CpuQueue *cpu = (CpuQueue *)queue;
    int threads = pool_threads(cpu->pool);
    for (int i = 0; i < threads; i++)
        cpu->workers[i] = (CpuWorker){
            cpu->workspace.start + step->cost.shared_bytes + (size_t)i * step->cost.thread_bytes, -1, i};
    ParallelJob job = {step, cpu, work, units,
                       min64(units, threads > 1 ? (int64_t)threads * RANGES_PER_THREAD : 1)};
    if (step->work > SLICE_WORK) job.slice = divide_up(units, step->work / SLICE_WORK);
    pool_run(cpu->pool, run_range, &job, job.ranges);
    return cancelled_after(step->work) ? check_abandoned() : INGOT_OK;
}

Status cpu_queue_read(Queue *queue, const View *view, void *host) {
    view_transfer(view, cpu_data(queue, view), host, true);
    return INGOT_OK;
}

Status cpu_queue_write(Queue *queue, const View *view, const void *host) {
    view_transfer(view, cpu_data(queue, view), (void *)host, false);
    return INGOT_OK;
}
