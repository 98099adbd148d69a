/* Results as JSON: Ingot's own, and COCO's. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/text.h"
#include "media/draw/draw.h"
#include "tools/run/result_formats.h"

enum {
    COCO_CLASSES = 80
};

/* COCO's run lengths go down each column of the whole frame in turn, and start with the background. */
typedef struct RunLengths {
    json_t *lengths;
    int64_t start; /* of the present run */
    bool on_object;
} RunLengths;

static void visit(RunLengths *runs, int64_t position, bool on_object) {
    if (on_object == runs->on_object) return;
    *runs =
        (RunLengths){json_appended(runs->lengths, json_integer(position - runs->start)), position, on_object};
}

static json_t *json_mask(const ingot_mask *mask, int32_t height, int32_t width) {
    RunLengths runs = {json_array()};
    int64_t area = (int64_t)height * width;
    for (int32_t x = 0; x < mask->width; x++) {
        int64_t top = (int64_t)(mask->left + x) * height + mask->top;
        for (int32_t y = 0; y < mask->height; y++)
            visit(&runs, top + y, mask->pixels[(int64_t)y * mask->width + x]);
        bool adjoins_next = mask->height == height && x + 1 < mask->width;
        if (!adjoins_next) visit(&runs, top + mask->height, false);
    }
    if (runs.start < area) visit(&runs, area, true);
    return json_pack("{s[ii] so}", "size", height, width, "counts", runs.lengths);
}

/* To a hundredth. */
static json_t *json_pixels(float coordinate) {
    return json_rounded(round((double)coordinate * 100) / 100);
}

static json_t *describe_keypoints(const ingot_prediction *prediction) {
    json_t *keypoints = json_array();
    for (size_t i = 0; i < prediction->keypoint_count; i++) {
        const ingot_keypoint *point = &prediction->keypoints[i];
        keypoints = json_appended(keypoints, json_pack("[ooo]", json_pixels(point->x), json_pixels(point->y),
                                                       json_rounded(point->score)));
    }
    return keypoints;
}

json_t *with_predictions(json_t *object, const FramePredictions *predictions) {
    ingot_task task = predictions->decoder->task;
    bool has_boxes = task != INGOT_TASK_CLASSIFY;
    json_t *list = json_array();
    for (size_t i = 0; i < predictions->count; i++) {
        const ingot_prediction *found = &predictions->items[i];
        json_t *item = json_pack("{si so so}", "class", found->class_id, "label", text_to_json(found->label),
                                 "score", json_rounded(found->score));
        if (has_boxes)
            item = json_with(item, "box",
                             json_pack("[oooo]", json_pixels(found->box[0]), json_pixels(found->box[1]),
                                       json_pixels(found->box[2]), json_pixels(found->box[3])));
        if (task == INGOT_TASK_OBB) item = json_with(item, "angle", json_rounded(found->angle));
        if (found->keypoints) item = json_with(item, "keypoints", describe_keypoints(found));
        if (found->mask)
            item = json_with(item, "mask", json_mask(found->mask, predictions->height, predictions->width));
        list = json_appended(list, item);
    }
    return json_with(object, has_boxes ? "detections" : "classes", list);
}

static json_t *describe_output(const char *name, const Tensor *tensor) {
    double min = NAN, max = NAN, sum = 0;
    int64_t count = shape_count(&tensor->shape);
    for (int64_t i = 0; i < count; i++) {
        double value = tensor_get_real(tensor, i);
        min = fmin(min, value);
        max = fmax(max, value);
        sum += value;
    }
    json_t *output = json_with(json_port(name, tensor->type, &tensor->shape), "min", json_rounded(min));
    output = json_with(output, "mean", json_rounded(count ? sum / (double)count : NAN));
    return json_with(output, "max", json_rounded(max));
}

json_t *with_outputs(json_t *object, const Engine *engine, const ingot_result *result) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < ingot_result_output_count(result); i++)
        outputs = json_appended(
            outputs, describe_output(ingot_engine_output(engine, i)->name, ingot_result_output(result, i)));
    return json_with(object, "outputs", outputs);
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

Status write_coco_results(FILE *stream, const FramePredictions *predictions, const char *source,
                          json_t *image_id, size_t *count) {
    ingot_task task = predictions->decoder->task;
    for (size_t i = 0; i < predictions->count; i++) {
        const ingot_prediction *found = &predictions->items[i];
        json_auto_t *item =
            json_pack("{sO so si so so}", "image_id", image_id, "file_name", text_to_json(source),
                      "category_id", category_id(predictions->decoder, found->class_id), "bbox",
                      coco_box(found, task), "score", json_rounded(found->score));
        if (found->mask)
            item = json_with(item, "segmentation",
                             json_mask(found->mask, predictions->height, predictions->width));
        if (task == INGOT_TASK_OBB) item = json_with(item, "segmentation", coco_corners(found));
        if (found->keypoints) item = json_with(item, "keypoints", coco_keypoints(found));
        TRY_FOREIGN_ALLOC(item);
        fputs((*count)++ ? ",\n" : "\n", stream);
        TRY_FOREIGN_ALLOC(json_dumpf(item, stream, JSON_REAL_PRECISION(15)) == 0 || ferror(stream));
    }
    return INGOT_OK;
}

bool starts_as_coco_results(const char *path) {
    SCOPED_POINTER(fclose) FILE *stream = fopen(path, "rbe");
    char head[sizeof "[\n{\"image_id\": "] = "";
    return stream && fread(head, 1, sizeof head - 1, stream) > 0 &&
           (!strcmp(head, "[\n{\"image_id\": ") || !strcmp(head, "[\n]\n"));
}
