/* Intersection over union (IoU), and ProbIoU for rotated boxes. */
#pragma once

#include <stdbool.h>

typedef struct Box {
    float x1, y1, x2, y2;
    float angle; /* clockwise about the centre */
} Box;

/* Whether the intersection over the union is above `limit`. The angles are ignored. */
static inline bool boxes_overlap(const Box *a, const Box *b, float limit) {
    float width = (a->x2 < b->x2 ? a->x2 : b->x2) - (a->x1 > b->x1 ? a->x1 : b->x1);
    float height = (a->y2 < b->y2 ? a->y2 : b->y2) - (a->y1 > b->y1 ? a->y1 : b->y1);
    if (width <= 0 || height <= 0) return false;
    float areas = (a->x2 - a->x1) * (a->y2 - a->y1) + (b->x2 - b->x1) * (b->y2 - b->y1);
    return width * height / (areas - width * height) > limit;
}

/* A rotated box as the normal distribution with the same centre and covariance. */
typedef struct Gaussian {
    float x, y, xx, yy, xy;
} Gaussian;

Gaussian gaussian_of(const Box *box);

/* ProbIoU is one minus the Hellinger distance of two such distributions. It is above `limit` where their
 * Bhattacharyya distance is below the one that this gives. */
float distance_for_overlap(float limit);
double gaussians_distance(const Gaussian *a, const Gaussian *b);
bool gaussians_within(const Gaussian *a, const Gaussian *b, float distance);
