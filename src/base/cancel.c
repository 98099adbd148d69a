#include "base/cancel.h"

#include <time.h>

/* From tens of microseconds in a fast kernel to tens of milliseconds in the slowest reference kernel. */
#define WORK_BETWEEN_LOOKS ((int64_t)1 << 20)

typedef struct CancelWatch {
    const atomic_bool *flag;
    const ingot_monitor *monitor;
    ingot_cancel_callback callback;
    void *context;
    bool monitor_cancelled, callback_cancelled;
    int depth;           /* of cancellable calls */
    int64_t work;        /* since the last look at the clock */
    int64_t next_ask_ms; /* 0 until a call first looks */
} CancelWatch;

static _Thread_local CancelWatch watch;

static bool is_cancelled(const CancelWatch *w) {
    return w->monitor_cancelled || w->callback_cancelled ||
           (w->flag && atomic_load_explicit(w->flag, memory_order_relaxed));
}

static void ask_monitor(void) {
    const ingot_monitor *monitor = watch.monitor;
    if (monitor && monitor->cancelled && monitor->cancelled(monitor->context)) watch.monitor_cancelled = true;
}

/* The callback may call the library, and those calls have nothing to do with this one. */
void cancel_ask_now(void) {
    if (!watch.callback || watch.depth == 0 || watch.callback_cancelled) return;
    CancelWatch interrupted = watch;
    watch = (CancelWatch){0};
    interrupted.callback_cancelled = interrupted.callback(interrupted.context) != 0;
    watch = interrupted;
}

/* True once in a period, and never in a call that is shorter than that. */
static bool is_time_to_ask(void) {
    if (!watch.monitor && !watch.callback) return false;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000, due_ms = watch.next_ask_ms;
    if (now_ms < due_ms) return false;
    watch.next_ask_ms = now_ms + CANCEL_POLL_PERIOD_MS;
    return due_ms != 0;
}

Status check_abandoned(void) {
    return is_cancelled(&watch) ? FAIL(INGOT_CANCELLED, "cancelled") : INGOT_OK;
}

Status check_cancelled(void) {
    ask_monitor();
    if (is_time_to_ask()) cancel_ask_now();
    return check_abandoned();
}

bool cancelled_after(int64_t work) {
    CancelWatch *w = &watch;
    if ((w->work += work) < WORK_BETWEEN_LOOKS) return is_cancelled(w);
    w->work = 0;
    if (is_time_to_ask()) {
        ask_monitor();
        cancel_ask_now();
    }
    return is_cancelled(w);
}

const ingot_monitor *cancel_follow_monitor(const ingot_monitor *monitor) {
    const ingot_monitor *previous = watch.monitor;
    watch.monitor = monitor;
    watch.monitor_cancelled = false;
    return previous;
}

const atomic_bool *cancel_follow_flag(const atomic_bool *flag) {
    const atomic_bool *previous = watch.flag;
    watch.flag = flag;
    return previous;
}

int cancel_enter(void) {
    return watch.depth++;
}

void cancel_leave(const int *outer_depth) {
    if ((watch.depth = *outer_depth) > 0) return;
    watch.callback_cancelled = false;
    watch.work = watch.next_ask_ms = 0;
}

void ingot_set_cancel_callback(ingot_cancel_callback callback, void *context) {
    watch.callback = callback;
    watch.context = context;
}
