/* Whether a model runs at given sizes, found by working out its shapes without running it. */
#pragma once

#include "runtime/file/engine_def.h"

typedef enum TrialOutcome {
    TRIAL_FAILS,
    TRIAL_UNSEEN, /* some shapes depend on data */
    TRIAL_RUNS
} TrialOutcome;

/* Tries the opt shapes of `specs`, which has one for each input. */
Status shape_trial(const Graph *model, const InputSpec *specs, TrialOutcome *outcome);
