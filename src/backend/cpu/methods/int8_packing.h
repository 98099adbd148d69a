/* Packing an IntegerConv's weights into the panels that kernels.h describes. */
#pragma once

#include "backend/cpu/methods/conv.h"

/* Sets panels->more_bytes. Along the depth of the panels' taps lie whole input pixels
 * of `pixel_depth` codes. */
Status integer_panels_measure(const Step *step, const Conv2d *conv, int64_t pixel_depth, Panels *panels);

/* Fills all panels, in zeroed memory. */
Status integer_panels_pack(const Step *step, const Conv2d *conv, int64_t pixel_depth, const Panels *panels,
                           void *packed);

/* Gives a filter's weights less its zero point, as [input of its group][tap]. Unless `terms` is NULL, its
 * COLUMN_TERMS go there, `apart` elements apart. */
void integer_filter(const Node *node, int64_t filter, int16_t *weights, void *terms, int64_t apart);

/* Whether kernels/winograd_codes.c gives a 3x3 convolution's true sums, whatever its input. */
bool integer_winograd_is_exact(const Node *node, const Conv2d *conv);

/* Into zeroed panels `width` wide: each vector's COLUMN_TERMS, and then each position's pairs of weights. */
Status integer_winograd_pack(const Step *step, const Conv2d *conv, int64_t width, void *packed);
