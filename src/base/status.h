/* Failure is a status code for programs plus a per-thread message for people. */
#pragma once

#include <stdbool.h>

#include "base/scoped.h"
#include "ingot.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef ingot_status Status;

enum {
    MESSAGE_CAPACITY = 4096
};

void set_message(const char *format, ...) PRINTF_LIKE(1);
void prefix_message(const char *format, ...) PRINTF_LIKE(1);

/* Sets the message and yields `status`. Say what is wrong, where, and what to do about it.
 * A macro, so that static analysis sees which status comes back. */
#define FAIL(status, ...) (set_message(__VA_ARGS__), (status))

/* Puts "<formatted text>: " before the message of a failure that has happened, and yields `status`. */
#define FAIL_IN(status, ...) (prefix_message(__VA_ARGS__), (status))

/* For when another library's allocator has failed, and so has set no message. */
#define FAIL_OUT_OF_MEMORY() FAIL(INGOT_OUT_OF_MEMORY, "out of memory")

/* Such a failure says nothing about the input, so it also ends work that would try another way or skip on. */
static inline bool status_is_fatal(Status status) {
    return status == INGOT_OUT_OF_MEMORY || status == INGOT_CANCELLED;
}

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        Status status_ = (call);                                                                             \
        if (status_ != INGOT_OK) return status_;                                                             \
    } while (0)

/* The same, adding a prefix that says where it happened, unless the work was merely cancelled. */
#define TRY_IN(call, ...)                                                                                    \
    do {                                                                                                     \
        Status status_ = (call);                                                                             \
        if (status_ == INGOT_CANCELLED) return status_;                                                      \
        if (status_ != INGOT_OK) return FAIL_IN(status_, __VA_ARGS__);                                       \
    } while (0)

/* Returns from the calling function if an allocation gave NULL; the allocator has set the message. */
#define TRY_ALLOC(pointer)                                                                                   \
    do {                                                                                                     \
        if (!(pointer)) return INGOT_OUT_OF_MEMORY;                                                          \
    } while (0)

/* The same for what another library makes, such as JSON: `made` is NULL or false if it had no memory. */
#define TRY_FOREIGN_ALLOC(made) TRY((made) ? INGOT_OK : FAIL_OUT_OF_MEMORY())
