/* Predictions drawn on the picture that they came from, at a size that suits it. */
#pragma once

#include "media/draw/font.h"

/* What is kept from one picture to the next. A zeroed Painter is new. */
typedef struct Painter {
    Font *font; /* NULL until there is something to write, and if there is none to be had */
    bool sought_font, warned_of_script;
} Painter;

void painter_free(Painter *painter);

/* Classes are listed in a corner. Objects get a box and a label, with their masks and keypoints. Without a
 * font the labels are left out, with one warning that says what to install. */
Status draw_predictions(Painter *painter, Image *image, ingot_task task, const ingot_prediction *predictions,
                        size_t count);

/* Corners 0 to 3 of an object's box, clockwise from the top left one, turned by its angle. */
Point box_corner(const ingot_prediction *prediction, int index);
