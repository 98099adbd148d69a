/* NEON, with or without the dot-product extension; see bytes.h. */
#pragma once

#include "simd/bytes_partial.h"

INLINE VecBytes bytes_max(VecBytes a, VecBytes b) {
    return vmaxq_u8(a, b);
}

/* One instruction looks up 64 entries, and leaves the lanes whose index is past them as they were. */
INLINE VecBytes bytes_lookup(const uint8_t *table, VecBytes v) {
    VecBytes found = {0};
    FOR_UNROLLED (part, 4) {
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + (ptrdiff_t)part * 64), v);
        v -= 64;
    }
    return found;
}

INLINE VecInt32 bytes_widen(const uint8_t *p, VecMask mask) {
    uint32_t quad;
    if (__builtin_expect(mask == VEC_LANES, 1))
        memcpy(&quad, p, sizeof quad);
    else
        quad = ((uint32x4_t)load_some_bytes(p, mask))[0];
    return (VecInt32)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(quad))));
}

INLINE VecBytes bytes_narrow(VecInt32 a, VecInt32 b, VecInt32 c, VecInt32 d, int32_t zero) {
    int16x8_t shift = vdupq_n_s16((int16_t)zero);
    int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), shift),
              high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c), d), shift);
    return vqmovun_high_s16(vqmovun_s16(low), high);
}

INLINE void bytes_interleave(const VecBytes rows[4], VecInt32 quads[4]) {
    uint8x16x2_t top = vzipq_u8(rows[0], rows[1]), bottom = vzipq_u8(rows[2], rows[3]);
    FOR_UNROLLED (i, 4)
        quads[i] = (VecInt32)vzipq_u16((uint16x8_t)top.val[i / 2], (uint16x8_t)bottom.val[i / 2]).val[i % 2];
}

/* The conversion alone would turn NaN into 0. */
INLINE VecInt32 vec_round(Vec v) {
    return vcvtnq_s32_f32(vmaxnmq_f32(v, vec_splat(INT32_MIN)));
}

/* The estimate has 8 bits, and one step of Newton's method doubles them. */
INLINE Vec vec_inverse(Vec v) {
    float32x4_t estimate = vrecpeq_f32(v);
    return vmulq_f32(estimate, vrecpsq_f32(v, estimate));
}

/* Both factors must be signed here. Flipping the top bit of a uint8 gives the int8 that is 128 less. */
#define DOT_INPUT_OFFSET 128

INLINE int8x16_t signed_inputs(VecInt32 inputs) {
    return (int8x16_t)((VecBytes)inputs ^ DOT_INPUT_OFFSET);
}

/* dot_by_lane() is vec_dot() with one lane of the inputs in place of all. */

#ifdef SIMD_NEONDOT
#define DOT_NAME(name) name##_neondot
#define DOT_PAIR_LIMIT DOT_ALWAYS_EXACT

INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    return vdotq_s32(sum, (int8x16_t)weights, signed_inputs(inputs));
}

INLINE VecInt32 dot_by_lane(VecInt32 sum, VecInt32 inputs, const int lane, VecInt32 weights) {
    int8x16_t x = signed_inputs(inputs), w = (int8x16_t)weights;
    return (VecInt32)settled((Vec)(lane == 0   ? vdotq_laneq_s32(sum, w, x, 0)
                                   : lane == 1 ? vdotq_laneq_s32(sum, w, x, 1)
                                   : lane == 2 ? vdotq_laneq_s32(sum, w, x, 2)
                                               : vdotq_laneq_s32(sum, w, x, 3)));
}
#else
#define DOT_NAME(name) name##_neon
#define DOT_PAIR_LIMIT 255 /* of all sums of two products, only twice -128 * -128 is past 16 bits */

INLINE VecInt32 signed_dot(VecInt32 sum, int8x16_t x, int8x16_t w) {
    return vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(w)), vmull_high_s8(x, w)));
}

INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    return signed_dot(sum, signed_inputs(inputs), (int8x16_t)weights);
}

INLINE VecInt32 dot_by_lane(VecInt32 sum, VecInt32 inputs, const int lane, VecInt32 weights) {
    return (VecInt32)settled(
        (Vec)(signed_dot(sum, (int8x16_t)splat_lane((Vec)signed_inputs(inputs), lane), (int8x16_t)weights)));
}
#endif
