/* AVX-512, with or without VNNI; see bytes.h. */
#pragma once

INLINE __mmask64 first_bytes(int64_t n) {
    return n >= VEC_BYTES ? ~0ull : (1ull << n) - 1;
}

INLINE VecBytes bytes_load(const uint8_t *p, int64_t n) {
    return (VecBytes)_mm512_maskz_loadu_epi8(first_bytes(n), p);
}

INLINE void bytes_store(uint8_t *p, VecBytes v, int64_t n) {
    _mm512_mask_storeu_epi8(p, first_bytes(n), (__m512i)v);
}

INLINE VecBytes bytes_max(VecBytes a, VecBytes b) {
    return (VecBytes)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

/* The table is 128 pairs of entries in four registers. The low byte of each 16-bit lane picks a pair, and its
 * lowest bit the half that ends up in the low byte. */
INLINE __m512i lookup_low_bytes(const uint8_t *table, __m512i lanes) {
    __m512i pair = _mm512_srli_epi16(lanes, 1);
    __m512i low = _mm512_permutex2var_epi16(_mm512_loadu_si512(table), pair, _mm512_loadu_si512(table + 64));
    __m512i high =
        _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128), pair, _mm512_loadu_si512(table + 192));
    __m512i both = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(lanes, _mm512_set1_epi16(128)), low, high);
    return _mm512_mask_srli_epi16(both, _mm512_test_epi16_mask(lanes, _mm512_set1_epi16(1)), both, 8);
}

INLINE VecBytes bytes_lookup(const uint8_t *table, VecBytes v) {
    __m512i even = lookup_low_bytes(table, (__m512i)v),
            odd = lookup_low_bytes(table, _mm512_srli_epi16((__m512i)v, 8));
    return (VecBytes)_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaaull, even, _mm512_slli_epi16(odd, 8));
}

INLINE VecInt32 bytes_widen(const uint8_t *p, VecMask mask) {
    bool whole =
        __builtin_constant_p(mask) && mask == vec_mask(VEC_LANES); /* then the load is part of the widening */
    return (VecInt32)_mm512_cvtepu8_epi32(whole ? _mm_loadu_si128((const __m128i *)p)
                                                : _mm_maskz_loadu_epi8(mask, p));
}

/* Packing works within 128-bit lanes, and the permutation undoes that. */
INLINE VecBytes bytes_narrow(VecInt32 a, VecInt32 b, VecInt32 c, VecInt32 d, int32_t zero) {
    __m512i shift = _mm512_set1_epi16((int16_t)zero);
    __m512i mixed = _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b), shift),
                                        _mm512_adds_epi16(_mm512_packs_epi32((__m512i)c, (__m512i)d), shift));
    return (VecBytes)_mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), mixed);
}

/* So does unpacking, and here the permutation comes first. */
INLINE void bytes_interleave(const VecBytes rows[4], VecInt32 quads[4]) {
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), r[4];
    FOR_UNROLLED (i, 4)
        r[i] = _mm512_permutexvar_epi32(order, (__m512i)rows[i]);
    __m512i top[] = {_mm512_unpacklo_epi8(r[0], r[1]), _mm512_unpackhi_epi8(r[0], r[1])},
            bottom[] = {_mm512_unpacklo_epi8(r[2], r[3]), _mm512_unpackhi_epi8(r[2], r[3])};
    FOR_UNROLLED (i, 4)
        quads[i] = (VecInt32)(i % 2 ? _mm512_unpackhi_epi16(top[i / 2], bottom[i / 2])
                                    : _mm512_unpacklo_epi16(top[i / 2], bottom[i / 2]));
}

INLINE VecInt32 vec_round(Vec v) {
    return (VecInt32)_mm512_cvtps_epi32(v);
}

#define HAS_VEC_DOT_INT16
INLINE VecInt16 int16_widen(const uint8_t *p, int64_t n) {
    return (VecInt16)_mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8((__mmask32)first_bytes(n), p));
}

INLINE VecInt32 vec_dot_int16(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
#ifdef SIMD_AVX512VNNI
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
#else
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(_mm512_madd_epi16((__m512i)inputs, (__m512i)weights)));
#endif
    return sum;
}

INLINE Vec vec_inverse(Vec v) {
    return _mm512_rcp14_ps(v);
}

#ifdef SIMD_AVX512VNNI
#define DOT_NAME(name) name##_avx512vnni
#define DOT_PAIR_LIMIT DOT_ALWAYS_EXACT

/* Written out for the same reason as vec_accumulate. */
INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
    return sum;
}
#else
#define DOT_NAME(name) name##_avx512
#define DOT_PAIR_LIMIT 128 /* 255 * 128 is the most that the 16-bit sum of two products can hold */

INLINE VecInt32 vec_dot(VecInt32 sum, VecInt32 inputs, VecInt32 weights) {
    __m512i quads =
        _mm512_madd_epi16(_mm512_maddubs_epi16((__m512i)inputs, (__m512i)weights), _mm512_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(quads));
    return sum;
}
#endif
