/* Softmax, normalization and reductions. */
#include <math.h>

#include "backend/cpu/kernels/plane.h"
#include "backend/cpu/kernels/vec_math.h"

/* `v` in the first `count` lanes, and `filler` in the others. */
INLINE Vec first_lanes_or(Vec v, int64_t count, float filler) {
    static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return count >= VEC_LANES ? v
                              : vec_if_less(vec_load(lanes), vec_splat((float)count), v, vec_splat(filler));
}

/* For rows of one vector or less, a vector's worth of rows at a time. Transposed, each row is a lane, and
 * nothing has to be combined across lanes. */
static void softmax_short_rows(const Plane *given, float scale) {
    const Plane plane = *given;
    VecMask mask = vec_mask(plane.columns);
    size_t ahead = (size_t)plane.row_strides[1] * 2 * sizeof(Vec);
    for (int64_t first = 0; first < plane.rows; first += VEC_LANES) {
        int64_t rows = plane.rows - first;
        Vec block[VEC_LANES], largest = vec_splat(-INFINITY), total = vec_zero();
        FOR_UNROLLED (r, VEC_LANES) {
            const float *row = plane_row(&plane, 1, first + (r < rows ? r : 0));
            prefetch((uintptr_t)row + ahead);
            block[r] = vec_load_masked(row, mask) * scale;
        }
        vec_transpose(block);
        FOR_UNROLLED (c, VEC_LANES)
            if (c < plane.columns) largest = vec_max(largest, block[c]);
        FOR_UNROLLED (c, VEC_LANES)
            if (c < plane.columns) total += block[c] = vec_exp(block[c] - largest);
        Vec factor = 1 / total;
        FOR_UNROLLED (c, VEC_LANES)
            block[c] *= factor;
        vec_transpose(block);
        FOR_UNROLLED (r, VEC_LANES)
            if (r < rows) vec_store_masked(plane_row(&plane, 0, first + r), block[r], mask);
    }
}

/* Rows go in groups, one pass over each at a time: a short row is one long chain of dependent operations, and
 * only its neighbours can fill the waits. */
static void softmax_long_rows(const Plane *given, float scale) {
    enum {
        GROUP = 8
    };
    const Plane plane = *given;
    int64_t count = plane.columns;
    for (int64_t first = 0; first < plane.rows; first += GROUP) {
        int64_t rows = plane.rows - first < GROUP ? plane.rows - first : GROUP;
        float per_row[GROUP];
        for (int64_t r = 0; r < rows; r++) {
            float *out = plane_row(&plane, 0, first + r);
            const float *in = plane_row(&plane, 1, first + r),
                        *added = plane.data[2] ? plane_row(&plane, 2, first + r) : NULL;
            Vec largest = vec_splat(-INFINITY);
            EACH_VECTOR(count, {
                Vec x = vec_load_masked(in + i, mask) * scale;
                if (added) x += load_or_splat(added, plane.column_strides[2], i, mask);
                vec_store_masked(out + i, x, mask);
                largest = vec_max(largest, first_lanes_or(x, count - i, -INFINITY));
            });
            per_row[r] = vec_reduce_max(largest);
        }
        for (int64_t r = 0; r < rows; r++) {
            float *out = plane_row(&plane, 0, first + r), largest = per_row[r];
            Vec total = vec_zero();
            EACH_VECTOR(count, {
                Vec power = vec_exp(vec_load_masked(out + i, mask) - largest);
                vec_store_masked(out + i, power, mask);
                total += first_lanes_or(power, count - i, 0);
            });
            per_row[r] = 1 / vec_reduce_sum(total);
        }
        for (int64_t r = 0; r < rows; r++) {
            float *out = plane_row(&plane, 0, first + r), factor = per_row[r];
            EACH_VECTOR(count, vec_store_masked(out + i, vec_load_masked(out + i, mask) * factor, mask));
        }
    }
}

static void softmax(const Plane *plane, float scale) {
    (plane->columns <= VEC_LANES && !plane->data[2] ? softmax_short_rows : softmax_long_rows)(plane, scale);
}

/* Long sums go in stretches, so that late terms are not lost against a large total. */
enum {
    STRETCH = 256
};

