#include "base/os/syncer.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

enum {
    SYNC_PERIOD_MS = 1000
};

struct FileSyncer {
    int descriptor;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool stop;
};

/* False if it was stopped. */
static bool wait_one_period(FileSyncer *syncer) {
    SCOPED_LOCK(&syncer->lock);
    if (!syncer->stop) condition_wait_until(&syncer->stopped, &syncer->lock, clock_ms() + SYNC_PERIOD_MS);
    return !syncer->stop;
}

static void *keep_syncing(void *context) {
    FileSyncer *syncer = context;
    for (bool goes_on = true; goes_on; fdatasync(syncer->descriptor))
        goes_on = wait_one_period(syncer);
    return NULL;
}

static void destroy(FileSyncer *syncer) {
    pthread_cond_destroy(&syncer->stopped);
    pthread_mutex_destroy(&syncer->lock);
    memory_free(syncer);
}

Status syncer_start(int descriptor, FileSyncer **syncer) {
    FileSyncer *made = memory_alloc_zeroed(1, sizeof *made);
    TRY_ALLOC(made);
    made->descriptor = descriptor;
    pthread_mutex_init(&made->lock, NULL);
    condition_init(&made->stopped);
    int error = thread_start(&made->thread, keep_syncing, made);
    if (error) {
        destroy(made);
        return FAIL(INGOT_IO_ERROR, "cannot start a thread to sync a recording: %s", strerror(error));
    }
    *syncer = made;
    return INGOT_OK;
}

void syncer_stop(FileSyncer *syncer) {
    if (!syncer) return;
    pthread_mutex_lock(&syncer->lock);
    syncer->stop = true;
    pthread_cond_signal(&syncer->stopped);
    pthread_mutex_unlock(&syncer->lock);
    pthread_join(syncer->thread, NULL);
    destroy(syncer);
}
