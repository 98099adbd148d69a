#include "tools/run/result_json.h"

#include <math.h>

#include "base/text.h"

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

json_t *json_mask(const ingot_mask *mask, int32_t height, int32_t width) {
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

json_t *json_pixels(float coordinate) {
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

json_t *with_predictions(json_t *object, ingot_task task, const ingot_result *result, int32_t height,
                         int32_t width) {
    bool has_boxes = task != INGOT_TASK_CLASSIFY;
    json_t *list = json_array();
    for (size_t i = 0; i < ingot_result_prediction_count(result); i++) {
        const ingot_prediction *found = ingot_result_prediction(result, i);
        json_t *item = json_pack("{si so so}", "class", found->class_id, "label", text_to_json(found->label),
                                 "score", json_rounded(found->score));
        if (has_boxes)
            item = json_with(item, "box",
                             json_pack("[oooo]", json_pixels(found->box[0]), json_pixels(found->box[1]),
                                       json_pixels(found->box[2]), json_pixels(found->box[3])));
        if (task == INGOT_TASK_OBB) item = json_with(item, "angle", json_rounded(found->angle));
        if (found->keypoints) item = json_with(item, "keypoints", describe_keypoints(found));
        if (found->mask) item = json_with(item, "mask", json_mask(found->mask, height, width));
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
    return json_pack("{so ss so so so so}", "name", text_to_json(name), "type", ingot_type_name(tensor->type),
                     "shape", json_shape(&tensor->shape), "min", json_rounded(min), "mean",
                     json_rounded(count ? sum / (double)count : NAN), "max", json_rounded(max));
}

json_t *with_outputs(json_t *object, const Engine *engine, const ingot_result *result) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < ingot_result_output_count(result); i++)
        outputs = json_appended(
            outputs, describe_output(ingot_engine_output(engine, i)->name, ingot_result_output(result, i)));
    return json_with(object, "outputs", outputs);
}
