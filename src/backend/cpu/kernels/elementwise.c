/* Activations, arithmetic and copies. Each switch stands outside the loops, which are compiled for each case
 * and so have no branch on it. */
#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/plane.h"
#include "base/half.h"

#define EACH_ACTIVATION(X)                                                                                   \
    X(ACTIVATION_CLAMP)                                                                                      \
    X(ACTIVATION_LEAKY)                                                                                      \
    X(ACTIVATION_SILU)                                                                                       \
    X(ACTIVATION_SIGMOID)                                                                                    \
    X(ACTIVATION_HARD_SIGMOID)                                                                               \
    X(ACTIVATION_HARD_SWISH) X(ACTIVATION_GELU) X(ACTIVATION_GELU_TANH) X(ACTIVATION_TANH) X(ACTIVATION_MISH)

INLINE void activate_as(const Plane plane, const ActivationKind kind, float alpha, float beta) {
    for (int64_t row = 0; row < plane.rows; row++) {
        float *out = plane_row(&plane, 0, row);
        const float *in = plane_row(&plane, 1, row);
        EACH_VECTOR(
            plane.columns,
            vec_store_masked(out + i, vec_activate(vec_load_masked(in + i, mask), kind, alpha, beta), mask));
    }
}

static void copy(const Plane *plane) {
    activate_as(*plane, ACTIVATION_NONE, 0, 0);
}

static void activate(const Plane *plane, const Activation *activation) {
#define CASE(kind)                                                                                           \
    case kind: activate_as(*plane, kind, activation->alpha, activation->beta); break;
    switch (activation->kind) {
        EACH_ACTIVATION(CASE)
    default: copy(plane);
    }
#undef CASE
}

void ISA_NAME(activate_vectors)(Vec *vectors, int count, const Activation *activation) {
    float alpha = activation->alpha, beta = activation->beta;
#define CASE(kind)                                                                                           \
    case kind:                                                                                               \
        for (int i = 0; i < count; i++)                                                                      \
            vectors[i] = vec_activate(vectors[i], kind, alpha, beta);                                        \
        break;
    switch (activation->kind) {
        EACH_ACTIVATION(CASE)
    default: break;
    }
#undef CASE
}

INLINE Vec apply(const Arithmetic arithmetic, Vec a, Vec b) {
    switch (arithmetic) {
    case ARITHMETIC_ADD: return a + b;
    case ARITHMETIC_SUB: return a - b;
    case ARITHMETIC_MUL: return a * b;
    case ARITHMETIC_DIV: return a / b;
    case ARITHMETIC_MIN: return vec_min_or_nan(a, b);
    case ARITHMETIC_MAX: return vec_max_or_nan(a, b);
    case ARITHMETIC_PRELU: return vec_if_less(a, vec_zero(), a * b, a);
    case ARITHMETIC_SQRT: return vec_sqrt(a);
    case ARITHMETIC_EXP: return vec_exp(a);
    case ARITHMETIC_NEG: return -a;
    case ARITHMETIC_ABS: return vec_abs(a);
    default: return 1 / a;
    }
}

INLINE void compute_as(const Plane plane, const Arithmetic arithmetic) {
    const int second = arithmetic < ARITHMETIC_SQRT ? 2 : 1;
    int64_t a_stride = plane.column_strides[1], b_stride = plane.column_strides[second];
    for (int64_t row = 0; row < plane.rows; row++) {
        float *out = plane_row(&plane, 0, row);
        const float *a = plane_row(&plane, 1, row), *b = plane_row(&plane, second, row);
        EACH_VECTOR(plane.columns, vec_store_masked(out + i,
                                                    apply(arithmetic, load_or_splat(a, a_stride, i, mask),
                                                          load_or_splat(b, b_stride, i, mask)),
                                                    mask));
    }
}

static void compute(const Plane *plane, Arithmetic arithmetic) {
#define CASE(name)                                                                                           \
    case ARITHMETIC_##name: compute_as(*plane, ARITHMETIC_##name); break
    switch (arithmetic) {
        CASE(ADD);
        CASE(SUB);
        CASE(MUL);
        CASE(DIV);
        CASE(MIN);
        CASE(MAX);
        CASE(PRELU);
        CASE(SQRT);
        CASE(EXP);
        CASE(NEG);
        CASE(ABS);
        CASE(RECIPROCAL);
    }
#undef CASE
}

