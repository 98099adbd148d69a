/* A file of tactic choices that builds share, so that a kind of step is timed once per machine. */
#pragma once

#include "backend/choices.h"

/* A missing or empty file is an empty cache. Any other file that is not a cache is refused,
 * not overwritten. */
Status timing_cache_read(const char *path, Choices *choices);
Status timing_cache_write(const char *path, const Choices *choices);
