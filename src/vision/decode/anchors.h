/* Thresholds the scores of an object head's anchors, and decodes their boxes and keypoints into the input's
 * pixels. */
#pragma once

#include "vision/decode/iou.h"
#include "vision/decode/tasks.h"

typedef LIST(Proposal) Proposals;

/* Appends the anchors and classes that pass the job's options. */
Status gather_proposals(const DecodeJob *job, const ObjectHead *head, Proposals *proposals);

/* False if a value is NaN or absurdly large. */
bool anchor_box(const ObjectHead *head, const Proposal *proposal, bool rotated, Box *box);

/* `size` is 2 or 3. */
ingot_keypoint anchor_keypoint(const ObjectHead *head, const Proposal *proposal, int index, int size);
