#include "accuracy/agreement.h"

#include <math.h>

#include "vision/decode/iou.h"

#define SAME_OVERLAP 0.5f

static bool same_answer(ingot_task task, const ingot_prediction *a, const ingot_prediction *b) {
    if (a->class_id != b->class_id) return false;
    if (task == INGOT_TASK_CLASSIFY) return true;
    Box first = {a->box[0], a->box[1], a->box[2], a->box[3], a->angle};
    Box second = {b->box[0], b->box[1], b->box[2], b->box[3], b->angle};
    if (task == INGOT_TASK_OBB) {
        Gaussian one = gaussian_of(&first), other = gaussian_of(&second);
        return gaussians_within(&one, &other, distance_for_overlap(SAME_OVERLAP));
    }
    /* A box that lay in the padding has been clipped to nothing, and overlaps not even itself. */
    float shift = 0;
    for (int i = 0; i < 4; i++)
        shift += fabsf(a->box[i] - b->box[i]);
    return shift < 1 || boxes_overlap(&first, &second, SAME_OVERLAP);
}

/* An actual prediction that has been paired loses its class. */
static void count_predictions(Agreement *agreement, ingot_task task, Decoded *actual,
                              const Decoded *expected) {
    agreement->actual_count += actual->predictions.count;
    agreement->expected_count += expected->predictions.count;
    for (size_t i = 0; i < expected->predictions.count; i++)
        for (size_t j = 0; j < actual->predictions.count; j++) {
            if (!same_answer(task, &actual->predictions.items[j], &expected->predictions.items[i])) continue;
            actual->predictions.items[j].class_id = -1;
            agreement->shared_count++;
            break;
        }
}

static void count_pixels(Agreement *agreement, const Tensor *actual, const Tensor *expected) {
    const uint16_t *got = actual->data, *wanted = expected->data;
    for (int64_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        agreement->actual_count += got[i] != INGOT_NO_CLASS;
        agreement->expected_count += wanted[i] != INGOT_NO_CLASS;
        agreement->shared_count += got[i] == wanted[i] && got[i] != INGOT_NO_CLASS;
    }
}

Status agreement_add(Agreement *agreement, const DecodeJob *job, const Tensor *expected) {
    Decoded got = {0}, wanted = {0};
    DecodeJob best = *job;
    best.options.top_k = 1;
    Status status = decode(&best, &got);
    best.outputs = expected;
    if (status == INGOT_OK) status = decode(&best, &wanted);
    if (status == INGOT_OK && job->decoder->task == INGOT_TASK_SEMANTIC)
        count_pixels(agreement, &got.class_map, &wanted.class_map);
    else if (status == INGOT_OK)
        count_predictions(agreement, job->decoder->task, &got, &wanted);
    decoded_free(&got);
    decoded_free(&wanted);
    return status;
}

double agreement_percent(const Agreement *agreement) {
    size_t most = agreement->actual_count > agreement->expected_count ? agreement->actual_count
                                                                      : agreement->expected_count;
    return most ? 100 * (double)agreement->shared_count / (double)most : NAN;
}
