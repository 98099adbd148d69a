/* The GEMM micro-kernel for INT8 widened to int16, two at a time (vpmaddwd). It serves quantized Winograd,
 * and processors without VNNI: their vpmaddubsw can saturate, and layers with large weights pay for that with
 * many extra steps. For those, rows are widened first, with all their taps in one depth. */
#include "backend/cpu/kernels/gemm.h"

#define TILE_KIND TILE_INT16

#ifdef HAS_VEC_DOT_INT16

typedef uint8_t Bytes __attribute__((vector_size(WIDENED_AT_A_TIME)));
typedef int16_t Int16s __attribute__((vector_size(2 * WIDENED_AT_A_TIME)));

INLINE void widen(int16_t *out, const uint8_t *in) {
    Bytes bytes;
    memcpy(&bytes, in, sizeof bytes);
    Int16s widened = __builtin_convertvector(bytes, Int16s);
    memcpy(out, &widened, sizeof widened);
}

static void stage_rows(const void **indirection, int64_t rows, int64_t height, int64_t taps, int64_t depth,
                       const float *input_scales, void *staged) {
    (void)input_scales;
    int64_t last = depth - WIDENED_AT_A_TIME;
    for (int64_t r = 0; r < rows; r++) {
        int16_t *row = (int16_t *)staged + r * 2 * staged_row_floats(int16_steps(taps * depth));
        for (int64_t tap = 0; tap < taps; tap++) {
            const uint8_t *in = indirection[tap * height + r];
            int16_t *out = row + tap * depth;
            int64_t i = 0;
            for (; i + VEC_INT16S <= depth; i += VEC_INT16S) {
                VecInt16 widened = int16_widen(in + i, VEC_INT16S);
                memcpy(out + i, &widened, sizeof widened);
            }
            for (; i < depth; i += WIDENED_AT_A_TIME) /* the last may overlap the one before */
                widen(out + min64(i, last), in + min64(i, last));
        }
        indirection[r] = row;
    }
}

INLINE void multiply_step(VecInt32 *acc, const int rows, const int vectors, const void *const *inputs,
                          int64_t step, const char *pairs) {
    FOR_UNROLLED (r, rows) {
        VecInt32 input = splat_quad((const uint8_t *)inputs[r] + step * QUAD);
        FOR_UNROLLED (v, vectors)
            acc[r * vectors + v] =
                vec_dot_int16(acc[r * vectors + v], input, int32_load(pairs + v * VEC_BYTES));
    }
}

INLINE void multiply_tiles(const GemmJob *job, const int rows, const int vectors) {
    const int64_t row_bytes = vectors * VEC_BYTES;
    ChannelParams params;
    load_channel_params(&params, vectors, job->panel, row_bytes, &job->output, 0);
    int64_t steps = int16_steps(job->taps * job->depth), end = job->offset + steps,
            rounds_end = end - steps % 2;
    size_t ahead_step = ahead_per_round(job, rows, steps / 2);
    uintptr_t ahead = job->ahead;
    for (int64_t row = 0; row < job->rows; row += rows) {
        prefetch_output(job, row, rows, vectors, 1);
        VecInt32 acc[MAX_ACCUMULATORS];
        start_int32_tile(acc, rows, vectors, &params);
        const void *inputs[MAX_TILE_ROWS];
        find_inputs(inputs, job, row, rows, 0);
        const char *pairs = (const char *)job->panel + CHANNEL_PARAM_ROWS * row_bytes;
        int64_t step = job->offset;
        for (; step < rounds_end; step += 2, pairs += 2 * row_bytes, ahead += ahead_step) {
            prefetch(ahead);
            FOR_UNROLLED (i, 2)
                multiply_step(acc, rows, vectors, inputs, step + i, pairs + i * row_bytes);
        }
        for (; step < end; step++, pairs += row_bytes)
            multiply_step(acc, rows, vectors, inputs, step, pairs);
        finish_int32_tile(acc, rows, vectors, &params, &job->output, (TileOrigin){row, 0, job->rows - row});
    }
}

#if VEC_REGISTERS == 32
#define EACH_TILE(X) X(5, 4) X(8, 2) X(8, 1)
#else
#define EACH_TILE(X) X(6, 2) X(5, 2) X(4, 3) X(8, 1)
#endif

EACH_TILE(DEFINE_TILE)
static const Tile tiles[] = {EACH_TILE(LIST_TILE){0}};

const GemmKernels DOT_NAME(gemm_int16_kernels) = {VEC_LANES, tiles, .stage_rows = stage_rows};
#else
const GemmKernels DOT_NAME(gemm_int16_kernels) = {VEC_LANES, (const Tile[]){{0}}};
#endif
