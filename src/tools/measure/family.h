/* The peak memory of a child and its descendants together. Linux only keeps that of the largest, so the sum
 * is sampled. A zeroed Family has seen nothing. */
#pragma once

#include "base/os/child.h"

typedef struct Family {
    double peak_bytes, last_sum_bytes, next_look_ms;
    int looks;
} Family;

/* For ChildSpec.watch, with a Family as its context. */
void family_watch(void *context, pid_t child);

/* NaN if the child was too brief to tell. */
double family_peak_bytes(const Family *family, const ChildEnd *end);
