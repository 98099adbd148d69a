#include "base/os/thread.h"

#include <math.h>
#include <signal.h>

#include "base/cancel.h"
#include "base/os/clock.h"

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

static struct timespec as_timespec(double time_ms) {
    return (struct timespec){(time_t)(time_ms / 1e3), (long)(fmod(time_ms, 1e3) * 1e6)};
}

int thread_join_within(pthread_t thread, double timeout_ms) {
    struct timespec deadline = as_timespec(clock_read_ms(CLOCK_REALTIME) + timeout_ms);
    return pthread_timedjoin_np(thread, NULL, &deadline);
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms) {
    struct timespec deadline =
        as_timespec(fmin(deadline_ms, 1e12)); /* thirty years of uptime fit any time_t */
    pthread_cond_timedwait(condition, lock, &deadline);
}

Status condition_wait_cancellably(pthread_cond_t *condition, pthread_mutex_t *lock) {
    condition_wait_until(condition, lock, clock_ms() + CANCEL_POLL_PERIOD_MS / 2.0);
    pthread_mutex_unlock(lock);
    Status status = check_cancelled();
    pthread_mutex_lock(lock);
    return status;
}
