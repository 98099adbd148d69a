/* The activations of ops/activation.h, under their names there and all with the same parameters. */

INLINE float softplus(float x) {
    return larger(x, 0) + log1p(exp(-fabs(x)));
}

#define ACTIVATION(name, formula)                                                                            \
    INLINE float activate_##name(float x, float alpha, float beta) {                                         \
        return formula;                                                                                      \
    }

ACTIVATION(none, x)
ACTIVATION(clamp, clamped(x, alpha, beta))
ACTIVATION(leaky, x < 0 ? (alpha * x) : x)
ACTIVATION(silu, fast_divide(x, 1 + fast_exp(-x)))
ACTIVATION(sigmoid, fast_divide(1.0f, 1 + fast_exp(-x)))
ACTIVATION(hard_sigmoid, clamped((alpha * x) + beta, 0, 1))
ACTIVATION(hard_swish, (x * activate_hard_sigmoid(x, alpha, beta)))
ACTIVATION(gelu, 0.5f * x * (1 + erf(x * 0.70710678f)))
ACTIVATION(gelu_tanh, (x * activate_sigmoid(1.59576912f * (x + 0.044715f * x * x * x), 0, 0)))
ACTIVATION(tanh, tanh(x))
ACTIVATION(mish, (x * tanh(softplus(x))))

/* Rounds to nearest, ties to even, and saturates. NaN becomes the lowest. */
INLINE float quantize(float x, float zero_point, float lowest, float highest) {
    return fmin(fmax(rint(x) + zero_point, lowest), highest);
}
