/* Winograd's transforms. In one dimension, F(m, r) gets m outputs of an r-tap filter from m + r - 1 products:
 * out = At ((G taps) * (Bt in)), where the matrices evaluate and interpolate polynomials at a few small
 * points. The same is done along both axes.
 *
 *   scheme   points                   products for each output, against 9
 *   F2       0, 1, -1, infinity       4
 *   F4       those, 2 and -2          2.25
 *   F4_BY_2  0, 1, -1, 2, infinity    5.06
 *
 * The last is for stride 2. There the outer taps meet only even inputs, which is F(4, 2), and the middle tap
 * meets only odd ones, which pass through untransformed. */
#include "backend/cpu/kernels/epilogue.h"

typedef enum Scheme {
    F2,
    F4,
    F4_BY_2
} Scheme;

enum {
    MAX_SIZE = 4,
    MAX_FILTERS = 6,
    MAX_SPAN = 9
};

#define SIZE(scheme) ((scheme) == F2 ? 2 : 4)
#define STRIDE(scheme) ((scheme) == F4_BY_2 ? 2 : 1)
#define SPAN(scheme) ((SIZE(scheme) - 1) * STRIDE(scheme) + 3)
#define FILTERS(scheme) (SIZE(scheme) + 2)

/* a + factor * b */
INLINE Vec add_scaled(Vec a, float factor, Vec b) {
    return vec_fma(vec_splat(factor), b, a);
}

INLINE void apply_g(const Scheme scheme, const Vec g[3], Vec *out) {
    if (scheme == F2) {
        out[0] = g[0];
        out[1] = (g[0] + g[2] + g[1]) / 2;
        out[2] = (g[0] + g[2] - g[1]) / 2;
        out[3] = g[2];
    } else if (scheme == F4) {
        out[0] = g[0] / 4;
        out[1] = (g[0] + g[2] + g[1]) * (-1.0f / 6);
        out[2] = (g[0] + g[2] - g[1]) * (-1.0f / 6);
        out[3] = (g[0] + 4 * g[2] + 2 * g[1]) * (1.0f / 24);
        out[4] = (g[0] + 4 * g[2] - 2 * g[1]) * (1.0f / 24);
        out[5] = g[2];
    } else {
        out[0] = g[0] / 2;
        out[1] = (g[0] + g[2]) / -2;
        out[2] = (g[0] - g[2]) * (-1.0f / 6);
        out[3] = (g[0] + 2 * g[2]) * (1.0f / 6);
        out[4] = g[2];
        out[5] = g[1];
    }
}

INLINE void apply_bt(const Scheme scheme, const Vec *d, Vec *out) {
    if (scheme == F2) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
    } else if (scheme == F4) {
        Vec even = add_scaled(d[4], -4, d[2]), odd = add_scaled(d[3], -4, d[1]);
        Vec even_step = d[4] - d[2], odd_step = d[3] - d[1];
        out[0] = add_scaled(even_step, 4, d[0] - d[2]);
        out[1] = even + odd;
        out[2] = even - odd;
        out[3] = add_scaled(even_step, 2, odd_step);
        out[4] = add_scaled(even_step, -2, odd_step);
        out[5] = add_scaled(d[5] - d[3], -4, odd_step);
    } else {
        Vec wide_step = d[6] - d[2], last_step = d[6] - d[4];
        out[0] = add_scaled(wide_step, 2, d[0] - d[4]);
        out[1] = add_scaled(last_step, -2, d[2]);
        out[2] = add_scaled(last_step, 2, d[2] - d[4]);
        out[3] = wide_step;
        out[4] = add_scaled(d[8] - d[4], -2, wide_step);
        FOR_UNROLLED (i, 4)
            out[5 + i] = d[2 * i + 1];
    }
}

INLINE void apply_at(const Scheme scheme, const Vec *m, Vec *out) {
    Vec sum = m[1] + m[2], difference = m[1] - m[2];
    if (scheme == F2) {
        out[0] = m[0] + sum;
        out[1] = difference + m[3];
    } else if (scheme == F4) {
        Vec far_sum = m[3] + m[4], far_difference = m[3] - m[4];
        out[0] = m[0] + sum + far_sum;
        out[1] = add_scaled(difference, 2, far_difference);
        out[2] = add_scaled(sum, 4, far_sum);
        out[3] = add_scaled(difference + m[5], 8, far_difference);
    } else {
        out[0] = m[0] + sum + m[3] + m[5];
        out[1] = add_scaled(difference + m[6], 2, m[3]);
        out[2] = add_scaled(sum + m[7], 4, m[3]);
        out[3] = add_scaled(difference + m[4] + m[8], 8, m[3]);
    }
}

