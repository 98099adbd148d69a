/* The GEMM micro-kernel for uint8 x int8. It is the float loop of ../gemm.c, but each step takes four inputs
 * from a row and each lane multiplies them by four weights. kernels.h describes the panel. */
#include "backend/cpu/kernels/gemm.h"

#define TILE_KIND TILE_INT8

enum {
    STEPS_PER_ROUND = VEC_LANES == 4 ? 4 : 2
};

INLINE void multiply_step(VecInt32 *acc, const int rows, const int vectors, const void *const *inputs,
                          int64_t k, const int i, const int steps, const char *quads) {
    VecInt32 weights[MAX_TILE_VECTORS];
    FOR_UNROLLED (v, vectors)
        weights[v] = int32_load(quads + v * VEC_BYTES);
    FOR_UNROLLED (r, rows) {
        const uint8_t *input = (const uint8_t *)inputs[r] + k;
        FOR_UNROLLED (v, vectors)
            acc[r * vectors + v] = vec_dot_among(acc[r * vectors + v], input, i, steps, weights[v]);
    }
}

INLINE void multiply_tiles(const GemmJob *job, const int rows, const int vectors) {
    const int64_t row_bytes = vectors * VEC_BYTES, round = (int64_t)STEPS_PER_ROUND * QUAD;

    const int32_t *extra_count = job->panel; /* of an ExtraStep, but aligned only as a vector is */
    const char *packed = (const char *)job->panel + sizeof(ExtraStep);
    ChannelParams params;
    load_channel_params(&params, vectors, packed, row_bytes, &job->output, DOT_INPUT_OFFSET);
    int64_t rounds_end = job->offset + job->depth / round * round,
            end = job->offset + job->depth / QUAD * QUAD;
    size_t ahead_step = ahead_per_round(job, rows, job->taps * (job->depth / round));
    uintptr_t ahead = job->ahead;

    for (int64_t row = 0; row < job->rows; row += rows) {
        prefetch_output(job, row, rows, vectors, 1);
        VecInt32 acc[MAX_ACCUMULATORS];
        start_int32_tile(acc, rows, vectors, &params);
        const char *quads = packed + CHANNEL_PARAM_ROWS * row_bytes;
        const void *inputs[MAX_TILE_ROWS];
        for (int64_t tap = 0; tap < job->taps; tap++) {
            find_inputs(inputs, job, row, rows, tap);
            int64_t k = job->offset;
            for (; k < rounds_end; k += round, quads += STEPS_PER_ROUND * row_bytes, ahead += ahead_step) {
                prefetch(ahead);
                FOR_UNROLLED (i, STEPS_PER_ROUND)
                    multiply_step(acc, rows, vectors, inputs, k, i, STEPS_PER_ROUND, quads + i * row_bytes);
            }
            for (; k < end; k += QUAD, quads += row_bytes)
                multiply_step(acc, rows, vectors, inputs, k, 0, 1, quads);
        }
        for (int32_t extra = 0; extra < *extra_count; extra++, quads += sizeof(ExtraStep) + row_bytes) {
            int32_t place[2];
            memcpy(place, quads + offsetof(ExtraStep, tap), sizeof place);
            find_inputs(inputs, job, row, rows, place[0]);
            multiply_step(acc, rows, vectors, inputs, job->offset + place[1], 0, 1,
                          quads + sizeof(ExtraStep));
        }

        finish_int32_tile(acc, rows, vectors, &params, &job->output, (TileOrigin){row, 0, job->rows - row});
    }
}

#if defined(SIMD_NEONDOT) /* each row holds a register of inputs too */
#define EACH_TILE(X) X(5, 4) X(4, 4) X(7, 3) X(8, 2) X(8, 1) X(1, 4)
#elif defined(SIMD_NEON) /* and so do the products */
#define EACH_TILE(X) X(4, 4) X(5, 3) X(7, 2) X(8, 1) X(1, 4)
#elif VEC_REGISTERS == 32
#define EACH_TILE(X) X(6, 4) X(5, 4) X(5, 5) X(8, 3) X(10, 2) X(8, 2) X(10, 1) X(1, 4)
#else
#define EACH_TILE(X) X(6, 2) X(5, 2) X(4, 3) X(8, 1) X(1, 4)
#endif

EACH_TILE(DEFINE_TILE)
static const Tile tiles[] = {EACH_TILE(LIST_TILE){0}};

static double run_at_peak(int64_t rounds, float *result) {
    enum {
        CHAINS = 12
    };
    VecInt32 chains[CHAINS], factor = (VecInt32)vec_splat(*result);
    FOR_UNROLLED (i, CHAINS)
        chains[i] = factor + i;
    for (int64_t round = 0; round < rounds; round++)
        FOR_UNROLLED (i, CHAINS)
            chains[i] = vec_dot(chains[i], chains[(i + CHAINS / 4) % CHAINS], factor);
    FOR_UNROLLED (i, CHAINS)
        *result += (float)chains[i][0];
    return 2.0 * VEC_BYTES * CHAINS * (double)rounds;
}

const GemmKernels DOT_NAME(gemm_int8_kernels) = {VEC_LANES, tiles, run_at_peak, DOT_PAIR_LIMIT};
