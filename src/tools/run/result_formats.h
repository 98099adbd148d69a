/* What one call returned: as Ingot's JSON, and in the formats of other tools. */
#pragma once

#include "tools/tool.h"

typedef struct FramePredictions {
    const Decoder *decoder;
    const ingot_prediction *items;
    size_t count;
    int32_t height, width; /* of the frame */
} FramePredictions;

/* Both add keys, as json_with does: the classes or detections; or each output's name, type, shape and range.
 */
json_t *with_predictions(json_t *object, const FramePredictions *predictions);
json_t *with_outputs(json_t *object, const Engine *engine, const ingot_result *result);

/* Appends items of a COCO results list, counting them in `*count`. */
Status write_coco_results(FILE *stream, const FramePredictions *predictions, const char *source,
                          json_t *image_id, size_t *count);

/* Whether a file starts as such a list of Ingot's does. */
bool starts_as_coco_results(const char *path);

/* yolo_labels.c: a text file with a line for each prediction, as Ultralytics writes it. */
Status write_yolo_labels(const char *path, const FramePredictions *predictions);
