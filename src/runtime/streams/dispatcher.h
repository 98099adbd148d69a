/* Gives jobs to free streams, in the order of their arrival.
 *
 * A blocking call waits in the queue for its turn and then runs on its caller's thread. Submitted jobs are
 * run by workers, one for each stream, which start with the first such job and sleep when there is none. No
 * stream is held while a result is decoded or a callback runs. */
#pragma once

#include "runtime/streams/job.h"
#include "runtime/streams/statistics.h"

/* The options have their threads and streams filled in. Destroy the dispatcher whether or
 * not this succeeds. */
Status dispatcher_create(Engine *engine, Device *device, const ingot_load_options *options,
                         Dispatcher **dispatcher);

/* Drains first. Not from one of its callbacks. NULL is ignored. */
void dispatcher_destroy(Dispatcher *dispatcher);

int dispatcher_capacity(const Dispatcher *dispatcher); /* see engine_capacity */

/* Whether this thread is in one of its callbacks, where nothing may wait for the workers. */
bool dispatcher_is_calling(const Dispatcher *dispatcher);

/* Whether a blocking call should be submitted instead, to join a batch. */
bool dispatcher_batches(const Dispatcher *dispatcher, const Job *job);

/* Runs a prepared job on this thread. */
Status dispatcher_call(Dispatcher *dispatcher, Job *job, ingot_result **result);

/* Runs a prepared job on this thread for the observer's sake, leaving it out of the statistics. */
Status dispatcher_observe(Dispatcher *dispatcher, Job *job, const Observer *observer);

/* On success, takes over a prepared job from memory_alloc, and will call its `done` exactly once. */
Status dispatcher_submit(Dispatcher *dispatcher, Job *job);

void dispatcher_close(Dispatcher *dispatcher, bool cancels);

/* Of one stream, or of INGOT_ALL_STREAMS. */
void dispatcher_statistics(Dispatcher *dispatcher, int stream, Statistics *statistics);
void dispatcher_reset_statistics(Dispatcher *dispatcher);
