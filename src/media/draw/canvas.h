/* Rectangles and antialiased lines, blended into packed RGB and clipped to the image. */
#pragma once

#include "media/image/image.h"

typedef struct Color {
    uint8_t rgb[3];
} Color;

/* In pixels; the first pixel's centre is at 0.5, 0.5. */
typedef struct Point {
    float x, y;
} Point;

typedef struct LineSegment {
    Point from, to;
} LineSegment;

/* Whole pixels, without `right` and `bottom`. */
typedef struct Rectangle {
    int64_t left, top, right, bottom;
} Rectangle;

/* The nearest pixel boundary, held within a range where sums of them are safe. NaN gives the lowest. */
int64_t to_pixel(float coordinate);

/* An opacity runs from 0 to 1. */
void paint_pixel(Image *image, int64_t x, int64_t y, Color color, float opacity);
void paint_rectangle(Image *image, Rectangle rectangle, Color color, float opacity);

/* Antialiased, with round ends. Where the lines meet they are painted once.
 * A line without length is a disc. */
void paint_lines(Image *image, const LineSegment *lines, int count, float width, Color color);
