/* Predictions drawn on the picture that they came from, at a size that suits it. */
#pragma once

#include "media/draw/canvas.h"

/* Classes are listed in a corner. Objects get a box and a label, with their masks and keypoints. */
void draw_predictions(Image *image, ingot_task task, const ingot_prediction *predictions, size_t count);

/* Corners 0 to 3 of an object's box, clockwise from the top left one, turned by its angle. */
Point box_corner(const ingot_prediction *prediction, int index);
