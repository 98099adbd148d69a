/* The means and second moments of what a layer's weights are multiplied with, from a sample of its patches.
 * Products are kept only within blocks of neighbouring columns, which is where most correlation lies, so that
 * time and memory are linear in the columns. */
#pragma once

#include "graph/graph.h"

enum {
    MOMENTS_BLOCK = 160,  /* columns at most */
    MOMENTS_PATCHES = 128 /* at most, from one sample */
};

/* A zeroed Moments is empty. */
typedef struct Moments {
    int64_t columns, groups;
    int64_t block, stride; /* columns in a block but the last of a group; floats in a row of `products` */
    int64_t count;         /* of patches */
    float *sums;           /* by group and column */
    float *products;       /* by group and column: with each column of its block, up to itself */
} Moments;

/* `taps` is how many consecutive columns read one channel. */
Status moments_start(Moments *moments, int64_t columns, int64_t groups, int64_t taps);
void moments_free(Moments *moments);

size_t moments_scratch_floats(const Moments *moments);

/* Adds up to `wanted` of the patches that a Conv, Gemm or MatMul reads from `input`. */
void moments_add(Moments *moments, const Node *node, const Tensor *input, int64_t wanted, float *scratch);
