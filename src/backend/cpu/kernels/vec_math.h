/* Transcendental functions on vectors, and activations built from them. All keep NaN. The polynomials are
 * minimax fits; each comment gives the fit's largest error. */
#pragma once

#include "ops/activation.h"
#include "simd/bytes.h"

#define LOG2_E 1.44269504f

/* Horner's rule; the highest power's coefficient comes first. */
INLINE Vec vec_polynomial(Vec x, const float *coefficients, const int count) {
    Vec sum = vec_splat(coefficients[0]);
    FOR_UNROLLED (i, count - 1)
        sum = vec_fma(sum, x, vec_splat(coefficients[i + 1]));
    return sum;
}

/* 2^x = 2^floor(x) * 2^fraction. Relative error 1e-7. */
INLINE Vec vec_exp2(Vec x) {
    static const float fit[] = {0.00186713011f, 0.00901703022f, 0.0557999132f, 0.24016445f, 0.693151312f, 1};
    return vec_scale(vec_polynomial(vec_fraction(x), fit, 6), x);
}

INLINE Vec vec_exp(Vec x) {
    return vec_exp2(x * LOG2_E);
}

/* factor * sigmoid(x). A true division: the reciprocal estimate moves a detector's scores by 2e-3. */
INLINE Vec vec_mul_sigmoid(Vec factor, Vec x) {
    return factor / (1 + vec_exp2(x * -LOG2_E));
}

/* Only for values that are then rounded to 8 bits. Relative error 5e-4 at most. */
INLINE Vec vec_rough_silu(Vec x) {
    static const float fit[] = {0.0780245227f, 0.226067155f, 0.695833541f, 0.999925219f};
    Vec power = x * -LOG2_E;
    return x * vec_inverse(1 + vec_scale(vec_polynomial(vec_fraction(power), fit, 4), power));
}

/* Near zero the exponential form cancels, so a polynomial (relative error 6e-7) takes over. */
INLINE Vec vec_tanh(Vec x) {
    static const float fit[] = {-0.0447894677f, 0.132067147f, -0.333282646f, 1};
    return vec_if_less(vec_abs(x), vec_splat(0.5f), x * vec_polynomial(x * x, fit, 4),
                       vec_mul_sigmoid(vec_splat(2), x + x) - 1);
}

/* gelu(x) = max(x, 0) - |x| Q(|x|), and the logarithm of the normal tail Q is nearly a parabola.
 * Error 9e-7. */
INLINE Vec vec_gelu(Vec x) {
    static const float fit[] = {-0.000495727037f, 0.00725307273f, -0.0522813047f,
                                -0.4594599f,      -1.15104703f,   -1};
    Vec size = vec_min(vec_splat(12), vec_abs(x));
    return vec_fma(-size, vec_exp2(vec_polynomial(size, fit, 6)), vec_max(vec_zero(), x));
}

/* With e = exp(x), tanh(softplus(x)) = n / (n + 2) for n = e (e + 2). */
INLINE Vec vec_mish(Vec x) {
    Vec e = vec_exp(vec_min(vec_splat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

INLINE Vec vec_activate(Vec x, const ActivationKind kind, float alpha, float beta) {
    switch (kind) {
    case ACTIVATION_CLAMP: return vec_clamp(x, alpha, beta);
    case ACTIVATION_LEAKY: return vec_if_less(x, vec_zero(), x * alpha, x);
    case ACTIVATION_SILU: return vec_mul_sigmoid(x, x);
    case ACTIVATION_SIGMOID: return vec_mul_sigmoid(vec_splat(1), x);
    case ACTIVATION_HARD_SIGMOID: return vec_clamp(vec_fma(x, vec_splat(alpha), vec_splat(beta)), 0, 1);
    case ACTIVATION_HARD_SWISH: return x * vec_clamp(vec_fma(x, vec_splat(alpha), vec_splat(beta)), 0, 1);
    case ACTIVATION_GELU: return vec_gelu(x);
    case ACTIVATION_GELU_TANH:
        return vec_mul_sigmoid(x, x * vec_fma(x * x, vec_splat(0.0713548163f), vec_splat(1.59576912f)));
    case ACTIVATION_TANH: return vec_tanh(x);
    case ACTIVATION_MISH: return vec_mish(x);
    default: return x;
    }
}

/* All ones where a lane is NaN, and zero elsewhere. */
INLINE VecInt32 nan_lanes(Vec v) {
    return v != v; // NOLINT(misc-redundant-expression)
}

/* The maximum and minimum, or NaN if either operand is. */

INLINE Vec vec_max_or_nan(Vec a, Vec b) {
    return (Vec)((VecInt32)vec_max(a, b) | nan_lanes(a));
}

INLINE Vec vec_min_or_nan(Vec a, Vec b) {
    return (Vec)((VecInt32)vec_min(a, b) | nan_lanes(a));
}
