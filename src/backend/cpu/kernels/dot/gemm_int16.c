/* The multiplying loop for 16-bit words, two at a time. It serves Winograd's method on codes, and processors
 * without VNNI: their instruction for bytes can saturate, and layers with large weights pay for that with
 * many extra steps. For those, rows are widened first, with all their taps in one depth. */
#include "backend/cpu/kernels/gemm.h"

#define TILE_KIND TILE_WORDS

#ifdef HAS_VEC_DOT_WORDS

typedef uint8_t Bytes __attribute__((vector_size(WORDS_AT_A_TIME)));
typedef int16_t Words __attribute__((vector_size(2 * WORDS_AT_A_TIME)));

INLINE void widen(int16_t *out, const uint8_t *in) {
    Bytes bytes;
    memcpy(&bytes, in, sizeof bytes);
    Words words = __builtin_convertvector(bytes, Words);
    memcpy(out, &words, sizeof words);
}

static void stage_rows(const void **table, int64_t rows, int64_t height, int64_t taps, int64_t depth,
                       const float *gains, void *staged) {
    (void)gains;
    int64_t last = depth - WORDS_AT_A_TIME;
    for (int64_t r = 0; r < rows; r++) {
        int16_t *row = (int16_t *)staged + r * 2 * staged_row_floats(words_steps(taps * depth));
        for (int64_t tap = 0; tap < taps; tap++) {
            const uint8_t *in = table[tap * height + r];
            int16_t *out = row + tap * depth;
            int64_t i = 0;
            for (; i + VEC_WORDS <= depth; i += VEC_WORDS) {
                VecWords words = words_widen(in + i, VEC_WORDS);
                memcpy(out + i, &words, sizeof words);
            }
            for (; i < depth; i += WORDS_AT_A_TIME) /* the last may overlap the one before */
                widen(out + min64(i, last), in + min64(i, last));
        }
        table[r] = row;
    }
}

INLINE void multiply_step(VecBits *sums, const int rows, const int vectors, const void *const *inputs,
                          int64_t step, const char *pairs) {
    FOR_UNROLLED (r, rows) {
        VecBits input = bits_splat_quad((const uint8_t *)inputs[r] + step * QUAD);
        FOR_UNROLLED (v, vectors)
            sums[r * vectors + v] =
                vec_dot_words(sums[r * vectors + v], input, bits_load(pairs + v * VEC_BYTES));
    }
}

INLINE void multiply_tiles(const TileJob *job, const int rows, const int vectors) {
    const int64_t row_bytes = vectors * VEC_BYTES;
    Terms terms;
    read_terms(&terms, vectors, job->panel, row_bytes, &job->sink, 0);
    int64_t steps = words_steps(job->taps * job->depth), end = job->offset + steps,
            rounds_end = end - steps % 2;
    size_t ahead_step = ahead_per_round(job, rows, steps / 2);
    uintptr_t ahead = job->ahead;
    for (int64_t row = 0; row < job->rows; row += rows) {
        prefetch_sink(job, row, rows, vectors, 1);
        VecBits sums[MAX_TILE_SUMS];
        start_integer_tile(sums, rows, vectors, &terms);
        const void *inputs[MAX_TILE_ROWS];
        find_inputs(inputs, job, row, rows, 0);
        const char *pairs = (const char *)job->panel + COLUMN_TERMS * row_bytes;
        int64_t step = job->offset;
        for (; step < rounds_end; step += 2, pairs += 2 * row_bytes, ahead += ahead_step) {
            prefetch(ahead);
            FOR_UNROLLED (i, 2)
                multiply_step(sums, rows, vectors, inputs, step + i, pairs + i * row_bytes);
        }
        for (; step < end; step++, pairs += row_bytes)
            multiply_step(sums, rows, vectors, inputs, step, pairs);
        finish_integer_tile(sums, rows, vectors, &terms, &job->sink, (Corner){row, 0, job->rows - row});
    }
}

#if VEC_REGISTERS == 32
#define EACH_TILE(X) X(5, 4) X(8, 2) X(8, 1)
#else
#define EACH_TILE(X) X(6, 2) X(5, 2) X(4, 3) X(8, 1)
#endif

EACH_TILE(DEFINE_TILE)
static const Tile tiles[] = {EACH_TILE(LIST_TILE){0}};

const TileKernels DOT_NAME(word_tile_kernels) = {VEC_LANES, tiles, .stage_rows = stage_rows};
#else
const TileKernels DOT_NAME(word_tile_kernels) = {VEC_LANES, (const Tile[]){{0}}};
#endif
