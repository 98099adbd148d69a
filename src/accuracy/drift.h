/* Paired measures of how far one model's outputs are from another's, on the same samples. They are
 * continuous, so a few samples say much more than a count of changed answers would. */
#pragma once

#include "vision/decode/decode.h"

/* With a 95% interval, whose ends are NaN if there are too few samples for one. */
typedef struct Estimate {
    double value, low, high;
} Estimate;

/* Sums for the ratio of two totals over samples. A zeroed Ratio is empty. */
typedef struct Ratio {
    double count, top, bottom, top_squared, product, bottom_squared;
} Ratio;

void ratio_add(Ratio *ratio, double top, double bottom);
Estimate ratio_estimate(const Ratio *ratio);

/* Adds the energy of the error over that of the expected values. */
void drift_add_noise(Ratio *noise, const Tensor *actual, const Tensor *expected);

enum {
    THRESHOLD_COUNT = 2
};
extern const float drift_thresholds[THRESHOLD_COUNT];

/* A zeroed AnswerDrift is empty. */
typedef struct AnswerDrift {
    /* The squared distance between the roots of the scores (Hellinger's) and, for objects, the squared lack
     * of overlap of their boxes, masks or keypoints, over the sum of the scores. Like a loss of accuracy, it
     * grows with the square of the noise. */
    Ratio distance;
    size_t same_best_count;                                                /* of classes */
    size_t actual_boxes[THRESHOLD_COUNT], expected_boxes[THRESHOLD_COUNT]; /* that score above each */
} AnswerDrift;

/* In percentage points. */
Estimate drift_points(const AnswerDrift *drift);

bool drift_reads_answers(ingot_task task);

/* `job` has the actual outputs, and no options. */
Status drift_add_answers(AnswerDrift *drift, DecodeJob job, const Tensor *expected);
