/* Launches of kernels/statistics.cl that other methods need. */
#pragma once

#include "backend/gpu/spec.h"

/* Along the last axis. */
void spec_softmax(Spec *spec, const View *out, const View *in);
