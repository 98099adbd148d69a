/* An engine's accuracy on labelled images. */
#pragma once

#include "data/labels/labels.h"
#include "runtime/engine.h"

/* Percentages. A classifier has the first two, and a model of objects the rest. */
typedef struct Accuracy {
    size_t image_count, skipped_count;
    double top1, top5;
    double map50_95, map50;
    size_t object_count;                 /* labelled ones, crowds apart */
    size_t boxes_over_25, boxes_over_50; /* by score: mAP does not notice if all scores sink */
} Accuracy;

/* Fails unless the engine takes one image and decodes classes or upright boxes. */
Status evaluate_check(const Engine *engine);

/* Confidence 0.001, and several classes for a box. */
ingot_predict_options evaluate_options(void);

/* An image that cannot be used is named in a warning and skipped; it is a failure only if all are. */
Status evaluate(Engine *engine, const Labels *labels, const ingot_predict_options *options,
                Accuracy *accuracy);
