/* Gives jobs to free streams, in the order of their arrival.
 *
 * A blocking call waits in the queue for its turn and then runs on its caller's thread. Submitted jobs are
 * run by workers, one for each stream, which start with the first such job and sleep when there is none. No
 * stream is held while a result is decoded or a callback runs. */
#pragma once

#include "runtime/streams/job.h"
#include "runtime/streams/statistics.h"

typedef struct Dispatcher Dispatcher;

/* The options have their threads and streams filled in. Destroy the dispatcher even on failure. */
Status dispatcher_create(LoadedModel *model, const ingot_load_options *options, Dispatcher **dispatcher);

/* Drains first. Not from one of its callbacks. NULL is ignored. */
void dispatcher_destroy(Dispatcher *dispatcher);

/* How many calls of one sample it can be running at once, over all streams and their batches. */
int dispatcher_capacity(const Dispatcher *dispatcher);

/* Whether this thread is in one of its callbacks, where nothing may wait for the workers. */
bool dispatcher_is_calling(const Dispatcher *dispatcher);

/* Whether a blocking call should be submitted instead, to join a batch. */
bool dispatcher_batches(const Dispatcher *dispatcher, const InferenceJob *job);

/* Runs a prepared job on this thread. */
Status dispatcher_call(Dispatcher *dispatcher, InferenceJob *job, ingot_result **result);

/* On success, takes over a prepared job from memory_alloc, and will call its `done` exactly once. */
Status dispatcher_submit(Dispatcher *dispatcher, InferenceJob *job);

/* Cancels the submitted jobs that have this context. Those that run will end soon. The first function returns
 * those that were waiting, if any, and the second calls their callbacks. */
InferenceJob *dispatcher_withdraw(Dispatcher *dispatcher, const void *context);
void dispatcher_end_withdrawn(Dispatcher *dispatcher, InferenceJob *jobs);

/* If its own wait is cancelled, it goes on as INGOT_CLOSE_ABORT. */
void dispatcher_close(Dispatcher *dispatcher, ingot_closing closing);

/* Of one stream, or of INGOT_ALL_STREAMS. */
void dispatcher_statistics(Dispatcher *dispatcher, int stream, Statistics *statistics);
void dispatcher_reset_statistics(Dispatcher *dispatcher);
