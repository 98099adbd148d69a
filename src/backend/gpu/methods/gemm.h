/* Plans and launches of the GEMM kernel, kernels/gemm.cl. */
#pragma once

#include "backend/gpu/methods/conv.h"

typedef struct GpuTile {
    Variant variant;
    int rows, columns;
    int chunks;            /* of 16 bytes: the depth of one step */
    int stages;            /* of the ring in shared memory */
    int warps, warps_down; /* in a block, and along its rows */
} GpuTile;

const Variant *gemm_tile_at(size_t index);

typedef struct GpuGemm {
    View out, left, right;               /* a `right` without a type is still to be packed */
    int out_axis, left_axis, right_axis; /* the columns of the first, and the depth of the others */
    Walk batches, rows;
    int64_t columns, right_column; /* how many, and the right's stride between them */
    Conv2d conv;                   /* for a matrix, of a single tap */
    Type element;                  /* in which the operands are multiplied, if tensor cores can */
    int64_t left_y, left_x;        /* the left's strides from pixel to pixel; 0 for a matrix */
} GpuGemm;

/* out = left right, over broadcast leading axes. `residual` has the output's shape, or is NULL. */
GpuGemm gemm_of_matrices(const View *out, const View *left, const View *right, const View *residual);

/* Not for a shallow GEMM, such as a camera's projection of points. That needs all its digits, and would
 * gain nothing. */
bool gemm_allows_tf32(const GpuDevice *gpu, const Conv2d *conv);

/* False if the device cannot run the GEMM with this tactic's tile. Otherwise adds to the cost. */
bool gemm_estimate(const Tactic *tactic, const GpuGemm *gemm, bool uses_mma, Cost *cost);

/* For GpuMethod: of a convolution or a MatMul. */
bool gemm_lay_out(const Node *node, const View *inputs, Access *wanted);

void spec_gemm(Spec *spec, const GpuGemm *gemm, bool uses_mma, const GpuEpilogue *epilogue);
