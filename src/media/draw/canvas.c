#include "media/draw/canvas.h"

#include <math.h>

#include "base/arith.h"

int64_t to_pixel(float coordinate) {
    return llrintf(fminf(fmaxf(coordinate, -1e9f), 1e9f));
}

void paint_pixel(Image *image, int64_t x, int64_t y, Color color, float opacity) {
    if (x < 0 || y < 0 || x >= image->width || y >= image->height) return;
    uint8_t *pixel = image->pixels + 3 * (y * image->width + x);
    int weight = (int)(opacity * 256);
    for (int c = 0; c < 3; c++)
        pixel[c] = (uint8_t)((color.rgb[c] * weight + pixel[c] * (256 - weight) + 128) >> 8);
}

static Rectangle within(const Image *image, Rectangle r) {
    return (Rectangle){max64(r.left, 0), max64(r.top, 0), min64(r.right, image->width),
                       min64(r.bottom, image->height)};
}

void paint_rectangle(Image *image, Rectangle rectangle, Color color, float opacity) {
    Rectangle r = within(image, rectangle);
    for (int64_t y = r.top; y < r.bottom; y++)
        for (int64_t x = r.left; x < r.right; x++)
            paint_pixel(image, x, y, color, opacity);
}

static float squared_distance(const LineSegment *line, Point p) {
    float dx = line->to.x - line->from.x, dy = line->to.y - line->from.y;
    float px = p.x - line->from.x, py = p.y - line->from.y;
    float along = (px * dx + py * dy) / (dx * dx + dy * dy + 1e-12f);
    along = along < 0 ? 0 : along > 1 ? 1 : along;
    return (px - along * dx) * (px - along * dx) + (py - along * dy) * (py - along * dy);
}

static Rectangle bounds_of(const LineSegment *lines, int count, float margin) {
    Point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (const LineSegment *line = lines; line < lines + count; line++) {
        low = (Point){fminf(low.x, fminf(line->from.x, line->to.x)),
                      fminf(low.y, fminf(line->from.y, line->to.y))};
        high = (Point){fmaxf(high.x, fmaxf(line->from.x, line->to.x)),
                       fmaxf(high.y, fmaxf(line->from.y, line->to.y))};
    }
    return (Rectangle){to_pixel(low.x - margin), to_pixel(low.y - margin), to_pixel(high.x + margin),
                       to_pixel(high.y + margin)};
}

/* A pixel's distance to the nearest line gives its coverage, and also how many pixels can be skipped. */
void paint_lines(Image *image, const LineSegment *lines, int count, float width, Color color) {
    float reach = width / 2 + 0.5f;
    Rectangle r = within(image, bounds_of(lines, count, reach));
    for (int64_t y = r.top; y < r.bottom; y++) {
        for (int64_t x = r.left; x < r.right;) {
            float nearest = INFINITY;
            for (int i = 0; i < count; i++) {
                float squared = squared_distance(&lines[i], (Point){(float)x + 0.5f, (float)y + 0.5f});
                nearest = squared < nearest ? squared : nearest;
            }
            float gap = sqrtf(nearest) - reach;
            if (gap < 0) paint_pixel(image, x, y, color, fminf(-gap, 1));
            x += gap < 1 ? 1 : to_pixel(gap);
        }
    }
}
