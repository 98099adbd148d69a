#include "tools/run/result_formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/path.h"
#include "base/text.h"
#include "media/draw/draw.h"
#include "media/draw/outline.h"
#include "tools/run/result_json.h"

enum {
    COCO_CLASSES = 80,
    LONGEST_NUMERIC_ID = 15 /* digits that any JSON reader keeps exact */
};

/* ---- YOLO ---- */

static void put_point(FILE *stream, const FramePredictions *findings, Point point) {
    fprintf(stream, " %.6g %.6g", (double)point.x / findings->width, (double)point.y / findings->height);
}

static Status put_outline(FILE *stream, const FramePredictions *findings, const ingot_prediction *found) {
    Polygon polygon = {0};
    Status status = mask_outline(found->mask, &polygon);
    if (polygon.count) fprintf(stream, "%d", found->class_id);
    for (size_t i = 0; i < polygon.count; i++)
        put_point(stream, findings, polygon.items[i]);
    if (polygon.count) fputc('\n', stream);
    LIST_FREE(&polygon);
    return status;
}

static void put_object(FILE *stream, const FramePredictions *findings, const ingot_prediction *found) {
    const float *box = found->box;
    fprintf(stream, "%d", found->class_id);
    if (findings->decoder->task == INGOT_TASK_OBB) {
        for (int i = 0; i < 4; i++)
            put_point(stream, findings, box_corner(found, i));
    } else {
        put_point(stream, findings, (Point){(box[0] + box[2]) / 2, (box[1] + box[3]) / 2});
        put_point(stream, findings, (Point){box[2] - box[0], box[3] - box[1]});
    }
    for (size_t i = 0; i < found->keypoint_count; i++) {
        put_point(stream, findings, (Point){found->keypoints[i].x, found->keypoints[i].y});
        if (findings->decoder->keypoint_size == 3) fprintf(stream, " %.6g", found->keypoints[i].score);
    }
    fputc('\n', stream);
}

/* A name comes from the model, and must not start a line of its own. */
static void put_class(FILE *stream, const ingot_prediction *found) {
    fprintf(stream, "%.6g ", found->score);
    for (const char *at = found->label; *at; at++)
        fputc((uint8_t)*at < ' ' ? ' ' : *at, stream);
    fputc('\n', stream);
}

static Status put_labels(FILE *stream, void *context) {
    const FramePredictions *findings = context;
    for (size_t i = 0; i < ingot_result_prediction_count(findings->result); i++) {
        const ingot_prediction *found = ingot_result_prediction(findings->result, i);
        if (findings->decoder->task == INGOT_TASK_CLASSIFY)
            put_class(stream, found);
        else if (found->mask)
            TRY(put_outline(stream, findings, found));
        else
            put_object(stream, findings, found);
    }
    return INGOT_OK;
}

Status write_yolo_labels(const char *path, const FramePredictions *findings) {
    return file_write(path, put_labels, (void *)findings);
}

/* ---- COCO ---- */

/* Models number COCO's classes from 0 without gaps. The data set starts at 1, and leaves ten ids unused. */
static int category_id(const Decoder *decoder, int class_id) {
    static const int unused[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    bool is_person = decoder->name_count >= 1 && !strcmp(decoder->names[0], "person");
    bool is_coco = decoder->name_count == COCO_CLASSES
                       ? !strcmp(decoder->names[COCO_CLASSES - 1], "toothbrush")
                       : decoder->name_count == 1 && decoder->task == INGOT_TASK_POSE;
    if (!is_person || !is_coco || class_id >= COCO_CLASSES) return class_id;
    int id = class_id + 1;
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        id += id >= unused[i];
    return id;
}

/* COCO names its images by their ids. */
static json_t *image_id(const char *source, int64_t frame) {
    if (frame >= 0) return json_integer(frame);
    char stem[NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%.*s", path_stem_length(source), path_name(source));
    size_t digits = strspn(stem, "0123456789");
    bool is_number = digits && !stem[digits] && digits <= LONGEST_NUMERIC_ID;
    return is_number ? json_integer(strtoll(stem, NULL, 10)) : text_to_json(stem);
}

/* The upright box around the object, as x, y, width and height. */
static json_t *coco_box(const ingot_prediction *found, ingot_task task) {
    if (task == INGOT_TASK_SEMANTIC)
        return json_pack("[iiii]", found->mask->left, found->mask->top, found->mask->width,
                         found->mask->height);
    Point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (int i = 0; i < 4; i++) {
        Point corner = box_corner(found, i);
        low = (Point){fminf(low.x, corner.x), fminf(low.y, corner.y)};
        high = (Point){fmaxf(high.x, corner.x), fmaxf(high.y, corner.y)};
    }
    return json_pack("[oooo]", json_pixels(low.x), json_pixels(low.y), json_pixels(high.x - low.x),
                     json_pixels(high.y - low.y));
}

static json_t *coco_corners(const ingot_prediction *found) {
    json_t *numbers = json_array();
    for (int i = 0; i < 4; i++) {
        Point corner = box_corner(found, i);
        numbers = json_appended(json_appended(numbers, json_pixels(corner.x)), json_pixels(corner.y));
    }
    return json_appended(json_array(), numbers);
}

static json_t *coco_keypoints(const ingot_prediction *found) {
    json_t *numbers = json_array();
    for (size_t i = 0; i < found->keypoint_count; i++) {
        numbers = json_appended(numbers, json_pixels(found->keypoints[i].x));
        numbers = json_appended(numbers, json_pixels(found->keypoints[i].y));
        numbers = json_appended(numbers, json_rounded(found->keypoints[i].score));
    }
    return numbers;
}

Status write_coco_results(FILE *stream, const FramePredictions *findings, const char *source, int64_t frame,
                          size_t *count) {
    ingot_task task = findings->decoder->task;
    for (size_t i = 0; i < ingot_result_prediction_count(findings->result); i++) {
        const ingot_prediction *found = ingot_result_prediction(findings->result, i);
        json_t *item =
            json_pack("{so so si so so}", "image_id", image_id(source, frame), "file_name",
                      text_to_json(source), "category_id", category_id(findings->decoder, found->class_id),
                      "bbox", coco_box(found, task), "score", json_rounded(found->score));
        if (found->mask)
            item = json_with(item, "segmentation", json_mask(found->mask, findings->height, findings->width));
        if (task == INGOT_TASK_OBB) item = json_with(item, "segmentation", coco_corners(found));
        if (found->keypoints) item = json_with(item, "keypoints", coco_keypoints(found));
        char *text = item ? json_dumps(item, JSON_REAL_PRECISION(15)) : NULL;
        json_decref(item);
        if (!text) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
        fprintf(stream, "%s\n%s", (*count)++ ? "," : "", text);
        free(text);
    }
    return INGOT_OK;
}
