/* Mean average precision of boxes, as COCO defines it: over classes, ten overlaps from 0.5 to 0.95 and 101
 * recalls, with the best 100 detections of each class in an image, and objects of every size. */
#pragma once

#include "data/labels/labels.h"

/* Overlap as intersection over union or, with a crowd, as the share of `found` that lies in it. */
double box_overlap(const float found[4], const LabelledBox *truth);

/* What became of one detection or labelled object. */
typedef struct MatchRecord {
    int32_t class_id;
    float score;
    bool is_truth;
    uint16_t right, ignored; /* a bit for each overlap */
    size_t order;            /* breaks ties */
} MatchRecord;

typedef LIST(MatchRecord) MatchRecords;

/* Matches one image's detections, best first, with its objects, in pixels. */
Status coco_map_add_image(MatchRecords *records, const ingot_prediction *found, size_t found_count,
                          const LabelledBox *truths, size_t truth_count);

typedef struct MeanPrecision {
    double map50_95, map50; /* from 0 to 1; NaN if nothing is labelled */
} MeanPrecision;

/* Sorts the records. */
MeanPrecision coco_map_of(MatchRecords *records);
