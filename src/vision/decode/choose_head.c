/* Which head a model has: the list of object heads, the guesses, and the message when nothing fits. */
#include "vision/decode/heads.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"

/* In the order in which they are tried. */
static const struct {
    HeadKind kind;
    bool (*find)(const DecodeJob *job, ObjectHead *head);
} object_heads[] = {{HEAD_END_TO_END, find_end_to_end_head},
                    {HEAD_YOLOX, find_yolox_head},
                    {HEAD_YOLOV5, find_yolov5_head},
                    {HEAD_YOLOV8, find_yolov8_head},
                    {HEAD_YOLOV8_RAW, find_yolov8_raw_head}};

bool find_object_head(const DecodeJob *job, ObjectHead *head) {
    const Decoder *decoder = job->decoder;
    *head = (ObjectHead){.encoding = BOX_CENTRE};
    bool keypoints_suit =
        decoder->keypoint_count > 0 && (decoder->keypoint_size == 2 || decoder->keypoint_size == 3);
    if (decoder->task == INGOT_TASK_POSE && !keypoints_suit) return false;
    for (size_t i = 0; i < COUNT_OF(object_heads); i++)
        if (object_heads[i].kind == decoder->head) return object_heads[i].find(job, head);
    return false;
}

static const char *needs_of(ingot_task task) {
    switch (task) {
    case INGOT_TASK_CLASSIFY: return "float scores of shape 1xC";
    case INGOT_TASK_DETECT:
        return "1x(4+C)xN (YOLOv8, YOLO11), 1xNx(5+C) (YOLOv5, YOLOX) or 1xNx6 (end to end)";
    case INGOT_TASK_SEGMENT: return "1x(4+C+M)xN, 1xNx(5+C+M) or 1xNx(6+M), and 1xMxHxW mask prototypes";
    case INGOT_TASK_POSE: return "1x(4+C+K)xN or 1xNx(6+K), with K keypoint values";
    case INGOT_TASK_OBB: return "1x(4+C+1)xN or 1xNx7";
    default: return "1xCxHxW or 1xHxWxC scores, or 1xHxW classes, in the input's proportions";
    }
}

Status fail_to_fit(const DecodeJob *job, Status status) {
    char outputs[1024] = "", classes[80] = "";
    for (size_t i = 0, length = 0; i < job->output_count; i++, length = strlen(outputs))
        snprintf(outputs + length, sizeof outputs - length, "%s%s %s", i ? ", " : "",
                 ingot_type_name(job->outputs[i].type), SHAPE_TEXT(&job->outputs[i].shape));
    if (expected_classes(job->decoder))
        snprintf(classes, sizeof classes, ", where C is %lld, the number of class names",
                 (long long)expected_classes(job->decoder));
    return FAIL(
        status,
        "the outputs (%s) do not fit the task '%s', which needs %s%s; check --task and --names, or use "
        "--task none for the raw outputs",
        outputs, name_of(&task_names, job->decoder->task), needs_of(job->decoder->task), classes);
}

/* Without metadata: a pose model with one class unless it has names, and scored keypoints if the count
 * allows. Values that make no whole keypoints leave none, so that the outputs do not fit. */
static void guess_keypoints(Decoder *decoder, const DecodeJob *job) {
    int64_t index = only_output(job, 3);
    if (decoder->task != INGOT_TASK_POSE || decoder->keypoint_count > 0 || index < 0) return;
    const Shape *shape = &job->outputs[index].shape;
    const int64_t *table = shape->dims + shape->rank - 2;
    int64_t before = decoder->head == HEAD_END_TO_END ? 6 : 4 + max64(expected_classes(decoder), 1);
    int64_t values = clamp64(min64(table[0], table[1]) - before, 0, MAX_CLASSES);
    decoder->keypoint_size = values % 3 == 0 ? 3 : 2;
    if (values % decoder->keypoint_size == 0)
        decoder->keypoint_count = (int)(values / decoder->keypoint_size);
}

/* A short table that no grid explains is taken to be the best detections of an end-to-end head. */
static bool looks_end_to_end(const DecodeJob *job, const ObjectHead *head) {
    int64_t anchors = head->levels[0].anchors;
    return !pyramid_start(&job->placement, anchors, 1) && !pyramid_start(&job->placement, anchors, 3);
}

static bool choose_object_head(Decoder *decoder, const DecodeJob *job) {
    HeadKind given = decoder->head;
    guess_keypoints(decoder, job);
    for (size_t i = 0; i < COUNT_OF(object_heads); i++) {
        if (given != HEAD_AUTO && given != object_heads[i].kind) continue;
        decoder->head = object_heads[i].kind;
        ObjectHead head;
        if (!find_object_head(job, &head)) continue;
        if (given == HEAD_AUTO && decoder->head == HEAD_END_TO_END && !looks_end_to_end(job, &head)) continue;
        decoder->class_count = (int)head.class_count;
        return true;
    }
    decoder->head = given;
    return false;
}

static bool choose_head(Decoder *decoder, const DecodeJob *job) {
    if (decoder->task == INGOT_TASK_CLASSIFY) {
        OutputMatrix scores;
        if (!find_scores(job, &scores)) return false;
        decoder->head = HEAD_SCORES;
        decoder->class_count = (int)scores.columns;
        return true;
    }
    if (decoder->task == INGOT_TASK_SEMANTIC) {
        OutputMap scores;
        if (!find_pixel_scores(job, &scores)) return false;
        decoder->head = HEAD_PIXELS;
        if (scores.matrix.columns > 1) decoder->class_count = (int)scores.matrix.columns;
        return true;
    }
    return choose_object_head(decoder, job);
}

Status decoder_fit(Decoder *decoder, const DecodeJob *job) {
    if (decoder->task == INGOT_TASK_NONE || choose_head(decoder, job)) return INGOT_OK;
    return fail_to_fit(job, INGOT_BAD_OPTION);
}

/* An export with suppression inside and free sizes does not declare its table's width. Each run checks it. */
static bool only_a_run_can_tell(const Decoder *decoder, const Tensor *outputs, size_t output_count) {
    return decoder->head == HEAD_END_TO_END && decoder->task != INGOT_TASK_SEMANTIC && output_count > 0 &&
           outputs[0].shape.rank == 3 && outputs[0].shape.dims[2] == UNKNOWN;
}

Status decoder_choose_head(Decoder *decoder, const Tensor *outputs, size_t output_count, int64_t input_height,
                           int64_t input_width) {
    if (only_a_run_can_tell(decoder, outputs, output_count)) {
        decoder->class_count = (int)min64(expected_classes(decoder), MAX_CLASSES);
        return INGOT_OK;
    }
    SCOPED_POINTER(memory_free) Tensor *shapes = memory_alloc(output_count, sizeof(Tensor));
    TRY_ALLOC(shapes);
    for (size_t i = 0; i < output_count; i++) {
        shapes[i] = (Tensor){.type = outputs[i].type, .shape = outputs[i].shape};
        if (shapes[i].shape.rank > 1) shapes[i].shape.dims[0] = 1;
    }
    DecodeJob job = {.decoder = decoder, .outputs = shapes, .output_count = output_count};
    job.placement.y.input = clamp64(input_height, 1, INT32_MAX);
    job.placement.x.input = clamp64(input_width, 1, INT32_MAX);
    return decoder_fit(decoder, &job);
}
