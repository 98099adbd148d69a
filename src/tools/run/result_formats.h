/* One frame's predictions in the formats of other tools. */
#pragma once

#include "tools/tool.h"

typedef struct FramePredictions {
    const Decoder *decoder;
    const ingot_result *result;
    int32_t height, width; /* of the frame */
} FramePredictions;

/* A text file with a line for each prediction, as Ultralytics writes it. */
Status write_yolo_labels(const char *path, const FramePredictions *findings);

/* Appends items of a COCO results list, counting them in `*count`. `frame` is negative for an image. */
Status write_coco_results(FILE *stream, const FramePredictions *findings, const char *source, int64_t frame,
                          size_t *count);
