/* What one call returned, as JSON. */
#pragma once

#include "tools/tool.h"

/* Adds the classes or detections that were found in a frame of this size to `object`, as json_with does. */
json_t *with_predictions(json_t *object, ingot_task task, const ingot_result *result, int32_t height,
                         int32_t width);

/* Adds each output's name, type, shape and range of values. */
json_t *with_outputs(json_t *object, const Engine *engine, const ingot_result *result);

json_t *json_pixels(float coordinate); /* to a hundredth */

/* COCO's uncompressed run lengths, over a frame of this size. */
json_t *json_mask(const ingot_mask *mask, int32_t height, int32_t width);
