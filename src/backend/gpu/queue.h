/* One stream's memory and order of work on a GPU. */
#pragma once

#include "backend/gpu/spec.h"

/* Starts a prepared step's launches. */
Status gpu_enqueue(const Step *step, Queue *queue);

/* For DeviceCalls. */
Status gpu_queue_create(const Device *device, Pool *pool, Queue **created);
void gpu_queue_destroy(Queue *handle);
Status gpu_queue_begin(Queue *handle, const Schedule *schedule, const Tensor *inputs, const Tensor *outputs,
                       size_t sample);
void gpu_queue_use_frames(Queue *handle, const FrameSource *frames);
Status gpu_queue_wait(Queue *handle);
Status gpu_queue_read(Queue *queue, const View *view, void *host);
Status gpu_queue_write(Queue *queue, const View *view, const void *host);
Status gpu_queue_run(Queue *handle, double *times_ms);
