/* Contour tracing: a mask as one polygon. */
#pragma once

#include "base/list.h"
#include "media/draw/canvas.h"

typedef LIST(Point) Polygon;

/* Appends corners, in the frame's pixels, that enclose exactly the mask's pixels. Separate parts and holes
 * are joined to the rest by edges that go there and back. An empty mask has none. */
Status mask_outline(const ingot_mask *mask, Polygon *polygon);
