/* Windows as passes rewrite them: with explicit attributes, and with the Pad before them taken in. */
#pragma once

#include "ops/window.h"
#include "passes/rewrite/match.h"

/* If `*x` is a Pad that adds `fill` around the spatial axes and nothing else, moves `*x` to the Pad's input
 * and adds the amounts to the window's own. */
bool absorb_padding(Rewrite *rewrite, Value **x, float fill, Window *window);

/* A signal is a picture of one row. These leave pictures as they are. */
Shape picture_shape(const Value *value);
Value *emit_picture(Rewrite *rewrite, Value *value);
void make_planar(Window *window);

/* A convolution or pool with the window's kernel, strides, dilations and pads, and up to two `extra`
 * attributes. */
Value *emit_windowed(Rewrite *rewrite, const char *op, Value *const *inputs, int input_count,
                     const Window *window, const Attribute *extra);
