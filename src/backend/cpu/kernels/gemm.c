/* The float32 GEMM micro-kernel, under MatMul and most convolutions.
 *
 * A tile of rows x vectors accumulators stays in registers. Each step loads one row of the weight panel,
 * broadcasts one input value per row, and does rows x vectors multiply-adds: the squarer the tile, the fewer
 * loads for each. */
#include "backend/cpu/kernels/gemm.h"

#define TILE_KIND TILE_FLOAT32

enum {
    /* Steps between two tests of the loop's counter, and between two prefetches. */
    STEPS_PER_ROUND = VEC_LANES == 16 ? 2 : 4
};

/* Step `i` of the `steps` that begin at input `k`. If the last vector is `halved`, each even row's holds the
 * next row's too. */
INLINE void multiply_step(Vec *acc, const int rows, const int vectors, const bool halved,
                          const void *const *inputs, int64_t k, const int i, const int steps,
                          const float *panel) {
    const int whole = vectors - halved;
    Vec weights[MAX_TILE_VECTORS], previous = vec_zero();
    FOR_UNROLLED (v, whole)
        weights[v] = vec_load(panel + (ptrdiff_t)v * VEC_LANES);
    if (halved) weights[whole] = vec_load_twice(panel + (ptrdiff_t)whole * VEC_LANES);
    FOR_UNROLLED (r, rows) {
        Vec input = vec_splat_among((const float *)inputs[r] + k, i, steps);
        Vec *sum = &acc[(ptrdiff_t)r * vectors];
        /* With one vector, the compiler's own multiply-add can broadcast straight from memory. */
        FOR_UNROLLED (v, whole)
            sum[v] =
                vectors == 1 ? vec_fma(input, weights[v], sum[v]) : vec_accumulate(sum[v], input, weights[v]);
        if (halved && r % 2) sum[-1] = vec_accumulate(sum[-1], vec_join(previous, input), weights[whole]);
        previous = input;
    }
}

INLINE void multiply_columns(const GemmJob *job, const int rows, const int vectors, const bool halved) {
    const ptrdiff_t width = (ptrdiff_t)vectors * VEC_LANES - halved * VEC_LANES / 2;
    int64_t taps = job->taps, end = job->offset + job->depth, rounds_end = end - job->depth % STEPS_PER_ROUND;
    size_t ahead_step = ahead_per_round(job, rows, taps * (job->depth / STEPS_PER_ROUND));
    uintptr_t ahead = job->ahead;
    const OutputParams *output = &job->output;

    for (int64_t row = 0; row < job->rows; row += rows) {
        prefetch_output(job, row, rows, vectors, sizeof(float));
        Vec acc[MAX_ACCUMULATORS];
        FOR_UNROLLED (v, vectors) {
            Vec bias = load_bias(output, (int64_t)v * VEC_LANES);
            if (halved && v == vectors - 1) bias = vec_join(bias, vec_swap_halves(bias));
            FOR_UNROLLED (r, rows)
                acc[r * vectors + v] = bias;
        }
        const float *panel = job->panel;
        for (int64_t tap = 0; tap < taps; tap++) {
            const void *inputs[MAX_TILE_ROWS];
            find_inputs(inputs, job, row, rows, tap);
            int64_t k = job->offset;
            for (; k < rounds_end;
                 k += STEPS_PER_ROUND, panel += STEPS_PER_ROUND * width, ahead += ahead_step) {
                prefetch(ahead);
                FOR_UNROLLED (i, STEPS_PER_ROUND)
                    multiply_step(acc, rows, vectors, halved, inputs, k, i, STEPS_PER_ROUND,
                                  panel + i * width);
            }
            for (; k < end; k++, panel += width)
                multiply_step(acc, rows, vectors, halved, inputs, k, 0, 1, panel);
        }
        FOR_UNROLLED (pair, halved * rows / 2)
            acc[(2 * pair + 2) * vectors - 1] = vec_swap_halves(acc[(2 * pair + 1) * vectors - 1]);
        finish_tile(acc, rows, vectors, output, (TileOrigin){row, 0, job->rows - row});
    }
}

INLINE void multiply_tiles(const GemmJob *job, const int rows, const int vectors) {
    multiply_columns(job, rows, vectors, false);
}

/* Rows x vectors. Several heights, because one that divides the map wastes no rows; narrow tiles for layers
 * with few channels; and a single row for a classifier's last layer. */
#ifdef SIMD_NEON /* each row holds a register of inputs too */
#define EACH_TILE(X) X(5, 4) X(4, 4) X(7, 3) X(8, 2) X(8, 1) X(1, 4)
#elif VEC_REGISTERS == 32
#define EACH_TILE(X) X(6, 4) X(5, 4) X(4, 4) X(5, 5) X(8, 3) X(10, 2) X(8, 2) X(8, 1) X(1, 4)
#else
#define EACH_TILE(X) X(6, 2) X(5, 2) X(4, 3) X(8, 1) X(1, 4)
#endif

EACH_TILE(DEFINE_TILE)

#if VEC_LANES == 16 /* for 24 channels, which the early layers of small networks often have */
static void multiply_halved(const GemmJob *job) {
    multiply_columns(job, 8, 2, true);
}

static const Tile tiles[] = {EACH_TILE(LIST_TILE){8, 24, multiply_halved, TILE_KIND}, {0}};
#else
static const Tile tiles[] = {EACH_TILE(LIST_TILE){0}};
#endif

static double run_at_peak(int64_t rounds, float *result) {
    enum {
        CHAINS = 12
    }; /* enough to hide a multiply-add's latency on two ports */
    Vec chains[CHAINS], factor = vec_splat(*result);
    FOR_UNROLLED (i, CHAINS)
        chains[i] = vec_splat((float)i);
    for (int64_t round = 0; round < rounds; round++)
        FOR_UNROLLED (i, CHAINS)
            chains[i] = vec_fma(chains[i], factor, factor);
    FOR_UNROLLED (i, CHAINS)
        *result += vec_reduce_sum(chains[i]);
    return 2.0 * VEC_LANES * CHAINS * (double)rounds;
}

const GemmKernels ISA_NAME(gemm_kernels) = {VEC_LANES, tiles, run_at_peak};
