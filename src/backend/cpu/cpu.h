/* The CPU back end. */
#pragma once

#include "backend/backend.h"
#include "base/os/machine.h"

/* The processor must have the instruction set. Destroy the device through its calls. */
Status cpu_device_create(Isa isa, Device **device);

/* The float32 operations that one thread, at its peak, would do in the time that a prepared step computes. */
double cpu_step_effort(const Step *step);
