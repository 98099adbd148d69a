#include "accuracy/drift.h"

#include <math.h>

#include "accuracy/coco_map.h"
#include "base/arith.h"
#include "graph/elements.h"
#include "vision/decode/iou.h"

const float drift_thresholds[THRESHOLD_COUNT] = {0.25f, 0.5f};

/* A box that has sunk below the threshold must still be found. */
#define LOWEST_SCORE 0.05f

/* ---- Intervals ---- */

void ratio_add(Ratio *ratio, double top, double bottom) {
    ratio->count++;
    ratio->top += top;
    ratio->bottom += bottom;
    ratio->top_squared += top * top;
    ratio->product += top * bottom;
    ratio->bottom_squared += bottom * bottom;
}

/* The 97.5% point of Student's distribution, within 3%. */
static double student_factor(double freedom) {
    return freedom < 2 ? 12.71 : 1.96 + 2.4 / freedom + 4.4 / (freedom * freedom);
}

Estimate ratio_estimate(const Ratio *ratio) {
    double value = ratio->top == 0 ? 0 : ratio->top / ratio->bottom, count = ratio->count;
    if (count < 2 || !isfinite(value) || ratio->bottom == 0) return (Estimate){value, NAN, NAN};
    double residue = ratio->top_squared - 2 * value * ratio->product + value * value * ratio->bottom_squared;
    double margin = student_factor(count - 1) * sqrt(fmax(residue, 0) * count / (count - 1)) / ratio->bottom;
    return (Estimate){value, value - margin, value + margin};
}

/* ---- Tensors ---- */

void drift_add_noise(Ratio *noise, const Tensor *actual, const Tensor *expected) {
    bool comparable = shape_equal(&actual->shape, &expected->shape);
    double error = comparable ? 0 : INFINITY, signal = 0;
    for (int64_t i = 0, count = comparable ? shape_count(&expected->shape) : 0; i < count; i++) {
        double got = real_at(actual, i), wanted = real_at(expected, i);
        if (!isfinite(wanted)) continue;
        error += isfinite(got) ? (got - wanted) * (got - wanted) : INFINITY;
        signal += wanted * wanted;
    }
    ratio_add(noise, error, signal);
}

/* ---- Answers ---- */

Estimate drift_points(const AnswerDrift *drift) {
    Estimate share = ratio_estimate(&drift->distance);
    return (Estimate){100 * share.value, share.low < 0 ? 0 : 100 * share.low, 100 * share.high};
}

bool drift_reads_answers(ingot_task task) {
    return task != INGOT_TASK_NONE && task != INGOT_TASK_SEMANTIC;
}

static double root_distance(double a, double b) {
    return (sqrt(a) - sqrt(b)) * (sqrt(a) - sqrt(b));
}

static Status compare_classes(AnswerDrift *drift, const Decoded *actual, const Decoded *expected) {
    size_t classes = 0;
    for (size_t i = 0; i < actual->predictions.count; i++)
        if ((size_t)actual->predictions.items[i].class_id >= classes)
            classes = (size_t)actual->predictions.items[i].class_id + 1;
    float *scores = memory_alloc_zeroed(classes, sizeof(float));
    TRY_ALLOC(scores);
    for (size_t i = 0; i < actual->predictions.count; i++)
        scores[actual->predictions.items[i].class_id] = actual->predictions.items[i].score;
    double distance = 0, total = 0;
    for (size_t i = 0; i < expected->predictions.count; i++) {
        const ingot_prediction *wanted = &expected->predictions.items[i];
        distance +=
            root_distance((size_t)wanted->class_id < classes ? scores[wanted->class_id] : 0, wanted->score);
        total += wanted->score;
    }
    memory_free(scores);
    ratio_add(&drift->distance, distance / 2, fmax(total, 1));
    drift->same_best_count +=
        actual->predictions.count && expected->predictions.count &&
        actual->predictions.items[0].class_id == expected->predictions.items[0].class_id;
    return INGOT_OK;
}

