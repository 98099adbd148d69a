/* The windows of convolutions and pools as rules rewrite them: with explicit attributes, in two dimensions,
 * and with the Pad before them taken in. */
#pragma once

#include "ops/window.h"
#include "passes/rewrite/match.h"

/* If `*x` is a Pad that adds `fill` around the spatial axes and nothing else, moves `*x` to the Pad's input
 * and adds the amounts to the window's own. */
bool absorb_padding(Rewrite *rewrite, Value **x, float fill, Window *window);

/* One spatial axis becomes two, with a single row. These leave two as they are. */
Shape shape_in_2d(const Value *value);
Value *emit_in_2d(Rewrite *rewrite, Value *value);
void window_to_2d(Window *window);

/* A convolution or pool with the window's kernel, strides, dilations and pads, and up to two `extra`
 * attributes. */
Value *emit_windowed(Rewrite *rewrite, const char *op, Value *const *inputs, int input_count,
                     const Window *window, const Attribute *extra);
