/* What the multiplying loops share. */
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
INLINE void prefetch_sink(const TileJob *job, int64_t row, const int rows, const int vectors,
                          const int64_t size) {
    const Sink *sink = &job->sink;
    if (job->cold_sink && coded_size(sink->out_coding) == size)
        prefetch_rows(sink->out, sink->out_stride, size, row, rows, vectors, true);
    if (sink->residual && coded_size(sink->residual_coding) == size)
        prefetch_rows(sink->residual, sink->residual_stride, size, row, rows, vectors, false);
}

/* Spreads the job's prefetches evenly over its rounds, at most a cache line apart. */
INLINE size_t ahead_per_round(const TileJob *job, const int rows, int64_t rounds_per_tile) {
    size_t rounds = (size_t)((job->rows + rows - 1) / rows * rounds_per_tile);
    return job->ahead_bytes >= CACHE_LINE * rounds ? CACHE_LINE : (job->ahead_bytes + rounds - 1) / rounds;
}

INLINE void find_inputs(const void **inputs, const TileJob *job, int64_t row, const int rows, int64_t tap) {
    const void *const *entries = job->table + tap * ((job->rows + rows - 1) / rows * rows) + row;
    FOR_UNROLLED (r, rows)
        inputs[r] = entries[r];
}

INLINE void start_integer_tile(VecBits *sums, const int rows, const int vectors, const Terms *terms) {
    FOR_UNROLLED (i, rows * vectors)
        sums[i] = terms->starts[i % vectors];
}

INLINE void finish_integer_tile(const VecBits *sums, const int rows, const int vectors, const Terms *terms,
                                const Sink *sink, Corner at) {
    Vec reals[MAX_TILE_SUMS];
    if (sink->keeps_sums) {
        FOR_UNROLLED (i, rows * vectors)
            reals[i] = (Vec)sums[i];
        store_floats(reals, rows, vectors, sink, at);
        return;
    }
    FOR_UNROLLED (i, rows * vectors)
        reals[i] = vec_from_bits(sums[i]);
    finish_code_sums(reals, rows, vectors, terms, sink, at);
}

/* With a list of rows x vectors in EACH_TILE, and TILE_KIND and multiply_tiles() defined. */
#define DEFINE_TILE(rows, vectors)                                                                           \
    static void multiply_##rows##x##vectors(const TileJob *job) {                                            \
        multiply_tiles(job, rows, vectors);                                                                  \
    }
#define LIST_TILE(rows, vectors) {rows, (vectors)*VEC_LANES, multiply_##rows##x##vectors, TILE_KIND},
