/* The library's own threads, scoped locks, and waiting with a deadline. */
#pragma once

#include <pthread.h>

#include "base/status.h"

/* Starts a thread that takes no signals: those stay with the application's. Returns an errno value, or 0. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Returns 0 if the thread has ended and been joined, and otherwise ETIMEDOUT. */
int thread_join_within(pthread_t thread, double timeout_ms);

/* A condition that can be waited on until a time of clock_ms. */
void condition_init(pthread_cond_t *condition);
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms);

/* One turn of a wait that can be cancelled. It may return early, and lets go of the lock more than once: so
 * a signal can be missed, and the caller looks at its state after every turn. */
Status condition_wait_cancellably(pthread_cond_t *condition, pthread_mutex_t *lock);

static inline pthread_mutex_t *mutex_locked(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}
RELEASES(pthread_mutex_t, pthread_mutex_unlock)

/* Locks the mutex until the scope ends. */
#define SCOPED_LOCK(mutex)                                                                                   \
    SCOPED_POINTER(pthread_mutex_unlock) __attribute__((unused)) pthread_mutex_t *held_ = mutex_locked(mutex)
