/* Locals that are released when their scope ends, by whatever return, so that TRY needs no clean-up after it.
 *
 *   SCOPED(region_free) Region region = {0};              a struct, whose address the function takes
 *   SCOPED_POINTER(graph_destroy) Graph *model = NULL;    a pointer, unless it is NULL
 *   *result = TAKE(model);                                hands the pointer on instead
 *
 * Initialize such a local before anything can return, and never longjmp past one. They are released in
 * reverse order. Jansson has its own form, json_auto_t, and os/thread.h has one for locks. */
#pragma once

#include <stddef.h>

#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_POINTER(release) SCOPED(release##_at)

/* Beside the declaration of `void release(Type *)`: lets SCOPED_POINTER use it. */
#define RELEASES(Type, release)                                                                              \
    static inline void release##_at(Type **pointer) {                                                        \
        if (*pointer) release(*pointer);                                                                     \
    }

#define TAKE(pointer)                                                                                        \
    __extension__({                                                                                          \
        __typeof__(pointer) taken_ = (pointer);                                                              \
        (pointer) = NULL;                                                                                    \
        taken_;                                                                                              \
    })
