/* Checks fast kernels against the reference kernel, on each layer's own weights and activations. */
#pragma once

#include "runtime/plan/plan.h"

/* A step of a schedule that is bound to a queue and has run up to that step. */
typedef struct StepInPlace {
    const Schedule *schedule;
    Step *step;
    Queue *queue;
    const Tensor *inputs, *outputs; /* of the schedule */
} StepInPlace;

/* Prepares the step for the candidate, runs it over a poisoned output, and reads its first output into
 * `result`, whose data lies in `region`. */
Status step_try_candidate(const StepInPlace *place, const Candidate *candidate, Region *region,
                          Tensor *result);

/* Runs the plan a step at a time, adds what is wrong for a step to the engine's rejections, and leaves each
 * step with the tactic that the engine will give it. */
Status check_plan_tactics(EngineDef *def, Plan *plan, Queue *queue, const Tensor *inputs,
                          const Tensor *outputs);
