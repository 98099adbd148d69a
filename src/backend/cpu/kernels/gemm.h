/* What the GEMM micro-kernels share. */
#pragma once

#include "backend/cpu/kernels/epilogue.h"

enum {
    MAX_TILE_ROWS = 10,
    CACHE_LINE = 64
};

INLINE void prefetch_rows(const void *first, int64_t stride, int64_t size, int64_t row, const int rows,
                          const int vectors, const bool to_write) {
    uintptr_t address = (uintptr_t)first + (size_t)(row * stride * size);
    FOR_UNROLLED (r, rows) {
        for (int64_t offset = 0; offset < size * vectors * VEC_LANES; offset += CACHE_LINE) {
            if (to_write)
                prefetch_to_write(address + (size_t)offset);
            else
                prefetch(address + (size_t)offset);
        }
        ADVANCE(address, (size_t)(stride * size));
    }
}

/* For the tile at `row`, before its arithmetic. Only operands whose elements have `size` bytes. */
INLINE void prefetch_output(const GemmJob *job, int64_t row, const int rows, const int vectors,
                            const int64_t size) {
    const OutputParams *output = &job->output;
    if (job->cold_output && stored_size(output->out_quant) == size)
        prefetch_rows(output->out, output->out_stride, size, row, rows, vectors, true);
    if (output->residual && stored_size(output->residual_quant) == size)
        prefetch_rows(output->residual, output->residual_stride, size, row, rows, vectors, false);
}

/* Spreads the job's prefetches evenly over its rounds, at most a cache line apart. */
INLINE size_t ahead_per_round(const GemmJob *job, const int rows, int64_t rounds_per_tile) {
    size_t rounds = (size_t)((job->rows + rows - 1) / rows * rounds_per_tile);
    return job->ahead_bytes >= CACHE_LINE * rounds ? CACHE_LINE : (job->ahead_bytes + rounds - 1) / rounds;
}

INLINE void find_inputs(const void **inputs, const GemmJob *job, int64_t row, const int rows, int64_t tap) {
    const void *const *entries = job->indirection + tap * ((job->rows + rows - 1) / rows * rows) + row;
    FOR_UNROLLED (r, rows)
        inputs[r] = entries[r];
}

INLINE void start_int32_tile(VecInt32 *acc, const int rows, const int vectors, const ChannelParams *params) {
    FOR_UNROLLED (i, rows * vectors)
        acc[i] = params->starts[i % vectors];
}

INLINE void finish_int32_tile(const VecInt32 *acc, const int rows, const int vectors,
                              const ChannelParams *params, const OutputParams *output, TileOrigin at) {
    Vec floats[MAX_ACCUMULATORS];
    if (output->raw_accumulators) {
        FOR_UNROLLED (i, rows * vectors)
            floats[i] = (Vec)acc[i];
        store_floats(floats, rows, vectors, output, at);
        return;
    }
    FOR_UNROLLED (i, rows * vectors)
        floats[i] = vec_from_int32(acc[i]);
    requantize_tile(floats, rows, vectors, params, output, at);
}

/* With a list of rows x vectors in EACH_TILE, and TILE_KIND and multiply_tiles() defined. */
#define DEFINE_TILE(rows, vectors)                                                                           \
    static void multiply_##rows##x##vectors(const GemmJob *job) {                                            \
        multiply_tiles(job, rows, vectors);                                                                  \
    }
#define LIST_TILE(rows, vectors) {rows, (vectors)*VEC_LANES, multiply_##rows##x##vectors, TILE_KIND},
