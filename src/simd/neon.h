/* NEON on 64-bit Arm; see vec.h. */
#pragma once

#include <arm_neon.h>

#define ISA_NAME(name) name##_neon
#define VEC_LANES 4
#define VEC_REGISTERS 32

typedef float Vec __attribute__((vector_size(16)));

INLINE Vec vec_splat(float x) {
    return vdupq_n_f32(x);
}

/* Costs nothing where a multiplication takes the result. Intrinsics want the lane as a literal. */
INLINE Vec splat_lane(Vec v, const int lane) {
    return lane == 0   ? __builtin_shufflevector(v, v, 0, 0, 0, 0)
           : lane == 1 ? __builtin_shufflevector(v, v, 1, 1, 1, 1)
           : lane == 2 ? __builtin_shufflevector(v, v, 2, 2, 2, 2)
                       : __builtin_shufflevector(v, v, 3, 3, 3, 3);
}

/* Has a sum computed here and now. Otherwise gcc puts off all of a round's steps,
 * and spills their factors. */
INLINE Vec settled(Vec sum) {
    __asm__("" : "+w"(sum));
    return sum;
}

INLINE Vec vec_load(const float *p) {
    return vld1q_f32(p);
}

INLINE void vec_store(float *p, Vec v) {
    vst1q_f32(p, v);
}

INLINE Vec vec_load_half(const uint16_t *p) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}

INLINE void vec_store_half(uint16_t *p, Vec v) {
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

#include "simd/partial.h"

INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return vfmaq_f32(c, a, b);
}

INLINE Vec vec_if_less(Vec a, Vec b, Vec then, Vec otherwise) {
    return vbslq_f32(vcltq_f32(a, b), then, otherwise);
}

/* NEON's own minimum and maximum treat both operands alike: one kind keeps NaN, and the other drops it. */

INLINE Vec vec_min(Vec a, Vec b) {
    return vec_if_less(a, b, a, b);
}

INLINE Vec vec_max(Vec a, Vec b) {
    return vec_if_less(b, a, a, b);
}

INLINE Vec vec_sqrt(Vec v) {
    return vsqrtq_f32(v);
}

INLINE Vec within_exponents(Vec x) {
    return vminq_f32(vec_splat(128), vmaxq_f32(vec_splat(-127), x));
}

INLINE Vec vec_fraction(Vec x) {
    return within_exponents(x) - (Vec)vrndmq_f32(within_exponents(x));
}

INLINE Vec vec_scale(Vec v, Vec x) {
    return v * (Vec)vshlq_n_s32(vcvtmq_s32_f32(within_exponents(x)) + 127, 23);
}

INLINE float vec_reduce_sum(Vec v) {
    return vaddvq_f32(v);
}

INLINE float vec_reduce_max(Vec v) {
    return vmaxvq_f32(v);
}

/* Interleaving each row with the one two below it, twice, is a transposition. */
INLINE void vec_transpose(Vec rows[VEC_LANES]) {
    FOR_UNROLLED (round, 2) {
        Vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
        rows[0] = vzip1q_f32(a, c);
        rows[1] = vzip2q_f32(a, c);
        rows[2] = vzip1q_f32(b, d);
        rows[3] = vzip2q_f32(b, d);
    }
}
