/* Checks a tactic against the plain kernel, on the user's own device. */
#pragma once

#include "backend/tactics.h"

/* A step of a schedule that is bound to a queue and has run up to that step. */
typedef struct StepInPlace {
    const Schedule *schedule;
    Step *step;
    Queue *queue;
    const Tensor *inputs, *outputs; /* of the schedule */
} StepInPlace;

/* Prepares the step for the candidate, runs it over a spoilt output, and reads its first output into
 * `result`, whose data the caller frees. */
Status check_run(const StepInPlace *place, const Candidate *candidate, Tensor *result);

/* The largest difference, as a share of the largest expected magnitude. Infinite if a finite element has
 * become NaN or infinite; elements that are expected not to be finite are not compared. A uint8 code may
 * round the other way: its error is CHECK_TOLERANCE times the share of codes that did, and infinite past one
 * step. */
double check_error(const Tensor *actual, const Tensor *expected);

/* Winograd's transforms, the loosest of the kernels, stay under a tenth of this. */
#define CHECK_TOLERANCE 1e-3
