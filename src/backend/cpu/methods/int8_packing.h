/* Packing an IntegerConv's int8 weights, as int8 or widened to int16, into the panels that kernels.h
 * describes. */
#pragma once

#include "backend/cpu/methods/conv.h"

/* Sets panels->more_bytes. Along the depth of the panels' taps lie whole input pixels
 * of `pixel_depth` channels. */
Status int8_panels_measure(const Step *step, const Conv2d *conv, int64_t pixel_depth, Panels *panels);

/* Fills all panels, in zeroed memory. */
Status int8_panels_pack(const Step *step, const Conv2d *conv, int64_t pixel_depth, const Panels *panels,
                        void *packed);

/* Gives a filter's weights less its zero point, as [input of its group][tap]. Unless `params` is NULL, its
 * channel parameters go there, `apart` elements apart. */
void read_int8_filter(const Node *node, int64_t filter, int16_t *weights, void *params, int64_t apart);

/* Whether kernels/winograd_int16.c gives a 3x3 convolution's exact accumulators, whatever its input. */
bool winograd16_is_exact(const Node *node, const Conv2d *conv);

/* Into zeroed panels `width` wide: each vector's channel parameters, and then each position's pairs of
 * weights. */
Status winograd16_pack(const Step *step, const Conv2d *conv, int64_t width, void *packed);
