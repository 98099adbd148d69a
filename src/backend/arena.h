/* The static memory planner: packs buffers into one block of memory, so that those in use at the same time do
 * not overlap. */
#pragma once

#include "backend/backend.h"

/* Sets the place of each arena buffer, and the schedule's arena_bytes. */
Status arena_plan(Schedule *schedule);