/* The next three give 0 for the same shape, and 1 for one that is nothing like it. */
static double box_miss(const ingot_prediction *a, const ingot_prediction *b) {
    if (a->box[0] >= a->box[2] || a->box[1] >= a->box[3]) return 0; /* it lay in the padding */
    if (a->angle == 0 && b->angle == 0)
        return 1 - box_overlap(a->box, &(LabelledBox){.box = {b->box[0], b->box[1], b->box[2], b->box[3]}});
    Gaussian first = gaussian_of(&(Box){a->box[0], a->box[1], a->box[2], a->box[3], a->angle});
    Gaussian second = gaussian_of(&(Box){b->box[0], b->box[1], b->box[2], b->box[3], b->angle});
    return sqrt(1 - exp(-gaussians_distance(&first, &second)));
}

/* A shift counts as much as it would for the box. Keypoints that are not seen do not count. */
static double keypoint_miss(const ingot_prediction *a, const ingot_prediction *b) {
    double side = fmax(sqrt((double)(a->box[2] - a->box[0]) * (a->box[3] - a->box[1])), 1), sum = 0,
           weight = 0;
    for (size_t i = 0; i < a->keypoint_count; i++) {
        const ingot_keypoint *own = &a->keypoints[i], *other = &b->keypoints[i];
        sum += own->score * fmin(2 * hypotf(own->x - other->x, own->y - other->y) / side, 1);
        weight += own->score;
    }
    return weight > 0 ? sum / weight : 0;
}

static int64_t mask_area(const ingot_mask *mask) {
    int64_t area = 0;
    for (int64_t i = 0; i < (int64_t)mask->height * mask->width; i++)
        area += mask->pixels[i];
    return area;
}

static double mask_miss(const ingot_mask *a, const ingot_mask *b) {
    if (!a || !b) return 0;
    int64_t shared = 0, bottom = min64(a->top + a->height, b->top + b->height),
            right = min64(a->left + a->width, b->left + b->width);
    for (int64_t y = max64(a->top, b->top); y < bottom; y++)
        for (int64_t x = max64(a->left, b->left); x < right; x++)
            shared += a->pixels[(y - a->top) * a->width + x - a->left] &
                      b->pixels[(y - b->top) * b->width + x - b->left];
    int64_t either = mask_area(a) + mask_area(b) - shared;
    return either ? 1 - (double)shared / (double)either : 0;
}

/* To the nearest object of its class, or else its whole score. */
static double box_distance(const ingot_prediction *box, const Decoded *others) {
    double least = box->score;
    for (size_t i = 0; i < others->predictions.count; i++) {
        const ingot_prediction *other = &others->predictions.items[i];
        if (other->class_id != box->class_id) continue;
        double missed = box_miss(box, other);
        if (box->score * missed * missed >= least) continue;
        missed = fmax(missed, fmax(keypoint_miss(box, other), mask_miss(box->mask, other->mask)));
        least = fmin(least, root_distance(box->score, other->score) + box->score * missed * missed);
    }
    return least;
}

static void compare_boxes(AnswerDrift *drift, const Decoded *actual, const Decoded *expected) {
    double distance = 0, total = 0;
    for (int side = 0; side < 2; side++) {
        const Decoded *own = side ? actual : expected;
        for (size_t i = 0; i < own->predictions.count; i++) {
            const ingot_prediction *box = &own->predictions.items[i];
            for (int t = 0; t < THRESHOLD_COUNT; t++)
                (side ? drift->actual_boxes : drift->expected_boxes)[t] += box->score > drift_thresholds[t];
            if (box->score <= drift_thresholds[0]) continue;
            distance += box_distance(box, side ? expected : actual);
            total += box->score;
        }
    }
    ratio_add(&drift->distance, distance, total);
}

Status drift_add_answers(AnswerDrift *drift, DecodeJob job, const Tensor *expected) {
    ingot_predict_options options = INGOT_PREDICT_OPTIONS;
    options.confidence = LOWEST_SCORE;
    options.top_k = INT32_MAX;
    TRY(decode_resolve_options(job.decoder, &options, &job.options));
    Decoded got = {0}, wanted = {0};
    Status status = decode(&job, &got);
    job.outputs = expected;
    if (status == INGOT_OK) status = decode(&job, &wanted);
    if (status == INGOT_OK && job.decoder->task == INGOT_TASK_CLASSIFY)
        status = compare_classes(drift, &got, &wanted);
    else if (status == INGOT_OK)
        compare_boxes(drift, &got, &wanted);
    decoded_free(&got);
    decoded_free(&wanted);
    return status;
}
