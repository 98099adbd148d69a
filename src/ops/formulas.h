/* Real functions that several operators share. All of them keep NaN. */
#pragma once

#include <math.h>
#include <stdint.h>

static inline double real_max(double a, double b) {
    return a < b || isnan(b) ? b : a;
}

static inline double real_min(double a, double b) {
    return a > b || isnan(b) ? b : a;
}

/* `high` wins if it is below `low`. */
static inline double real_clamp(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

/* To the nearest integer, ties to even, for |x| < 2^51; larger numbers stay large. Unlike rint(), it
 * vectorizes on any processor. */
static inline double real_round_small(double x) {
    return x + 0x1.8p52 - 0x1.8p52;
}

static inline double real_leaky(double x, double slope) {
    return x < 0 ? slope * x : x;
}

static inline double real_elu(double x, double alpha) {
    return x < 0 ? alpha * expm1(x) : x;
}

static inline double real_sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static inline double real_hard_sigmoid(double x, double slope, double offset) {
    return real_clamp(slope * x + offset, 0, 1);
}

static inline double real_softplus(double x) {
    return real_max(x, 0) + log1p(exp(-fabs(x)));
}

static inline double real_softsign(double x) {
    return x / (1 + fabs(x));
}

static inline double real_mish(double x) {
    return x * tanh(real_softplus(x));
}

static inline double real_gelu(double x) {
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
static inline double real_gelu_tanh(double x) {
    return x * real_sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}

static inline double reals_max(const double *values, int64_t count) {
    double largest = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        largest = real_max(largest, values[i]);
    return largest;
}

static inline void reals_softmax(double *values, int64_t count) {
    double largest = reals_max(values, count), sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i] = exp(values[i] - largest);
    for (int64_t i = 0; i < count; i++)
        values[i] /= sum;
}
