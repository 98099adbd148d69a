/* One stream's memory and threads on the CPU, and how a step spreads its work over them. */
#pragma once

#include "backend/backend.h"

/* What a thread has to itself during one cpu_parallel. */
typedef struct CpuWorker {
    _Alignas(MEMORY_ALIGNMENT) void *workspace; /* the step's thread_bytes */
    int64_t holds; /* starts as -1; for noting what the workspace holds from this thread's previous range */
    int thread;
} CpuWorker;

/* Does the units from `begin` up to `end`. */
typedef void (*RangeWork)(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                          CpuWorker *worker);

/* Covers `units` units with ranges, on all of the stream's threads. A unit's result must not depend on the
 * range that it falls in. If the work is cancelled, some units are left out. */
Status cpu_parallel(const Step *step, Queue *queue, RangeWork work, int64_t units);

/* The address of a view's first element, or NULL for an input that is left out. */
void *cpu_data(const Queue *queue, const View *view);

/* The schedule that the queue is bound to. */
const Schedule *cpu_schedule(const Queue *queue);
int cpu_threads(const Queue *queue);

/* Where the schedule has chains, each thread has this much memory for their rings. */
size_t cpu_ring_bytes(void);
char *cpu_rings(const Queue *queue, int thread);

/* The step's shared_bytes. */
void *cpu_shared_workspace(const Queue *queue);

/* For DeviceCalls. */
Status cpu_queue_create(const Device *device, Pool *pool, Queue **queue);
void cpu_queue_destroy(Queue *queue);
Status cpu_queue_begin(Queue *queue, const Schedule *schedule, const Tensor *inputs, const Tensor *outputs,
                       size_t sample);
Status cpu_queue_read(Queue *queue, const View *view, void *host);
Status cpu_queue_write(Queue *queue, const View *view, const void *host);
