/* Objects: the candidates of a head, best first, less those that a better one overlaps, in the frame's
 * pixels. */
#include "base/arith.h"
#include "vision/decode/anchors.h"
#include "vision/decode/masks.h"

enum {
    MAX_CANDIDATES = 30000 /* bounds the time that suppression takes; Ultralytics' number */
};

/* A box that suppresses worse ones. */
typedef struct Rival {
    int32_t class_id;
    Box box;
    Gaussian gaussian; /* if rotated */
} Rival;

typedef struct Objects {
    const DecodeJob *job;
    Decoded *decoded;
    ObjectHead head;
    bool rotated;
    float rotated_distance;
    Candidates candidates;
    LIST(Rival) rivals;
    MaskMaker masks;
} Objects;

static bool is_suppressed(const Objects *objects, const Rival *newcomer) {
    const ingot_predict_options *options = &objects->job->options;
    for (size_t i = 0; i < objects->rivals.count; i++) {
        const Rival *rival = &objects->rivals.items[i];
        if (rival->class_id != newcomer->class_id && !options->class_agnostic) continue;
        if (objects->rotated
                ? gaussians_within(&rival->gaussian, &newcomer->gaussian, objects->rotated_distance)
                : boxes_overlap(&rival->box, &newcomer->box, options->iou))
            return true;
    }
    return false;
}

static float clipped_to_frame(const AxisPlacement *span, float coordinate) {
    return fminf(fmaxf(span_to_frame(span, coordinate), 0), (float)span->frame);
}

static void place_upright(const Placement *placement, const Box *box, ingot_prediction *prediction) {
    prediction->box[0] = clipped_to_frame(&placement->x, box->x1);
    prediction->box[1] = clipped_to_frame(&placement->y, box->y1);
    prediction->box[2] = clipped_to_frame(&placement->x, box->x2);
    prediction->box[3] = clipped_to_frame(&placement->y, box->y2);
}

/* Not clipped, which would move its centre. Undoing a stretch makes a parallelogram of it: the box then keeps
 * the direction and length of its first axis, and its area. */
static void place_rotated(const Placement *placement, const Box *box, ingot_prediction *prediction) {
    float x_gain = (float)span_gain(&placement->x), y_gain = (float)span_gain(&placement->y);
    float width = (box->x2 - box->x1) / x_gain, height = (box->y2 - box->y1) / y_gain;
    prediction->angle = box->angle;
    if (fabsf(x_gain / y_gain - 1) > 0.01f) {
        float dx = cosf(box->angle), dy = sinf(box->angle) * x_gain / y_gain;
        width *= hypotf(dx, dy);
        height /= hypotf(dx, dy);
        prediction->angle = atan2f(dy, dx);
    }
    float x = span_to_frame(&placement->x, (box->x1 + box->x2) / 2);
    float y = span_to_frame(&placement->y, (box->y1 + box->y2) / 2);
    prediction->box[0] = x - width / 2;
    prediction->box[1] = y - height / 2;
    prediction->box[2] = x + width / 2;
    prediction->box[3] = y + height / 2;
}

static Status add_keypoints(Objects *objects, const Candidate *candidate, ingot_prediction *prediction) {
    const DecodeJob *job = objects->job;
    int count = job->decoder->keypoint_count;
    ingot_keypoint *keypoints = REGION_NEW(&objects->decoded->region, ingot_keypoint, (size_t)count);
    TRY_ALLOC(keypoints);
    for (int i = 0; i < count; i++) {
        keypoints[i] = anchor_keypoint(&objects->head, candidate, i, job->decoder->keypoint_size);
        keypoints[i].x = clipped_to_frame(&job->placement.x, keypoints[i].x);
        keypoints[i].y = clipped_to_frame(&job->placement.y, keypoints[i].y);
    }
    prediction->keypoints = keypoints;
    prediction->keypoint_count = (size_t)count;
    return INGOT_OK;
}

/* An object whose mask is empty is left out, as Ultralytics does. */
static Status report(Objects *objects, const Candidate *candidate, const Box *box) {
    ingot_task task = objects->job->decoder->task;
    ingot_prediction prediction = {.class_id = candidate->class_id, .score = candidate->score};
    (objects->rotated ? place_rotated : place_upright)(&objects->job->placement, box, &prediction);
    if (task == INGOT_TASK_POSE) TRY(add_keypoints(objects, candidate, &prediction));
    if (task == INGOT_TASK_SEGMENT) {
        TRY(mask_make(&objects->masks, &objects->head.levels[candidate->level].extra, candidate->anchor,
                      prediction.box, &objects->decoded->region, &prediction.mask));
        if (!prediction.mask) return INGOT_OK;
    }
    return LIST_PUSH(&objects->decoded->predictions, prediction);
}

/* Among upright boxes only those that are kept suppress others. Among rotated ones Ultralytics lets all. */
static Status report_survivors(Objects *objects) {
    const DecodeJob *job = objects->job;
    int64_t count = min64((int64_t)objects->candidates.count, MAX_CANDIDATES);
    for (int64_t i = 0, kept = 0; i < count && kept < job->options.max_detections; i++) {
        const Candidate *candidate = &objects->candidates.items[i];
        Rival rival = {.class_id = candidate->class_id};
        if (!anchor_box(&objects->head, candidate, objects->rotated, &rival.box)) continue;
        if (objects->rotated) rival.gaussian = gaussian_of(&rival.box);
        bool survives = !is_suppressed(objects, &rival);
        if (job->decoder->head != HEAD_END_TO_END && (survives || objects->rotated))
            TRY(LIST_PUSH(&objects->rivals, rival));
        if (survives) TRY(report(objects, candidate, &rival.box));
        kept += survives;
    }
    return INGOT_OK;
}

static Status find_and_report(Objects *objects) {
    const DecodeJob *job = objects->job;
    if (!find_objects(job, &objects->head)) return fail_to_fit(job, INGOT_BAD_INPUT);
    if (job->decoder->head == HEAD_YOLOX && objects->head.coding == BOX_CENTRE &&
        job->decoder->name_count == 0)
        return FAIL(INGOT_BAD_OPTION,
                    "the outputs do not tell whether their fifth column is an objectness or the "
                    "first class; build the engine with --names");
    TRY(gather_candidates(job, &objects->head, &objects->candidates));
    sort_candidates(objects->candidates.items, objects->candidates.count);
    if (job->decoder->task == INGOT_TASK_SEGMENT)
        TRY(mask_maker_init(&objects->masks, &objects->head.prototypes, &job->placement));
    return report_survivors(objects);
}

Status decode_objects(const DecodeJob *job, Decoded *decoded) {
    Objects objects = {.job = job,
                       .decoded = decoded,
                       .rotated = job->decoder->task == INGOT_TASK_OBB,
                       .rotated_distance = distance_for_overlap(job->options.iou)};
    Status status = find_and_report(&objects);
    LIST_FREE(&objects.candidates);
    LIST_FREE(&objects.rivals);
    mask_maker_free(&objects.masks);
    return status;
}
