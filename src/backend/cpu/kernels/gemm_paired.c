/* A float32 GEMM micro-kernel that also puts a processor's adders to work. It rests on Winograd's fast inner
 * product of 1968:
 *
 *     a b + c d = (a + d) (c + b) - a c - b d
 *
 * With inputs a, c and weights b, d, the last two terms belong to a row alone and to a column alone, and are
 * summed once for the whole GEMM. That leaves one multiply-add and two additions for two products. AMD's
 * cores have two adders beside their two multipliers, so taking two thirds of the depth in pairs, and one
 * third as usual, keeps all four busy and does three products in the time of two.
 *
 * Adding an input to a weight loses the smaller one's digits. So each row and column is first scaled to a
 * length near 1; methods/paired.c has the weights' side of that. */
#include <math.h>

#include "backend/cpu/kernels/gemm.h"
#include "backend/cpu/kernels/plane.h"

#define TILE_KIND TILE_PAIRED

/* A power of two near the root of `square`, and its inverse. A NaN or an infinity makes the first NaN. */
INLINE void find_scale(float square, float *scale, float *inverse) {
    uint32_t bits;
    memcpy(&bits, &square, sizeof bits);
    uint32_t exponent = ((bits >> 23 & 255) + 128) / 2, up = exponent << 23, down = (254 - exponent) << 23;
    memcpy(scale, &up, sizeof up);
    memcpy(inverse, &down, sizeof down);
    *scale += square * 0;
}

/* For the rare row whose squares leave float's range: divides it by its largest element, and returns that. */
static float tame_row(float *row, int64_t length, float *square) {
    float largest = 0;
    for (int64_t i = 0; i < length; i++)
        largest = fabsf(row[i]) > largest ? fabsf(row[i]) : largest;
    *square = 0;
    for (int64_t i = 0; largest > 0 && i < length; i++) {
        row[i] /= largest;
        *square += row[i] * row[i];
    }
    return largest;
}

static void stage_rows(const void **indirection, int64_t rows, int64_t height, int64_t taps, int64_t depth,
                       const float *input_scales, void *memory) {
    float *staged = memory;
    int64_t length = taps * depth, third = paired_third(length), stride = staged_row_floats(length);
    for (int64_t r = 0; r < rows; r++) {
        Vec squares[2] = {vec_zero(), vec_zero()};
        for (int64_t tap = 0; tap < taps; tap++) {
            const float *in = indirection[tap * height + r], *input_scale = input_scales + tap * depth;
            float *out = staged + r * stride + tap * depth;
            EACH_VECTOR(depth, {
                Vec x = vec_load_masked(in + i, mask) * vec_load(input_scale + i),
                    sum = vec_fma(x, x, squares[0]);
                vec_store(out + i, x);
                squares[0] = squares[1]; /* two chains hide the latency */
                squares[1] = sum;
            });
        }
        staged[r * stride + stride - 1] = vec_reduce_sum(squares[0] + squares[1]);
    }
    for (int64_t r = 0; r < rows; r++) {
        float *row = staged + r * stride, square = row[stride - 1], scale, inverse;
        float tamed_by = square < 0x1p-80f || square > 0x1p80f ? tame_row(row, length, &square) : 1;
        find_scale(square, &scale, &inverse);
        Vec crossed = vec_zero();
        EACH_VECTOR(third, crossed = vec_fma(vec_load_masked(row + i, mask),
                                             vec_load_masked(row + third + i, mask), crossed));
        for (int64_t i = 0; i < length; i += VEC_LANES)
            vec_store(row + i, vec_load(row + i) * inverse);
        row[length] = row[length + 1] = 0;
        row[stride - 2] = vec_reduce_sum(crossed) * inverse * inverse;
        row[stride - 1] = scale * tamed_by;
        indirection[r] = row;
    }
}