/* Up to VEC_LANES rows and columns of the output. */
INLINE void transpose_block(float *out, int64_t out_stride, const float *in, int64_t in_stride, int64_t rows,
                            int64_t columns) {
    Vec block[VEC_LANES];
    VecMask row_mask = vec_mask(rows), column_mask = vec_mask(columns);
    FOR_UNROLLED (i, VEC_LANES) {
        block[i] = vec_load_masked(in, row_mask);
        if (i + 1 < columns) ADVANCE(in, in_stride);
    }
    vec_transpose(block);
    FOR_UNROLLED (i, VEC_LANES) {
        if (i >= rows) continue;
        vec_store_masked(out, block[i], column_mask);
        ADVANCE(out, out_stride);
    }
}

static void transpose(const Plane *plane) {
    int64_t out_stride = plane->row_strides[0], in_stride = plane->column_strides[1];
    for (int64_t row = 0; row < plane->rows; row += VEC_LANES) {
        for (int64_t column = 0; column < plane->columns; column += VEC_LANES) {
            float *out = plane_row(plane, 0, row) + column;
            const float *in = (const float *)plane->data[1] + row + column * in_stride;
            int64_t rows = plane->rows - row, columns = plane->columns - column;
            if (rows >= VEC_LANES && columns >= VEC_LANES)
                transpose_block(out, out_stride, in, in_stride, VEC_LANES, VEC_LANES);
            else
                transpose_block(out, out_stride, in, in_stride, rows, columns);
        }
    }
}

/* The compiler turns this into a few permutes. */
INLINE void interleave_rows(float *restrict out, const float *restrict in, int64_t in_stride, int64_t rows,
                            const int columns) {
    for (int64_t row = 0; row < rows; row++)
        FOR_UNROLLED (column, columns)
            out[row * columns + column] = in[column * in_stride + row];
}

INLINE void interleave_as(float *restrict out, const float *restrict in, int64_t in_stride, int64_t rows,
                          const int columns) {
    int64_t row = 0;
    for (; row + VEC_LANES <= rows; row += VEC_LANES) {
        FOR_UNROLLED (column, columns)
            prefetch_stream(in + column * in_stride + row);
        interleave_rows(out + row * columns, in + row, in_stride, VEC_LANES, columns);
    }
    interleave_rows(out + row * columns, in + row, in_stride, rows - row, columns);
}

static void interleave(const Plane *plane) {
    if (plane->columns == 2)
        interleave_as(plane->data[0], plane->data[1], plane->column_strides[1], plane->rows, 2);
    else
        interleave_as(plane->data[0], plane->data[1], plane->column_strides[1], plane->rows, 3);
}

static void widen(const Plane *plane) {
    for (int64_t row = 0; row < plane->rows; row++) {
        float *out = plane_row(plane, 0, row);
        const uint16_t *in = (const uint16_t *)plane->data[1] + row * plane->row_strides[1];
        int64_t i = 0, count = plane->columns;
        for (; i + VEC_LANES <= count; i += VEC_LANES)
            vec_store(out + i, vec_load_half(in + i));
        for (; i < count; i++)
            out[i] = half_to_float(in[i]);
    }
}

static void narrow(const Plane *plane) {
    for (int64_t row = 0; row < plane->rows; row++) {
        uint16_t *out = (uint16_t *)plane->data[0] + row * plane->row_strides[0];
        const float *in = plane_row(plane, 1, row);
        int64_t i = 0, count = plane->columns;
        for (; i + VEC_LANES <= count; i += VEC_LANES)
            vec_store_half(out + i, vec_load(in + i));
        for (; i < count; i++)
            out[i] = half_from_float(in[i]);
    }
}

const ElementwiseKernels ISA_NAME(elementwise_kernels) = {activate,   compute, copy,  transpose,
                                                          interleave, widen,   narrow};
