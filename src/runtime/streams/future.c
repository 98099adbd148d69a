#include "runtime/streams/future.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

struct ingot_future {
    pid_t process; /* in the child of a fork, no thread is left to complete it */
    Dispatcher *dispatcher;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended;
    Status status;
    ingot_result *result;
    char message[MESSAGE_CAPACITY];
};

ingot_future *future_create(Dispatcher *dispatcher) {
    ingot_future *future = memory_alloc(1, sizeof *future);
    if (!future) return NULL;
    future->process = getpid();
    future->dispatcher = dispatcher;
    future->has_ended = false;
    pthread_mutex_init(&future->lock, NULL);
    condition_init(&future->ended);
    return future;
}

void future_destroy(ingot_future *future) {
    if (!future) return;
    pthread_cond_destroy(&future->ended);
    pthread_mutex_destroy(&future->lock);
    memory_free(future);
}

void future_complete(void *future, Status status, ingot_result *result) {
    ingot_future *f = future;
    SCOPED_LOCK(&f->lock);
    f->status = status;
    f->result = result;
    if (status != INGOT_OK) snprintf(f->message, sizeof f->message, "%s", ingot_error_message());
    f->has_ended = true;
    pthread_cond_broadcast(&f->ended);
}

static bool ends_by(ingot_future *future, double deadline_ms) {
    SCOPED_LOCK(&future->lock);
    while (!future->has_ended && clock_ms() < deadline_ms)
        condition_wait_until(&future->ended, &future->lock, deadline_ms);
    return future->has_ended;
}

int ingot_future_wait(ingot_future *future, double timeout_ms) {
    if (!future || future->process != getpid()) return 1; /* taking it fails at once */
    CANCELLABLE_CALL();
    double deadline_ms = clock_ms() + timeout_ms;
    while (!ends_by(future, fmin(deadline_ms, clock_ms() + CANCEL_POLL_PERIOD_MS / 2.0)))
        if (!(clock_ms() < deadline_ms) || check_cancelled() != INGOT_OK) return 0;
    return 1;
}

/* The engine outlasts a call that has not ended, and this one cannot end while its lock is held. */
void ingot_future_cancel(ingot_future *future) {
    if (!future || future->process != getpid()) return;
    pthread_mutex_lock(&future->lock);
    Dispatcher *dispatcher = future->has_ended ? NULL : future->dispatcher;
    InferenceJob *waiting = dispatcher ? dispatcher_withdraw(dispatcher, future) : NULL;
    pthread_mutex_unlock(&future->lock);
    dispatcher_end_withdrawn(dispatcher, waiting);
}

ingot_status ingot_future_take(ingot_future *future, ingot_result **result) {
    if (result) *result = NULL;
    if (!future || !result)
        return FAIL(INGOT_BAD_OPTION, "ingot_future_take needs a future and a place for the result");
    if (future->process != getpid())
        return FAIL(INGOT_UNSUPPORTED, "this call was submitted before the process forked");
    if (!ingot_future_wait(future, INFINITY)) ingot_future_cancel(future);
    ends_by(future, INFINITY);
    Status status = future->status == INGOT_OK ? INGOT_OK : FAIL(future->status, "%s", future->message);
    *result = future->result;
    future_destroy(future);
    return status;
}
