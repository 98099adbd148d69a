/* The peak memory of a child and its descendants together. Linux only keeps that of the largest, so the sum
 * is sampled. A zeroed ProcessTree has seen nothing. */
#pragma once

#include "base/os/child.h"

typedef struct ProcessTree {
    double peak_bytes, last_sum_bytes, next_look_ms;
    int looks;
} ProcessTree;

/* For ChildSpec.watch, with a ProcessTree as its context. */
void family_watch(void *context, pid_t child);

/* NaN if the child was too brief to tell. */
double family_peak_bytes(const ProcessTree *family, const ChildEnd *end);
