/* The GEMM micro-kernel for a single column (a GEMV), such as a mask or a score. An ordinary tile would fill
 * one lane of each vector. Here the lanes run along the depth instead, and are added up at the end. */
#include "backend/cpu/kernels/gemm.h"
#include "backend/cpu/kernels/plane.h"

/* Lane r becomes the sum over all lanes of acc[r]. */
INLINE Vec add_across(Vec acc[VEC_LANES]) {
    vec_transpose(acc);
    FOR_UNROLLED (i, VEC_LANES - 2)
        acc[i % 2] += acc[i + 2];
    return acc[0] + acc[1];
}

/* The lanes are the rows from `row` on. */
INLINE void finish_column(Vec column, const OutputParams *output, int64_t row, int64_t count) {
    OutputParams flat = output_from(output, row, 0);
    float outputs[VEC_LANES], residuals[VEC_LANES];
    bool has_gaps = output->out_stride != 1 || (output->residual && output->residual_stride != 1);
    flat.columns = count;
    if (has_gaps) {
        for (int64_t r = 0; output->residual && r < count; r++)
            residuals[r] = ((const float *)flat.residual)[r * output->residual_stride];
        flat.residual = output->residual ? residuals : NULL;
        flat.out = outputs;
    }
    finish_tile(&column, 1, 1, &flat, (TileOrigin){0, 0, 1});
    for (int64_t r = 0; has_gaps && r < count; r++)
        ((float *)output->out)[(row + r) * output->out_stride] = outputs[r];
}

static void multiply(const GemmJob *job) {
    int64_t height = round_up(job->rows, VEC_LANES), depth = job->depth;
    float bias = job->output.bias ? *job->output.bias : 0;
    for (int64_t row = 0; row < job->rows; row += VEC_LANES) {
        Vec acc[VEC_LANES] = {0};
        for (int64_t tap = 0; tap < job->taps; tap++) {
            const void *const *inputs = job->indirection + tap * height + row;
            EACH_VECTOR(depth, {
                Vec weights = vec_load_masked((const float *)job->panel + tap * depth + i, mask);
                FOR_UNROLLED (r, VEC_LANES)
                    acc[r] = vec_fma(vec_load_masked((const float *)inputs[r] + job->offset + i, mask),
                                     weights, acc[r]);
            });
        }
        finish_column(add_across(acc) + bias, &job->output, row, min64(VEC_LANES, job->rows - row));
    }
}

static const Tile tiles[] = {{VEC_LANES, 1, multiply, TILE_COLUMN}, {0}};
const GemmKernels ISA_NAME(gemm_column_kernels) = {VEC_LANES, tiles};