/* Each transform goes along one axis into `half`, then along the other. */

INLINE void transform_weights(const Scheme scheme, const float *taps, int64_t count, float *out,
                              int64_t plane) {
    const int filters = FILTERS(scheme);
    for (int64_t i = 0; i < count; i += VEC_LANES) {
        Vec half[3][MAX_FILTERS], line[3], result[MAX_FILTERS];
        FOR_UNROLLED (x, 3) {
            FOR_UNROLLED (y, 3)
                line[y] = vec_load(taps + (y * 3 + x) * count + i);
            apply_g(scheme, line, half[x]);
        }
        FOR_UNROLLED (y, filters) {
            apply_g(scheme, (Vec[]){half[0][y], half[1][y], half[2][y]}, result);
            FOR_UNROLLED (x, filters)
                vec_store(out + (y * filters + x) * plane + i, result[x]);
        }
    }
}

INLINE void transform_input(const Scheme scheme, const void *const *pixels, int64_t channels, float *out,
                            int64_t plane) {
    const int span = SPAN(scheme);
    for (int64_t c = 0; c < channels; c += VEC_LANES) {
        VecMask mask = vec_mask(channels - c);
        Vec half[MAX_SPAN][MAX_SPAN], line[MAX_SPAN], result[MAX_SPAN];
        FOR_UNROLLED (x, span) {
            FOR_UNROLLED (y, span)
                line[y] = vec_load_masked((const float *)pixels[y * span + x] + c, mask);
            apply_bt(scheme, line, half[x]);
        }
        float *position = out + c;
        FOR_UNROLLED (y, span) {
            FOR_UNROLLED (x, span)
                line[x] = half[x][y];
            apply_bt(scheme, line, result);
            FOR_UNROLLED (x, span) {
                vec_store(position, result[x]);
                ADVANCE(position, plane);
            }
        }
    }
}

INLINE void transform_output(const Scheme scheme, const PatchJob *job) {
    const int size = SIZE(scheme), span = SPAN(scheme), height = job->height, width = job->width;
    const OutputParams *output = &job->output;
    int64_t plane = job->plane, image_width = job->image_width;
    for (int64_t c = 0; c < output->columns; c += VEC_LANES) {
        Vec half[MAX_SPAN][MAX_SIZE], line[MAX_SPAN], result[MAX_SIZE][MAX_SIZE];
        const float *position = job->acc + c;
        FOR_UNROLLED (y, span) {
            FOR_UNROLLED (x, span) {
                line[x] = vec_load(position);
                ADVANCE(position, plane);
            }
            /* Position (1, 1) enters every output with weight 1, so one addition biases them all. */
            if (y == 1) line[1] += load_bias(output, c);
            apply_at(scheme, line, half[y]);
        }
        FOR_UNROLLED (x, size) {
            Vec column[MAX_SIZE];
            FOR_UNROLLED (y, span)
                line[y] = half[y][x];
            apply_at(scheme, line, column);
            FOR_UNROLLED (y, size)
                result[y][x] = column[y];
        }
        FOR_UNROLLED (y, size)
            if (y < height) finish_tile(result[y], size, 1, output, (TileOrigin){y * image_width, c, width});
    }
}

#define DEFINE_WINOGRAD(name, scheme)                                                                        \
    static void name##_weights(const float *taps, int64_t count, float *out, int64_t plane) {                \
        transform_weights(scheme, taps, count, out, plane);                                                  \
    }                                                                                                        \
    static void name##_input(const void *const *pixels, int64_t channels, float *out, int64_t plane) {       \
        transform_input(scheme, pixels, channels, out, plane);                                               \
    }                                                                                                        \
    static void name##_output(const PatchJob *job) {                                                         \
        transform_output(scheme, job);                                                                       \
    }                                                                                                        \
    const WinogradKernels ISA_NAME(name##_kernels) = {SIZE(scheme),    STRIDE(scheme), SPAN(scheme),         \
                                                      FILTERS(scheme), name##_weights, name##_input,         \
                                                      name##_output}

DEFINE_WINOGRAD(winograd2, F2);
DEFINE_WINOGRAD(winograd4, F4);
DEFINE_WINOGRAD(winograd4s2, F4_BY_2);
