/* Thresholds the scores of an object head's anchors, and decodes their boxes and keypoints into the input's
 * pixels. */
#pragma once

#include "vision/decode/iou.h"
#include "vision/decode/tasks.h"

typedef LIST(Proposal) Proposals;

/* Appends the anchors and classes that pass the job's options. Fails at a score that is NaN, and at a class
 * that the decoder does not have. */
Status gather_proposals(const DecodeJob *job, const ObjectHead *head, Proposals *proposals);

Status anchor_box(const ObjectHead *head, const Proposal *proposal, bool rotated, Box *box);

/* `size` is 2 or 3. */
Status anchor_keypoint(const ObjectHead *head, const Proposal *proposal, int index, int size,
                       ingot_keypoint *keypoint);