/* The sum of (x - centre), or of its square. */
INLINE float row_total(const float *row, int64_t count, float centre, const bool squared) {
    double total = 0;
    for (int64_t first = 0; first < count; first += (int64_t)STRETCH * VEC_LANES) {
        int64_t length =
            count - first < (int64_t)STRETCH * VEC_LANES ? count - first : (int64_t)STRETCH * VEC_LANES;
        Vec sum = vec_zero();
        EACH_VECTOR(length, {
            Vec x = first_lanes_or(vec_load_masked(row + first + i, mask) - centre, length - i, 0);
            sum += squared ? x * x : x;
        });
        total += vec_reduce_sum(sum);
    }
    return (float)total;
}

/* The same down one vector of columns. */
INLINE Vec column_total(const Plane *plane, int64_t column, VecMask mask, Vec centre, const bool squared) {
    Vec total = vec_zero();
    for (int64_t first = 0; first < plane->rows; first += STRETCH) {
        Vec sum = vec_zero();
        for (int64_t row = first; row < first + STRETCH && row < plane->rows; row++) {
            Vec x = vec_load_masked(plane_row(plane, 1, row) + column, mask) - centre;
            sum += squared ? x * x : x;
        }
        total += sum;
    }
    return total;
}

INLINE Vec load_shift(const NormParams *n, int64_t i, VecMask mask) {
    return n->bias ? load_or_splat(n->bias, n->stride, i, mask) : vec_zero();
}

/* The variance takes a second pass: the one-pass formula cancels when the mean is large. */

static void normalize_rows(const Plane *plane, const NormParams *given) {
    const NormParams n = *given;
    int64_t count = plane->columns;
    for (int64_t row = 0; row < plane->rows; row++) {
        float *out = plane_row(plane, 0, row);
        const float *in = plane_row(plane, 1, row);
        float mean = row_total(in, count, 0, false) / (float)count;
        float factor = 1 / sqrtf(row_total(in, count, mean, true) / (float)count + n.epsilon);
        EACH_VECTOR(count, {
            Vec x = (vec_load_masked(in + i, mask) - mean) * factor;
            vec_store_masked(out + i,
                             vec_fma(x, load_or_splat(n.scale, n.stride, i, mask), load_shift(&n, i, mask)),
                             mask);
        });
    }
}

static void normalize_columns(const Plane *given, const NormParams *n) {
    const Plane plane = *given;
    EACH_VECTOR(plane.columns, {
        Vec mean = column_total(&plane, i, mask, vec_zero(), false) / (float)plane.rows;
        Vec variance = column_total(&plane, i, mask, mean, true) / (float)plane.rows;
        Vec factor = load_or_splat(n->scale, n->stride, i, mask) / vec_sqrt(variance + n->epsilon);
        Vec shift = load_shift(n, i, mask);
        for (int64_t row = 0; row < plane.rows; row++) {
            Vec x = vec_load_masked(plane_row(&plane, 1, row) + i, mask) - mean;
            vec_store_masked(plane_row(&plane, 0, row) + i, vec_fma(x, factor, shift), mask);
        }
    });
}

static void reduce_rows(const Plane *plane, ReductionKind reduction) {
    float sign = reduction == REDUCTION_MIN ? -1 : 1; /* a minimum is minus the maximum of the negatives */
    for (int64_t row = 0; row < plane->rows; row++) {
        float *out = plane_row(plane, 0, row);
        const float *in = plane_row(plane, 1, row);
        if (reduction == REDUCTION_SUM) {
            *out += row_total(in, plane->columns, 0, false);
            continue;
        }
        Vec largest = vec_splat(sign * *out);
        EACH_VECTOR(plane->columns,
                    largest = vec_max_or_nan(largest, first_lanes_or(sign * vec_load_masked(in + i, mask),
                                                                     plane->columns - i, -INFINITY)));
        *out = isnan(vec_reduce_sum(vec_abs(largest))) ? NAN : sign * vec_reduce_max(largest);
    }
}

static void reduce_columns(const Plane *given, ReductionKind reduction) {
    const Plane plane = *given;
    float *out = plane.data[0];
    EACH_VECTOR(plane.columns, {
        Vec result = vec_load_masked(out + i, mask);
        if (reduction == REDUCTION_SUM) result += column_total(&plane, i, mask, vec_zero(), false);
        for (int64_t row = 0; reduction != REDUCTION_SUM && row < plane.rows; row++) {
            Vec x = vec_load_masked(plane_row(&plane, 1, row) + i, mask);
            result = reduction == REDUCTION_MAX ? vec_max_or_nan(result, x) : vec_min_or_nan(result, x);
        }
        vec_store_masked(out + i, result, mask);
    });
}

const StatisticsKernels ISA_NAME(statistics_kernels) = {softmax, normalize_rows, normalize_columns,
                                                        reduce_rows, reduce_columns};
