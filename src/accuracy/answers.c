#include "accuracy/answers.h"

#include <math.h>

#include "accuracy/coco_map.h"
#include "base/arith.h"
#include "vision/decode/iou.h"

const float score_thresholds[THRESHOLD_COUNT] = {0.25f, 0.5f};

#define SAME_OVERLAP 0.5f
#define LOWEST_SCORE 0.05f /* for drift: a box that has sunk below the threshold must still be found */

static Box box_of(const ingot_prediction *p) {
    return (Box){p->box[0], p->box[1], p->box[2], p->box[3], p->angle};
}

/* ---- Agreement ---- */

static bool same_answer(ingot_task task, const ingot_prediction *a, const ingot_prediction *b) {
    if (a->class_id != b->class_id) return false;
    if (task == INGOT_TASK_CLASSIFY) return true;
    Box first = box_of(a), second = box_of(b);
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
static void count_predictions(Answers *answers, ingot_task task, Decoded *actual, const Decoded *expected) {
    answers->actual_count += actual->predictions.count;
    answers->expected_count += expected->predictions.count;
    for (size_t i = 0; i < expected->predictions.count; i++)
        for (size_t j = 0; j < actual->predictions.count; j++) {
            if (!same_answer(task, &actual->predictions.items[j], &expected->predictions.items[i])) continue;
            actual->predictions.items[j].class_id = -1;
            answers->shared_count++;
            break;
        }
}

static void count_pixels(Answers *answers, const Tensor *actual, const Tensor *expected) {
    const uint16_t *got = actual->data, *wanted = expected->data;
    for (int64_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        answers->actual_count += got[i] != INGOT_NO_CLASS;
        answers->expected_count += wanted[i] != INGOT_NO_CLASS;
        answers->shared_count += got[i] == wanted[i] && got[i] != INGOT_NO_CLASS;
    }
}

double answers_agreement_percent(const Answers *answers) {
    double most = fmax((double)answers->actual_count, (double)answers->expected_count);
    return most > 0 ? 100 * (double)answers->shared_count / most : NAN;
}

/* ---- Drift ---- */

bool task_has_drift(ingot_task task) {
    return task != INGOT_TASK_NONE && task != INGOT_TASK_SEMANTIC;
}

static double root_distance(double a, double b) {
    return (sqrt(a) - sqrt(b)) * (sqrt(a) - sqrt(b));
}

static Status add_class_drift(Answers *answers, const Decoded *actual, const Decoded *expected) {
    size_t classes = 0;
    for (size_t i = 0; i < actual->predictions.count; i++)
        if ((size_t)actual->predictions.items[i].class_id >= classes)
            classes = (size_t)actual->predictions.items[i].class_id + 1;
    SCOPED_POINTER(memory_free) float *scores = memory_alloc_zeroed(classes, sizeof(float));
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
    ratio_add(&answers->drift, distance / 2, fmax(total, 1));
    return INGOT_OK;
}

/* The next three give 0 for the same shape, and 1 for one that is nothing like it. */
static double box_miss(const ingot_prediction *a, const ingot_prediction *b) {
    if (a->box[0] >= a->box[2] || a->box[1] >= a->box[3]) return 0; /* it lay in the padding */
    if (a->angle == 0 && b->angle == 0)
        return 1 - box_overlap(a->box, &(LabelledBox){.box = {b->box[0], b->box[1], b->box[2], b->box[3]}});
    Box one = box_of(a), other = box_of(b);
    Gaussian first = gaussian_of(&one), second = gaussian_of(&other);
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

static void add_box_drift(Answers *answers, const Decoded *actual, const Decoded *expected) {
    double distance = 0, total = 0;
    for (int side = 0; side < 2; side++) {
        const Decoded *own = side ? actual : expected;
        for (size_t i = 0; i < own->predictions.count; i++) {
            const ingot_prediction *box = &own->predictions.items[i];
            for (int t = 0; t < THRESHOLD_COUNT; t++)
                (side ? answers->actual_boxes : answers->expected_boxes)[t] +=
                    box->score > score_thresholds[t];
            if (box->score <= score_thresholds[0]) continue;
            distance += box_distance(box, side ? expected : actual);
            total += box->score;
        }
    }
    ratio_add(&answers->drift, distance, total);
}

Estimate answers_drift_points(const Answers *answers) {
    Estimate share = ratio_estimate(&answers->drift);
    return (Estimate){100 * share.value, share.low < 0 ? 0 : 100 * share.low, 100 * share.high};
}

/* ---- Both ---- */

static Status decode_and_add(Answers *answers, DecodeJob job, bool for_drift, const Tensor *expected) {
    ingot_task task = job.decoder->task;
    SCOPED(decoded_free) Decoded got = {0}, wanted = {0};
    Status status = decode(&job, &got);
    /* Objects that cannot be read, such as one of a class that there is not, are objects that are missed. */
    if (status == INGOT_BAD_INPUT && task != INGOT_TASK_CLASSIFY && task != INGOT_TASK_SEMANTIC)
        got.predictions.count = 0;
    else
        TRY(status);
    job.outputs = expected;
    TRY(decode(&job, &wanted));
    if (for_drift && task == INGOT_TASK_CLASSIFY) return add_class_drift(answers, &got, &wanted);
    if (for_drift)
        add_box_drift(answers, &got, &wanted);
    else if (task == INGOT_TASK_SEMANTIC)
        count_pixels(answers, &got.class_map, &wanted.class_map);
    else
        count_predictions(answers, task, &got, &wanted);
    return INGOT_OK;
}

static Status add_picture(Answers *answers, DecodeJob job, const Tensor *actual, const Tensor *expected) {
    job.outputs = actual;
    job.options.top_k = 1;
    TRY(decode_and_add(answers, job, false, expected));
    job.options.confidence = LOWEST_SCORE;
    job.options.top_k = INT32_MAX;
    return task_has_drift(job.decoder->task) ? decode_and_add(answers, job, true, expected) : INGOT_OK;
}

static Tensor picture_of(Tensor batch, int64_t index) {
    batch.shape.dims[0] = 1;
    batch.data = (char *)batch.data + (size_t)index * tensor_bytes(&batch);
    return batch;
}

Status answers_add(Answers *answers, DecodeJob job, int64_t batch, const Tensor *actual,
                   const Tensor *expected) {
    size_t count = job.output_count;
    for (size_t i = 0; i < count; i++)
        if (expected[i].shape.rank == 0 || expected[i].shape.dims[0] != batch) batch = 1;
    if (batch <= 1) return add_picture(answers, job, actual, expected);
    SCOPED_POINTER(memory_free) Tensor *pictures = memory_alloc(2 * count, sizeof(Tensor));
    TRY_ALLOC(pictures);
    for (int64_t index = 0; index < batch; index++) {
        for (size_t i = 0; i < count; i++) {
            pictures[i] = picture_of(actual[i], index);
            pictures[count + i] = picture_of(expected[i], index);
        }
        TRY(add_picture(answers, job, pictures, pictures + count));
    }
    return INGOT_OK;
}

/* Every head checks the shapes of what it reads, so the output is emptied to see whether that is noticed. */
Status answers_read_output(DecodeJob job, const Tensor *outputs, size_t index, bool *reads) {
    *reads = task_has_drift(job.decoder->task);
    if (!*reads || job.output_count == 1) return INGOT_OK;
    SCOPED(region_free) Region region = {0};
    Tensor *others = region_copy(&region, outputs, job.output_count, sizeof(Tensor));
    TRY_ALLOC(job.outputs = others);
    others[index].shape = (Shape){1, {0}};
    SCOPED(decoded_free) Decoded decoded = {0};
    Status status = decode(&job, &decoded);
    *reads = status != INGOT_OK;
    return status_is_fatal(status) ? status : INGOT_OK;
}
