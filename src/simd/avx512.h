/* AVX-512 (F, BW, DQ and VL); see vec.h. */
#pragma once

#include <immintrin.h>

#define ISA_NAME(name) name##_avx512
#define VEC_LANES 16
#define VEC_REGISTERS 32

/* Not __m512: its may_alias attribute makes gcc keep tiles in memory. */
typedef float Vec __attribute__((vector_size(64)));
typedef __mmask16 VecMask;

INLINE Vec vec_splat(float x) {
    return _mm512_set1_ps(x);
}

INLINE Vec vec_load(const float *p) {
    return _mm512_loadu_ps(p);
}

INLINE void vec_store(float *p, Vec v) {
    _mm512_storeu_ps(p, v);
}

INLINE Vec vec_load_half(const uint16_t *p) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)p));
}

INLINE void vec_store_half(uint16_t *p, Vec v) {
    _mm256_storeu_si256((__m256i *)p, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
}

INLINE VecMask vec_mask(int64_t n) {
    return (VecMask)(n >= VEC_LANES ? 0xffff : n <= 0 ? 0 : (1u << n) - 1);
}

INLINE Vec vec_load_masked(const float *p, VecMask mask) {
    return _mm512_maskz_loadu_ps(mask, p);
}

INLINE void vec_store_masked(float *p, Vec v, VecMask mask) {
    _mm512_mask_storeu_ps(p, mask, v);
}

INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE Vec vec_min(Vec a, Vec b) {
    return _mm512_min_ps(a, b);
}

INLINE Vec vec_max(Vec a, Vec b) {
    return _mm512_max_ps(a, b);
}

INLINE Vec vec_if_less(Vec a, Vec b, Vec then, Vec otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

INLINE Vec vec_sqrt(Vec v) {
    return _mm512_sqrt_ps(v);
}

INLINE Vec vec_fraction(Vec x) {
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE Vec vec_scale(Vec v, Vec x) {
    return _mm512_scalef_ps(v, x);
}

INLINE float vec_reduce_sum(Vec v) {
    return _mm512_reduce_add_ps(v);
}

INLINE float vec_reduce_max(Vec v) {
    return _mm512_reduce_max_ps(v);
}

/* Interleaving the top half of the rows with the bottom half, once per bit of the index, transposes them. */
INLINE void vec_transpose(Vec rows[VEC_LANES]) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    FOR_UNROLLED (round, 4) {
        Vec mixed[VEC_LANES / 2][2];
        FOR_UNROLLED (i, 8) {
            mixed[i][0] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
            mixed[i][1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
        }
        FOR_UNROLLED (i, VEC_LANES)
            rows[i] = mixed[i / 2][i % 2];
    }
}
