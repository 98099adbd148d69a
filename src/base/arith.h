/* Small integer helpers. Sizes that come from a file or a caller go through the overflow-checked ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* True if the exact result fits in `*result`. */
#define CHECKED_ADD(a, b, result) (!__builtin_add_overflow(a, b, result))
#define CHECKED_MUL(a, b, result) (!__builtin_mul_overflow(a, b, result))

static inline int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t x, int64_t low, int64_t high) {
    return min64(max64(x, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
    return divide_up(a, multiple) * multiple;
}
