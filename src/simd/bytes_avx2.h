/* AVX2, with or without AVX-VNNI; see bytes.h. */
#pragma once

#include "simd/bytes_partial.h"

INLINE VecBytes bytes_max(VecBytes a, VecBytes b) {
    return (VecBytes)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

/* A shuffle looks up 16 entries, and gives 0 for an index with its top bit set. Saturation sets that bit for
 * every byte that is not in the part at hand. */
INLINE VecBytes bytes_lookup(const uint8_t *table, VecBytes v) {
    VecBytes found = {0};
    FOR_UNROLLED (part, 16) {
        __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + part));
        found |= (VecBytes)_mm256_shuffle_epi8(entries, _mm256_adds_epu8((__m256i)v, _mm256_set1_epi8(0x70)));
        v -= 16;
    }
    return found;
}

INLINE VecInt32 bytes_widen(const uint8_t *p, VecMask mask) {
    return (VecInt32)_mm256_cvtepu8_epi32(__builtin_expect(mask == VEC_LANES, 1)
                                              ? _mm_loadl_epi64((const __m128i *)p)
                                              : _mm256_castsi256_si128((__m256i)load_some_bytes(p, mask)));
}

/* Packing works within 128-bit lanes, and the permutation undoes that. */
INLINE VecBytes bytes_narrow(VecInt32 a, VecInt32 b, VecInt32 c, VecInt32 d, int32_t zero) {
    __m256i shift = _mm256_set1_epi16((int16_t)zero);
    __m256i mixed = _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b), shift),
                                        _mm256_adds_epi16(_mm256_packs_epi32((__m256i)c, (__m256i)d), shift));
    return (VecBytes)_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* So does unpacking, and here the permutation comes first. */
INLINE void bytes_interleave(const VecBytes rows[4], VecInt32 quads[4]) {
    __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7), r[4];
    FOR_UNROLLED (i, 4)
        r[i] = _mm256_permutevar8x32_epi32((__m256i)rows[i], order);
    __m256i top[] = {_mm256_unpacklo_epi8(r[0], r[1]), _mm256_unpackhi_epi8(r[0], r[1])},
            bottom[] = {_mm256_unpacklo_epi8(r[2], r[3]), _mm256_unpackhi_epi8(r[2], r[3])};
    FOR_UNROLLED (i, 4)
        quads[i] = (VecInt32)(i % 2 ? _mm256_unpackhi_epi16(top[i / 2], bottom[i / 2])
                                    : _mm256_unpacklo_epi16(top[i / 2], bottom[i / 2]));
}

INLINE VecInt32 vec_round(Vec v) {
    return (VecInt32)_mm256_cvtps_epi32(v);
}

#define HAS_VEC_DOT_INT16
INLINE VecInt16 int16_widen(const uint8_t *p, int64_t n) {
    return (VecInt16)_mm256_cvtepu8_epi16(__builtin_expect(n >= VEC_INT16S, 1)
                                              ? _mm_loadu_si128((const __m128i *)p)
                                              : _mm256_castsi256_si128((__m256i)load_some_bytes(p, n)));
}

INLINE VecInt32 vec_dot_int16(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
#ifdef SIMD_AVXVNNI
    return (VecInt32)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)inputs, (__m256i)weights);
#else
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16((__m256i)inputs, (__m256i)weights)));
    return sum;
#endif
}

INLINE Vec vec_inverse(Vec v) {
    return _mm256_rcp_ps(v);
}

#ifdef SIMD_AVXVNNI
#define DOT_NAME(name) name##_avxvnni
#define DOT_PAIR_LIMIT DOT_ALWAYS_EXACT

INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    return (VecInt32)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)inputs, (__m256i)weights);
}
#else
#define DOT_NAME(name) name##_avx2
#define DOT_PAIR_LIMIT 128 /* 255 * 128 is the most that the 16-bit sum of two products can hold */

/* The addition is written out for the same reason as vec_accumulate. */
INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    __m256i quads =
        _mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)inputs, (__m256i)weights), _mm256_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(quads));
    return sum;
}
#endif
