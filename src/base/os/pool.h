/* A work-stealing thread pool for steps that last microseconds. Workers start on first use, spin between the
 * jobs of a run and sleep between runs. One thread at a time drives a pool, and takes part in its jobs. */
#pragma once

#include "base/status.h"

enum {
    POOL_MAX_THREADS = 1024
};

typedef struct Pool Pool;

/* `thread` is below pool_threads() and differs between tasks that run at the same time. */
typedef void (*PoolTask)(void *context, int64_t task, int thread);

Status pool_create(int threads, Pool **created);
void pool_destroy(Pool *pool);
RELEASES(Pool, pool_destroy)

/* The rest also take NULL, for a pool of just the calling thread. */

int pool_threads(const Pool *pool);

/* Runs tasks 0 to count - 1 and waits for them. Each thread starts with its own contiguous share, so that it
 * meets the same rows in consecutive layers, then helps the others. Denormal numbers are flushed to zero
 * while tasks run, and the caller's floating-point mode is restored. Once the caller's work is cancelled, so
 * is that of the tasks on other threads. */
void pool_run(Pool *pool, PoolTask run, void *context, int64_t count);

/* Ends a run: the workers sleep until the next job. */
void pool_rest(Pool *pool);
