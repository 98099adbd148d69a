/* The CPU back end. */
#pragma once

#include "backend/backend.h"
#include "base/os/machine.h"

/* The processor must have the instruction set. Destroy the device through its calls. */
Status cpu_device_create(Isa isa, Device **device);

/* The estimated compute time of a prepared step, as the float32 operations that one thread does in that time
 * at its peak. */
double cpu_step_cost(const Step *step);
