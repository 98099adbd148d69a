/* Cancellation: how work finds out that it should end.
 *
 * A thread's work is cancelled by its tool's monitor, by the program's cancel callback, or by a flag that
 * another thread sets. The answer sticks. So an inner loop may just give up and leave its results unfinished,
 * as long as a check follows before they are used. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"
#include "ingot_tools.h"

enum {
    CANCEL_POLL_PERIOD_MS = 100
};

/* INGOT_CANCELLED if the work should end. It may run the program's code, so hold no lock. */
Status check_cancelled(void);

/* The same for inner loops, at a few instructions a call. `work` is about how many elements or multiply-adds
 * there have been since the last call. Whatever runs the loop then calls check_abandoned(). */
bool cancelled_after(int64_t work);

/* INGOT_CANCELLED if a loop may have given up. It asks nobody. */
Status check_abandoned(void);

/* Asks the cancel callback ahead of its time. Another of the program's callbacks is about to run, and Python
 * would lose a pending Ctrl-C in that one. */
void cancel_ask_now(void);

/* Both replace what this thread follows, which may be NULL, and return what it followed before. */
const ingot_monitor *cancel_follow_monitor(const ingot_monitor *monitor);
const atomic_bool *cancel_follow_flag(const atomic_bool *flag);

/* Starts a public function that may take long. The cancel callback is asked only inside one, and its answer
 * lasts until the outermost returns. */
#define CANCELLABLE_CALL() SCOPED(cancel_leave) __attribute__((unused)) int depth_ = cancel_enter()
int cancel_enter(void);
void cancel_leave(const int *outer_depth);
