/* The library's own threads, and waiting with a deadline. */
#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals: those stay with the application's. Returns an errno value, or 0. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A condition that can be waited on until a time of clock_ms. */
void condition_init(pthread_cond_t *condition);
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms);
