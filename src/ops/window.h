/* The sliding window that convolutions and pooling share: kernel, strides, dilations and pads. */
#pragma once

#include "base/arith.h"
#include "ops/op.h"

enum {
    MAX_SPATIAL = 3,
    MAX_MODEST_REACH = 1 << 12
};

/* Along one axis, output o reads the inputs o * stride - pad_begin + k * dilation for k in [0, kernel). */
typedef struct WindowAxis {
    int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;
} WindowAxis;

typedef struct Window {
    int rank; /* of the spatial part */
    WindowAxis axes[MAX_SPATIAL];
} Window;

/* Reads kernel_shape, strides, dilations, pads, auto_pad and ceil_mode for an input of shape N x C x spatial.
 * `weights` is the shape of a convolution's weights, or NULL for pooling. */
Status window_from_node(const Node *node, const Shape *input, const Shape *weights, Window *window);

/* The same for ConvTranspose, with output_padding and output_shape. It is the window of the convolution that
 * is transposed, so `input` is the size of the node's output and `output` that of its input. */
Status window_from_transposed_node(const Node *node, const Shape *input, const Shape *weights,
                                   Window *window);

/* Puts axes of size 1 in front, so that one loop nest serves every rank. */
Window window_in_3d(const Window *window);

/* N x C x the window's inputs, and N x C x its outputs. */
Shape window_input_shape(const Window *window, int64_t batch, int64_t channels);
Shape window_output_shape(const Window *window, int64_t batch, int64_t channels);

/* Whether the stride and the dilated kernel are small enough for an optimized kernel's index arithmetic. */
static inline bool window_is_modest(const WindowAxis *axis) {
    return axis->stride <= MAX_MODEST_REACH && axis->dilation <= MAX_MODEST_REACH / axis->kernel;
}

/* Whether no window lies wholly in the padding. With dilation, that is certain only without any in front. */
static inline bool window_always_meets_input(const WindowAxis *axis) {
    return axis->pad_begin < (axis->dilation > 1 ? 1 : axis->kernel) &&
           (axis->output - 1) * axis->stride - axis->pad_begin < axis->input;
}

typedef struct Span {
    int64_t begin, end;
} Span;

/* The i in [0, count) for which 0 <= start + i * step < size: the taps of one output, or the outputs of one
 * tap, that miss the padding. */
static inline Span span_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    int64_t begin = start < 0 ? min64(divide_up(-start, step), count) : 0;
    if (start + (count - 1) * step < size) return (Span){begin, count};
    return (Span){begin, start < size ? max64(divide_up(size - start, step), begin) : begin};
}

/* Of a convolution, for the operator table. */
#define KERNEL_ATTRIBUTES "dilations:ints group:int kernel_shape:ints pads:ints strides:ints"
