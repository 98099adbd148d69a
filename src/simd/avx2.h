/* AVX2 with FMA and F16C; see vec.h. */
#pragma once

#include <immintrin.h>

#define ISA_NAME(name) name##_avx2
#define VEC_LANES 8
#define VEC_REGISTERS 16

typedef float Vec __attribute__((vector_size(32)));

/* A count of lanes: the masked instructions are slow, above all on AMD,
 * so full vectors branch around them. */
typedef int VecMask;

INLINE Vec vec_splat(float x) {
    return _mm256_set1_ps(x);
}

INLINE Vec vec_load(const float *p) {
    return _mm256_loadu_ps(p);
}

INLINE void vec_store(float *p, Vec v) {
    _mm256_storeu_ps(p, v);
}

INLINE Vec vec_load_half(const uint16_t *p) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)p));
}

INLINE void vec_store_half(uint16_t *p, Vec v) {
    _mm_storeu_si128((__m128i *)p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

INLINE VecMask vec_mask(int64_t n) {
    return n >= VEC_LANES ? VEC_LANES : n <= 0 ? 0 : (int)n;
}

INLINE __m256i first_lanes(VecMask mask) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(mask), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE Vec vec_load_masked(const float *p, VecMask mask) {
    return __builtin_expect(mask == VEC_LANES, 1) ? vec_load(p)
                                                  : (Vec)_mm256_maskload_ps(p, first_lanes(mask));
}

INLINE void vec_store_masked(float *p, Vec v, VecMask mask) {
    if (__builtin_expect(mask == VEC_LANES, 1))
        vec_store(p, v);
    else if (mask > 0)
        _mm256_maskstore_ps(p, first_lanes(mask), v);
}

INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE Vec vec_min(Vec a, Vec b) {
    return _mm256_min_ps(a, b);
}

INLINE Vec vec_max(Vec a, Vec b) {
    return _mm256_max_ps(a, b);
}

INLINE Vec vec_if_less(Vec a, Vec b, Vec then, Vec otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

INLINE Vec vec_sqrt(Vec v) {
    return _mm256_sqrt_ps(v);
}

INLINE Vec within_exponents(Vec x) {
    return vec_min(vec_splat(128), vec_max(vec_splat(-127), x));
}

INLINE Vec vec_fraction(Vec x) {
    return within_exponents(x) - (Vec)_mm256_floor_ps(within_exponents(x));
}

/* Added to 2^23, a whole number lands in the low bits, from where a shift makes it the exponent. */
INLINE Vec vec_scale(Vec v, Vec x) {
    Vec biased = (Vec)_mm256_floor_ps(within_exponents(x)) + (0x1p23f + 127);
    return v * (Vec)_mm256_slli_epi32((__m256i)biased, 23);
}

INLINE float vec_reduce_sum(Vec v) {
    v += (Vec)_mm256_permute2f128_ps(v, v, 1);
    v += (Vec)_mm256_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2));
    return v[0] + v[1];
}

INLINE float vec_reduce_max(Vec v) {
    v = vec_max(v, _mm256_permute2f128_ps(v, v, 1));
    v = vec_max(v, _mm256_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2)));
    return v[0] > v[1] ? v[0] : v[1];
}

/* Transposes the four 4x4 quarters, then swaps the two that lie off the diagonal. */
INLINE void vec_transpose(Vec rows[VEC_LANES]) {
    FOR_UNROLLED (round, 2) {
        Vec mixed[VEC_LANES / 2][2];
        FOR_UNROLLED (i, 4) {
            int top = i / 2 * 4 + i % 2;
            mixed[i][0] = _mm256_unpacklo_ps(rows[top], rows[top + 2]);
            mixed[i][1] = _mm256_unpackhi_ps(rows[top], rows[top + 2]);
        }
        FOR_UNROLLED (i, VEC_LANES)
            rows[i] = mixed[i / 2][i % 2];
    }
    FOR_UNROLLED (i, 4) {
        Vec top = rows[i], bottom = rows[i + 4];
        rows[i] = _mm256_permute2f128_ps(top, bottom, 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(top, bottom, 0x31);
    }
}
