/* Reading the anchors of an object head, in the input's pixels. */
#pragma once

#include "vision/decode/overlap.h"
#include "vision/decode/tasks.h"

typedef LIST(Candidate) Candidates;

/* Appends the anchors and classes that pass the job's options. */
Status gather_candidates(const DecodeJob *job, const ObjectHead *head, Candidates *candidates);

/* False if a value is NaN or absurdly large. */
bool anchor_box(const ObjectHead *head, const Candidate *candidate, bool rotated, Box *box);

/* `size` is 2 or 3. */
ingot_keypoint anchor_keypoint(const ObjectHead *head, const Candidate *candidate, int index, int size);
