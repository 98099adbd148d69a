/* The vector header. A kernel is written once against it, and compiled for each instruction set.
 *
 * Vec holds VEC_LANES floats and takes C's arithmetic operators, also with a scalar on one side.
 * Each set defines:
 *
 *   vec_splat(x)
 *   vec_load(p), vec_store(p, v)        at any alignment
 *   vec_load_half(p), vec_store_half(p, v)  the same for float16
 *   vec_mask(n)                         the first n lanes; n may be negative or past VEC_LANES
 *   vec_load_masked(p, mask)            other lanes are zero, and their memory is not touched
 *   vec_store_masked(p, v, mask)
 *   vec_fma(a, b, c)                    a * b + c, rounded once where the processor can
 *   vec_min(a, b), vec_max(a, b)        b if either is NaN
 *   vec_if_less(a, b, then, otherwise)  false for NaN
 *   vec_sqrt(v)
 *   vec_fraction(x)                     x - floor(x); finite for an infinite x
 *   vec_scale(v, x)                     v * 2^floor(x); 0 or infinity past float's exponents
 *   vec_reduce_sum(v), vec_reduce_max(v)        over the lanes
 *   vec_transpose(rows)                 of VEC_LANES vectors, in place
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/sanitizer.h"
#include "simd/isa.h"

/* With a check on every access, inlined and unrolled kernels would take many minutes to compile. */
#if HAS_ASAN
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* A loop over a register tile, whose bound is a constant once its function is inlined. Without the pragma the
 * tile stays in memory and runs five times slower; each compiler needs its own. */
#if HAS_ASAN
#define FOR_UNROLLED(i, count) for (int i = 0; (i) < (count); (i)++)
#elif defined(__clang__)
#define FOR_UNROLLED(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; (i) < (count); (i)++)
#else
#define FOR_UNROLLED(i, count) _Pragma("GCC unroll 32") for (int i = 0; (i) < (count); (i)++)
#endif

#if defined(SIMD_AVX512)
#include "simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "simd/avx2.h"
#elif defined(SIMD_NEON)
#include "simd/neon.h"
#else
#include "simd/portable.h"
#endif

typedef int32_t VecInt32 __attribute__((vector_size(sizeof(Vec))));

INLINE Vec vec_zero(void) {
    return vec_splat(0);
}

/* *p in every lane. AMD's Zen 4 spends a turn of an arithmetic unit on AVX-512's broadcast of a float, but
 * none on that of an integer. Compilers take the two for equal, so this names the instruction. */
INLINE Vec vec_splat_at(const float *p) {
#ifdef SIMD_AVX512
    Vec v;
    __asm__("vpbroadcastd %1, %0" : "=v"(v) : "m"(*p));
    return v;
#else
    return vec_splat(*p);
#endif
}

/* p[i] in every lane, where p[0] to p[count - 1] may all be read. NEON can multiply by any lane of a
 * register, so there four such calls share one load. */
INLINE Vec vec_splat_among(const float *p, const int i, const int count) {
#ifdef SIMD_NEON
    if (count == VEC_LANES) return splat_lane(vec_load(p), i);
#endif
    (void)count;
    return vec_splat(p[i]);
}

/* sum + a * b, in the accumulator's own register. Left to itself, gcc writes the result over a factor that is
 * no longer needed, and then moves or spills a full tile's accumulators to get them back in place. */
INLINE Vec vec_accumulate(Vec sum, Vec a, Vec b) {
#if (defined(SIMD_AVX2) || defined(SIMD_AVX512)) && !defined(__clang__)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#elif defined(SIMD_NEON)
    return settled(vec_fma(a, b, sum));
#else
    return vec_fma(a, b, sum);
#endif
}

/* The low half of `low` beside the high half of `high`. */
INLINE Vec vec_join(Vec low, Vec high) {
#ifdef SIMD_AVX512
    return _mm512_mask_blend_ps(0xff00, low, high);
#else
    memcpy(&high, &low, sizeof(Vec) / 2);
    return high;
#endif
}

/* Half a vector from memory, in both halves. */
INLINE Vec vec_load_twice(const float *p) {
#ifdef SIMD_AVX512
    return _mm512_broadcast_f32x8(_mm256_loadu_ps(p));
#else
    Vec v;
    for (int i = 0; i < VEC_LANES; i++)
        v[i] = p[i % (VEC_LANES / 2)];
    return v;
#endif
}

INLINE Vec vec_swap_halves(Vec v) {
#ifdef SIMD_AVX512
    return _mm512_shuffle_f32x4(v, v, _MM_SHUFFLE(1, 0, 3, 2));
#else
    return vec_join(vec_load_twice((const float *)&v + VEC_LANES / 2), vec_load_twice((const float *)&v));
#endif
}

INLINE Vec vec_abs(Vec v) {
    return (Vec)((VecInt32)v & INT32_MAX);
}

/* Keeps NaN. */
INLINE Vec vec_clamp(Vec v, float low, float high) {
    return vec_min(vec_splat(high), vec_max(vec_splat(low), v));
}

/* Asks for the cache line at `address` to be brought as near as L2. Any address is safe. */
INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/* For a loop that reads straight through memory. The processor's own prefetching stops at each small page. */
INLINE void prefetch_stream(const void *position) {
    prefetch((uintptr_t)position + 2048);
}

/* For a line that will be written: it is taken from other cores' caches at once. */
INLINE void prefetch_to_write(uintptr_t address) {
    __builtin_prefetch((const void *)address, 1, 2); // NOLINT(performance-no-int-to-ptr)
}

/* pointer += step, hidden from the optimizer. In an unrolled loop it would otherwise compute every address
 * before the loop, run out of registers and reload them from the stack. */
#define ADVANCE(pointer, step) __asm__("" : "=r"(pointer) : "0"((pointer) + (step)))