INLINE void multiply_step(Vec *acc, const int rows, const int vectors, const float *const *inputs, int64_t k,
                          int64_t third, const float *panel) {
    const ptrdiff_t apart = (ptrdiff_t)vectors * VEC_LANES;
    Vec first[MAX_TILE_VECTORS], second[MAX_TILE_VECTORS];
    FOR_UNROLLED (v, vectors) {
        first[v] = vec_load(panel + (ptrdiff_t)v * VEC_LANES);
        second[v] = vec_load(panel + apart + (ptrdiff_t)v * VEC_LANES);
    }
    FOR_UNROLLED (r, rows) {
        Vec a = vec_splat_at(inputs[r] + k), c = vec_splat_at(inputs[r] + k + third);
        FOR_UNROLLED (v, vectors)
            acc[r * vectors + v] = vec_accumulate(acc[r * vectors + v], a + second[v], c + first[v]);
    }
    FOR_UNROLLED (v, vectors)
        first[v] = vec_load(panel + 2 * apart + (ptrdiff_t)v * VEC_LANES);
    FOR_UNROLLED (r, rows) {
        Vec a = vec_splat_at(inputs[r] + k + 2 * third);
        FOR_UNROLLED (v, vectors)
            acc[r * vectors + v] = vec_accumulate(acc[r * vectors + v], a, first[v]);
    }
}

/* Steps `begin` to `end` - 1 for every tile of rows. Accumulators wait in job->partial between such
 * stretches. */
INLINE void multiply_stretch(const GemmJob *job, const int rows, const int vectors, int64_t begin,
                             int64_t end) {
    const ptrdiff_t width = (ptrdiff_t)vectors * VEC_LANES;
    const OutputParams *output = &job->output;
    int64_t third = paired_third(job->taps * job->depth),
            last = staged_row_floats(job->taps * job->depth) - 1;
    const float *corrections = (const float *)job->panel + 3 * third * width;
    size_t ahead_step = ahead_per_round(job, rows, 2 * third);
    uintptr_t ahead = job->ahead + job->ahead_bytes / (size_t)third * (size_t)begin;
    for (int64_t row = 0; row < job->rows; row += rows) {
        if (end == third) prefetch_output(job, row, rows, vectors, sizeof(float));
        const float *inputs[MAX_TILE_ROWS], *panel = (const float *)job->panel + 3 * begin * width;
        float *partial = job->partial + row * width;
        Vec acc[MAX_ACCUMULATORS];
        FOR_UNROLLED (r, rows)
            inputs[r] = job->indirection[row + r];
        if (begin > 0) {
            FOR_UNROLLED (i, rows * vectors)
                acc[i] = vec_load(partial + (ptrdiff_t)i * VEC_LANES);
        } else {
            FOR_UNROLLED (i, rows * vectors)
                acc[i] = vec_load(corrections + (ptrdiff_t)(i % vectors) * VEC_LANES) -
                         inputs[i / vectors][last - 1];
        }
        for (int64_t k = begin; k < end; k++, panel += 3 * width, ahead += 2 * ahead_step) {
            prefetch(ahead);
            prefetch(ahead + ahead_step);
            multiply_step(acc, rows, vectors, inputs, k, third, panel);
        }
        if (end < third) {
            FOR_UNROLLED (i, rows * vectors)
                vec_store(partial + (ptrdiff_t)i * VEC_LANES, acc[i]);
            continue;
        }
        FOR_UNROLLED (v, vectors) {
            Vec scale = vec_load(corrections + width + (ptrdiff_t)v * VEC_LANES),
                bias = load_bias(output, (int64_t)v * VEC_LANES);
            FOR_UNROLLED (r, rows)
                acc[r * vectors + v] = vec_fma(acc[r * vectors + v] * inputs[r][last], scale, bias);
        }
        finish_tile(acc, rows, vectors, output, (TileOrigin){row, 0, job->rows - row});
    }
}

INLINE void multiply_tiles(const GemmJob *job, const int rows, const int vectors) {
    int64_t third = paired_third(job->taps * job->depth), stretch = paired_stretch(job->taps * job->depth);
    for (int64_t begin = 0; begin < third; begin += stretch)
        multiply_stretch(job, rows, vectors, begin, min64(begin + stretch, third));
}

/* Two rows of weights, two inputs and two sums of them leave fewer registers for the tile. */
#if VEC_REGISTERS == 32
#define EACH_TILE(X) X(5, 4) X(7, 3) X(7, 2)
#else
#define EACH_TILE(X) X(4, 2)
#endif

EACH_TILE(DEFINE_TILE)
static const Tile tiles[] = {EACH_TILE(LIST_TILE){0}};

const GemmKernels ISA_NAME(gemm_paired_kernels) = {VEC_LANES, tiles, .stage_rows = stage_rows};
