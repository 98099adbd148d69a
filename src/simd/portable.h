/* Any processor: the compiler maps four-lane vectors to what it has. See vec.h. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/half.h"

#define ISA_NAME(name) name##_portable
#define VEC_LANES 4
#define VEC_REGISTERS 16

typedef float Vec __attribute__((vector_size(16)));
typedef int32_t VecInt __attribute__((vector_size(16)));

INLINE Vec vec_splat(float x) {
    return (Vec){x, x, x, x};
}

INLINE Vec vec_load(const float *p) {
    Vec v;
    memcpy(&v, p, sizeof v);
    return v;
}

INLINE void vec_store(float *p, Vec v) {
    memcpy(p, &v, sizeof v);
}

INLINE Vec vec_load_half(const uint16_t *p) {
    return (Vec){half_to_float(p[0]), half_to_float(p[1]), half_to_float(p[2]), half_to_float(p[3])};
}

INLINE void vec_store_half(uint16_t *p, Vec v) {
    for (int i = 0; i < VEC_LANES; i++)
        p[i] = half_from_float(v[i]);
}

#include "simd/partial.h"

INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return a * b + c;
}

INLINE Vec vec_if_less(Vec a, Vec b, Vec then, Vec otherwise) {
    VecInt less = a < b;
    return (Vec)((less & (VecInt)then) | (~less & (VecInt)otherwise));
}

INLINE Vec vec_min(Vec a, Vec b) {
    return vec_if_less(a, b, a, b);
}

INLINE Vec vec_max(Vec a, Vec b) {
    return vec_if_less(b, a, a, b);
}

INLINE Vec vec_sqrt(Vec v) {
    return (Vec){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

INLINE Vec within_exponents(Vec x) {
    return vec_min(vec_splat(128), vec_max(vec_splat(-127), x));
}

/* floor(x) + 127, which truncation gives because it is not negative. NaN gives 0. */
INLINE VecInt biased_exponent(Vec x) {
    return __builtin_convertvector(vec_max(within_exponents(x), vec_splat(-127)) + 127, VecInt);
}

INLINE Vec vec_fraction(Vec x) {
    return within_exponents(x) - __builtin_convertvector(biased_exponent(x) - 127, Vec);
}

INLINE Vec vec_scale(Vec v, Vec x) {
    return v * (Vec)(biased_exponent(x) << 23);
}

INLINE float vec_reduce_sum(Vec v) {
    return (v[0] + v[2]) + (v[1] + v[3]);
}

INLINE float vec_reduce_max(Vec v) {
    v = vec_max(v, (Vec){v[2], v[3], v[0], v[1]});
    return v[0] > v[1] ? v[0] : v[1];
}

INLINE void vec_transpose(Vec rows[VEC_LANES]) {
    Vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    FOR_UNROLLED (i, VEC_LANES)
        rows[i] = (Vec){a[i], b[i], c[i], d[i]};
}
