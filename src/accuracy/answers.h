/* How far two sets of outputs are apart once they are decoded into answers: classes, boxes or pixels. */
#pragma once

#include "accuracy/estimate.h"
#include "vision/decode/decode.h"

enum {
    THRESHOLD_COUNT = 2
};
extern const float score_thresholds[THRESHOLD_COUNT];

/* A zeroed Answers is empty. */
typedef struct Answers {
    /* Agreement counts best classes, pixels, or boxes. Two boxes are the same if they have one class and an
     * IoU over 0.5. */
    size_t actual_count, expected_count, shared_count;

    /* Drift is continuous, so a few samples say much more than a count would. It is the squared Hellinger
     * distance of the scores and, for objects, the squared lack of overlap of boxes, masks or keypoints, over
     * the sum of the scores. Like a loss of accuracy, it grows with the square of the noise. */
    Ratio drift;
    size_t actual_boxes[THRESHOLD_COUNT], expected_boxes[THRESHOLD_COUNT]; /* that score above each */
} Answers;

bool task_has_drift(ingot_task task);

/* Adds a sample, whose two sides have the same shapes. The job's options decide what agreement counts. If the
 * inputs held a `batch` of several pictures and each output has as many, all are added. */
Status answers_add(Answers *answers, DecodeJob job, int64_t batch, const Tensor *actual,
                   const Tensor *expected);

static inline int64_t batch_of_pictures(const Shape *input) {
    return input->rank == 4 ? input->dims[0] : 1;
}

/* Whether the answers tell of output `index`, which they do not of an embedding beside a classifier's logits.
 */
Status answers_read_output(DecodeJob job, const Tensor *outputs, size_t index, bool *reads);

/* The answers that both give, among those of the side that gives more. NaN if there are none. */
double answers_agreement_percent(const Answers *answers);

Estimate answers_drift_points(const Answers *answers);
