/* The decoder of each task, and what they share. They leave the labels to decode(). */
#pragma once

#include "vision/decode/outputs.h"

Status decode_classes(const DecodeJob *job, Decoded *decoded);
Status decode_objects(const DecodeJob *job, Decoded *decoded);
Status decode_pixels(const DecodeJob *job, Decoded *decoded);

/* Whether the `classes` option lets a class through. */
bool class_is_wanted(const ingot_predict_options *options, int64_t class_id);

/* A possible prediction. */
typedef struct Proposal {
    float score;
    int32_t class_id;
    int32_t level;
    int64_t anchor;
} Proposal;

/* Best first; equal scores keep the order of the model's outputs. */
void sort_proposals(Proposal *proposals, size_t count);
