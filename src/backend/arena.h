/* The static memory planner: packs buffers into one block, where those in use together do not overlap. */
#pragma once

#include "backend/backend.h"

/* Sets the place of each arena buffer, and the schedule's arena_bytes. */
Status arena_plan(Schedule *schedule);
