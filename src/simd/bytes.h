/* Vectors of 8-bit integers, beside vec.h. VecBytes holds VEC_BYTES of them, and VecInt32 a Vec's worth of
 * int32. Each set defines:
 *
 *   bytes_load(p, n), bytes_store(p, v, n)  the first n; n may be past VEC_BYTES
 *   bytes_max(a, b)
 *   bytes_lookup(table, v)                  table[v], for a table of 256
 *   bytes_widen(p, mask)                    VEC_LANES bytes from memory, as int32
 *   bytes_narrow(a, b, c, d, zero)          four vectors of int32 plus `zero`, saturated, in order
 *   bytes_interleave(rows, quads)           byte i of each of four rows becomes lane i of four vectors
 *   vec_round(v)                            to the nearest int32, ties to even; very negative for NaN
 *   vec_inverse(v)                          1 / v to 11 bits or more
 *   vec_dot(sum, inputs, weights)           each lane adds the products of its four uint8 and four int8
 *   vec_dot_int16(sum, inputs, weights)     the same for two int16 each; only with HAS_VEC_DOT_INT16
 *   int16_widen(p, n)                       the first n of VEC_INT16S bytes, as int16; only with that too
 *   DOT_INPUT_OFFSET                        what vec_dot first takes off each uint8, if anything
 *   DOT_NAME(name)                          as ISA_NAME, for sets that differ only in vec_dot
 *   DOT_PAIR_LIMIT                          vec_dot is exact only if no two neighbouring weights (the first
 *                                           two of a lane, or the last two) add up to more than this in size
 */
#pragma once

#include <string.h>

#include "simd/vec.h"

#define VEC_BYTES ((int64_t)sizeof(Vec))
#define VEC_INT16S (VEC_BYTES / 2)

typedef uint8_t VecBytes __attribute__((vector_size(sizeof(Vec))));
typedef int16_t VecInt16 __attribute__((vector_size(sizeof(Vec))));

#if defined(SIMD_AVX512)
#include "simd/bytes_avx512.h"
#elif defined(SIMD_AVX2)
#include "simd/bytes_avx2.h"
#elif defined(SIMD_NEON)
#include "simd/bytes_neon.h"
#else
#include "simd/bytes_portable.h"
#endif

INLINE Vec vec_from_int32(VecInt32 v) {
    return __builtin_convertvector(v, Vec);
}

INLINE VecInt32 int32_load(const void *p) {
    VecInt32 v;
    memcpy(&v, p, sizeof v);
    return v;
}

/* The four bytes at `p`, in every lane. */
INLINE VecInt32 splat_quad(const uint8_t *p) {
    int32_t quad;
    memcpy(&quad, p, sizeof quad);
    return (VecInt32){0} + quad;
}

#ifndef DOT_INPUT_OFFSET
#define DOT_INPUT_OFFSET 0
#endif

/* vec_dot for any weights. Where that could saturate, even and odd bytes take a turn each. */
INLINE VecInt32 vec_exact_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
#if DOT_PAIR_LIMIT == DOT_ALWAYS_EXACT
    return vec_dot(sum, inputs, weights);
#elif defined(HAS_VEC_DOT_INT16)
    typedef uint16_t Unsigned __attribute__((vector_size(sizeof(Vec))));
    Unsigned x = (Unsigned)inputs, w = (Unsigned)weights;
    sum = vec_dot_int16(sum, (VecInt32)(x & UINT8_MAX), (VecInt32)((VecInt16)(w << 8) >> 8));
    return vec_dot_int16(sum, (VecInt32)(x >> 8), (VecInt32)((VecInt16)w >> 8));
#else
    const int32_t even = 0x00ff00ff;
    return vec_dot(vec_dot(sum, inputs, weights & even), inputs, weights & ~even);
#endif
}

/* vec_dot with quad `i` of the `count` quads at `p` as every lane's inputs; compare vec_splat_among. */
INLINE VecInt32 vec_dot_among(VecInt32 sum, const uint8_t *p, const int i, const int count,
                              VecInt32 weights) {
#ifdef SIMD_NEON
    if (count == VEC_LANES) return dot_by_lane(sum, int32_load(p), i, weights);
#endif
    (void)count;
    return vec_dot(sum, splat_quad(p + i * sizeof(int32_t)), weights);
}
