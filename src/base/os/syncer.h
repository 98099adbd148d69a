/* Takes a growing file to the disk every second, so that a power cut loses little of it. That can take long,
 * so a thread of its own does it. */
#pragma once

#include "base/status.h"

typedef struct FileSyncer FileSyncer;

/* The descriptor is borrowed until the syncer is stopped. */
Status syncer_start(int descriptor, FileSyncer **syncer);

/* Syncs once more, and frees it. NULL is ignored. */
void syncer_stop(FileSyncer *syncer);
