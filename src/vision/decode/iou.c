#include "vision/decode/iou.h"

#include <math.h>

/* Keeps boxes without area from dividing by zero; Ultralytics' value. */
#define EPSILON 1e-7

Gaussian gaussian_of(const Box *box) {
    float width = box->x2 - box->x1, height = box->y2 - box->y1;
    float along = width * width / 12, across = height * height / 12;
    float c = cosf(box->angle), s = sinf(box->angle);
    return (Gaussian){.x = (box->x1 + box->x2) / 2,
                      .y = (box->y1 + box->y2) / 2,
                      .xx = along * c * c + across * s * s,
                      .yy = along * s * s + across * c * c,
                      .xy = (along - across) * c * s};
}

float distance_for_overlap(float limit) {
    return (float)-log(1 + EPSILON - (1.0 - limit) * (1.0 - limit));
}

static double determinant(double xx, double yy, double xy) {
    return xx * yy > xy * xy ? xx * yy - xy * xy : 0;
}

/* Stops early, without a logarithm, if the centres alone are far `enough` apart. */
static double distance_up_to(const Gaussian *a, const Gaussian *b, double enough) {
    double xx = a->xx + b->xx, yy = a->yy + b->yy, xy = a->xy + b->xy, joint = determinant(xx, yy, xy);
    double dx = a->x - b->x, dy = a->y - b->y;
    double by_position = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (4 * (joint + EPSILON));
    if (by_position >= enough) return by_position;
    double apart = 4 * sqrt(determinant(a->xx, a->yy, a->xy) * determinant(b->xx, b->yy, b->xy));
    return fmax(by_position + log(joint / (apart + EPSILON) + EPSILON) / 2, EPSILON);
}

double gaussians_distance(const Gaussian *a, const Gaussian *b) {
    return distance_up_to(a, b, INFINITY);
}

bool gaussians_within(const Gaussian *a, const Gaussian *b, float distance) {
    return distance_up_to(a, b, distance) < distance;
}
