/* A callback that keeps a call's outcome until someone takes it. */
#pragma once

#include "runtime/streams/dispatcher.h"

/* NULL if memory runs out. */
ingot_future *future_create(Dispatcher *dispatcher);

/* An ingot_callback, whose context is the future. */
void future_complete(void *future, Status status, ingot_result *result);

/* For a future that no call will complete. NULL is ignored. */
void future_destroy(ingot_future *future);
RELEASES(ingot_future, future_destroy)
