/* What the convolution methods share: packing weights, the epilogue, and filling indirection buffers. */
#pragma once

#include <string.h>

#include "backend/cpu/methods/gemm.h"
#include "ops/conv2d.h"

/* False unless the optimized kernels can run the node. A batch of 1x1 maps, as from a matmul, is described as
 * one sample with a row of them. */
bool cpu_conv_from_node(const Node *node, Conv2d *conv);

/* Whether that has happened. */
static inline bool batch_is_row(const Step *step, const Conv2d *conv) {
    return conv->batch != step->inputs[0].shape.dims[0];
}

/* For Method.step_cycles. */
double conv_step_cycles(const Step *step, double multiply_adds);

/* Channels last for the input, the residual and the output. */
void conv_want_pixels(const Node *node, Access *wanted);

/* Narrow groups are merged, with zeros between them, until they fill the tile. */
Panels conv_panels(const Conv2d *conv, const Tile *tile);

/* Writes one of conv_panels() as [ky][kx][input channel][column], into zeroed memory. */
void conv_pack_panel(const Step *step, const Conv2d *conv, const Panels *panels, int64_t panel,
                     float *packed);

/* What is known of a convolution's output before it runs. */
typedef struct ConvEpilogue {
    OutputParams fixed;
    float largest_scale, largest_bias; /* in magnitude, over the filters of a quantized one */
} ConvEpilogue;

ConvEpilogue conv_epilogue(const Node *node, const Conv2d *conv);

/* For all output channels, at a pixel of the band, which is counted from the sample's first. */
OutputParams conv_output(const Step *step, const Queue *queue, const Conv2d *conv,
                         const ConvEpilogue *epilogue, const Band *band, int64_t pixel);

/* One sample's input, channels last, seen through the padding. */
typedef struct PaddedImage {
    RowBuffer rows;
    const char *zeros;
    int64_t height, width, pixel_bytes, top, left;
} PaddedImage;

/* `zeros` is a pixel's worth of workspace, which this fills with the zero point. */
PaddedImage conv_input(const Step *step, const Queue *queue, const Conv2d *conv, const Band *band,
                       void *zeros);

static inline size_t conv_pixel_bytes(const Conv2d *conv) {
    return (size_t)conv->in_channels * (conv->quantized ? 1 : sizeof(float));
}

/* A layer with few channels would notice if this made one entry at a time. */
static inline void point_along(const void **entries, int64_t count, const char *first, int64_t step) {
    typedef uintptr_t Pair __attribute__((vector_size(2 * sizeof(uintptr_t))));
    Pair low = {(uintptr_t)first, (uintptr_t)first + (size_t)step}, high = low + 2 * (size_t)step;
    int64_t i = 0;
    for (; i + 4 <= count; i += 4, low += 4 * (size_t)step, high += 4 * (size_t)step) {
        memcpy(entries + i, &low, sizeof low);
        memcpy(entries + i + 2, &high, sizeof high);
    }
    for (; i < count; i++)
        entries[i] = first + i * step;
}

/* Points `count` entries at every `step`-th pixel from (y, x) rightwards. Positions count from the padding's
 * corner. */
static inline void padded_row(const PaddedImage *image, int64_t y, int64_t x, int64_t step, int64_t count,
                              const void **entries) {
    const PaddedImage in = *image;
    y -= in.top;
    x -= in.left;
    const char *row = y >= 0 && y < in.height ? row_at(&in.rows, y) : NULL;
    for (; count > 0 && (x < 0 || !row); count--, x += step)
        *entries++ = in.zeros;
    while (count > 0 && x + (count - 1) * step >= in.width)
        entries[--count] = in.zeros;
    if (count > 0) point_along(entries, count, row + x * in.pixel_bytes, step * in.pixel_bytes);
}
