/* Monotonic and processor time, in milliseconds. */
#pragma once

#include <sys/time.h>
#include <time.h>

static inline double timeval_ms(struct timeval time) {
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec * 1e-3;
}

static inline double clock_read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* Wall time since an arbitrary start. */
static inline double clock_ms(void) {
    return clock_read_ms(CLOCK_MONOTONIC);
}
