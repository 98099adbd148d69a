/* Running a schedule on the CPU, with depth-first layer fusion: neighbouring layers take turns on bands of
 * rows, which pass through ring buffers. */
#pragma once

#include "backend/backend.h"

/* For DeviceCalls. */
size_t cpu_chain_length(const Step *steps, size_t available);
Status cpu_queue_run(Queue *queue, double *times_ms);
