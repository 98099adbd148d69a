/* Four floats at a time, for the few loops that calibration spends its time in. Every processor gives the
 * same bits. */
#pragma once

#include <stdint.h>

typedef float Floats __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t Integers __attribute__((vector_size(16), aligned(4), may_alias));

enum {
    FLOATS = 4
};

static inline Floats floats_choose(Integers condition, Floats yes, Floats no) {
    return (Floats)((condition & (Integers)yes) | (~condition & (Integers)no));
}

/* Both give `b` where `a` is NaN. */
static inline Floats floats_min(Floats a, Floats b) {
    return floats_choose(a < b, a, b);
}

static inline Floats floats_max(Floats a, Floats b) {
    return floats_choose(a > b, a, b);
}
