/* The multiplying loop for a single column, such as a mask or a score. An ordinary tile would fill one lane
 * of each vector. Here the lanes run along the depth instead, and are added up at the end. */
#include "backend/cpu/kernels/gemm.h"
#include "backend/cpu/kernels/plane.h"

/* Lane r becomes the sum over all lanes of sums[r]. */
INLINE Vec add_across(Vec sums[VEC_LANES]) {
    vec_transpose(sums);
    FOR_UNROLLED (i, VEC_LANES - 2)
        sums[i % 2] += sums[i + 2];
    return sums[0] + sums[1];
}

/* The lanes are the rows from `row` on. */
INLINE void finish_column(Vec column, const Sink *sink, int64_t row, int64_t count) {
    Sink flat = sink_from(sink, row, 0);
    float outputs[VEC_LANES], residuals[VEC_LANES];
    bool has_gaps = sink->out_stride != 1 || (sink->residual && sink->residual_stride != 1);
    flat.columns = count;
    if (has_gaps) {
        for (int64_t r = 0; sink->residual && r < count; r++)
            residuals[r] = ((const float *)flat.residual)[r * sink->residual_stride];
        flat.residual = sink->residual ? residuals : NULL;
        flat.out = outputs;
    }
    finish_tile(&column, 1, 1, &flat, (Corner){0, 0, 1});
    for (int64_t r = 0; has_gaps && r < count; r++)
        ((float *)sink->out)[(row + r) * sink->out_stride] = outputs[r];
}

static void multiply(const TileJob *job) {
    int64_t height = round_up(job->rows, VEC_LANES), depth = job->depth;
    float bias = job->sink.bias ? *job->sink.bias : 0;
    for (int64_t row = 0; row < job->rows; row += VEC_LANES) {
        Vec sums[VEC_LANES] = {0};
        for (int64_t tap = 0; tap < job->taps; tap++) {
            const void *const *inputs = job->table + tap * height + row;
            EACH_VECTOR(depth, {
                Vec weights = vec_load_masked((const float *)job->panel + tap * depth + i, mask);
                FOR_UNROLLED (r, VEC_LANES)
                    sums[r] = vec_fma(vec_load_masked((const float *)inputs[r] + job->offset + i, mask),
                                      weights, sums[r]);
            });
        }
        finish_column(add_across(sums) + bias, &job->sink, row, min64(VEC_LANES, job->rows - row));
    }
}

static const Tile tiles[] = {{VEC_LANES, 1, multiply, TILE_COLUMN}, {0}};
const TileKernels ISA_NAME(column_tile_kernels) = {VEC_LANES, tiles};
