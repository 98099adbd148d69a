/* Any processor; see bytes.h. */
#pragma once

#include "simd/bytes_partial.h"

#define DOT_NAME(name) name##_portable
#define DOT_PAIR_LIMIT 128 /* as on AVX2: pairs of products are added in 16 bits */

typedef uint16_t VecPairs __attribute__((vector_size(sizeof(Vec))));
typedef uint32_t VecQuads __attribute__((vector_size(sizeof(Vec))));

INLINE VecBytes bytes_max(VecBytes a, VecBytes b) {
    VecBytes greater = (VecBytes)(a > b);
    return (a & greater) | (b & ~greater);
}

INLINE VecBytes bytes_lookup(const uint8_t *table, VecBytes v) {
    for (int i = 0; i < VEC_BYTES; i++)
        v[i] = table[v[i]];
    return v;
}

INLINE VecInt32 bytes_widen(const uint8_t *p, VecMask mask) {
    if (__builtin_expect(mask == VEC_LANES, 1)) return (VecInt32){p[0], p[1], p[2], p[3]};
    VecBytes some = load_some_bytes(p, mask);
    return (VecInt32){some[0], some[1], some[2], some[3]};
}

__attribute__((noinline, unused)) static VecBytes bytes_narrow(VecInt32 a, VecInt32 b, VecInt32 c, VecInt32 d,
                                                               int32_t zero) {
    int32_t values[VEC_BYTES];
    memcpy(values, (VecInt32[]){a + zero, b + zero, c + zero, d + zero}, sizeof values);
    VecBytes v;
    for (int i = 0; i < VEC_BYTES; i++)
        v[i] = (uint8_t)(values[i] < 0 ? 0 : values[i] > UINT8_MAX ? UINT8_MAX : values[i]);
    return v;
}

INLINE void bytes_interleave(const VecBytes rows[4], VecInt32 quads[4]) {
    uint8_t mixed[4 * VEC_BYTES];
    for (size_t i = 0; i < sizeof mixed; i++)
        mixed[i] = rows[i % 4][i / 4];
    memcpy(quads, mixed, sizeof mixed);
}

/* Adding and taking away a large number drops the fraction. */
INLINE VecInt32 vec_round(Vec v) {
    return __builtin_convertvector(vec_max(v, vec_splat(-0x1p21f)) + 0x1.8p23f - 0x1.8p23f, VecInt32);
}

INLINE Vec vec_inverse(Vec v) {
    return 1 / v;
}

INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    VecPairs x = (VecPairs)inputs, w = (VecPairs)weights;
    VecInt16 pairs =
        (VecInt16)(x & 0xff) * ((VecInt16)(w << 8) >> 8) + (VecInt16)(x >> 8) * ((VecInt16)w >> 8);
    return (VecInt32)((VecQuads)sum + (VecQuads)((VecInt32)((VecQuads)pairs << 16) >> 16) +
                      (VecQuads)((VecInt32)pairs >> 16));
}
