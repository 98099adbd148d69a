/* A FusedConv or IntegerConv as numbers: the description from which every back end plans a convolution. */
#pragma once

#include "ops/integer.h"
#include "ops/window.h"

typedef struct Conv2d {
    WindowAxis y, x;
    int64_t batch, in_channels, out_channels, groups;
    bool quantized; /* an IntegerConv */
} Conv2d;

/* False unless the node is one of those two, with constant weights and modest windows. */
bool conv2d_from_node(const Node *node, Conv2d *conv);

/* A matrix multiplication is a pointwise convolution of a batch of single pixels. */
static inline Conv2d conv2d_of_matmul(int64_t rows, int64_t depth, int64_t columns) {
    return (Conv2d){{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, rows, depth, columns, 1};
}

static inline bool conv2d_is_depthwise(const Conv2d *conv) {
    return conv->groups > 1 && conv->groups == conv->in_channels && conv->groups == conv->out_channels;
}

static inline int64_t conv2d_taps(const Conv2d *conv) {
    return conv->y.kernel * conv->x.kernel;
}

/* The weights of one filter, which is K in the convolution's GEMM. */
static inline int64_t conv2d_depth(const Conv2d *conv) {
    return conv->in_channels / conv->groups * conv2d_taps(conv);
}
