/* Whether two sets of outputs decode to the same answers. */
#pragma once

#include "vision/decode/decode.h"

/* What is counted depends on the task: best classes, pixels, or boxes. A zeroed Agreement is empty. */
typedef struct Agreement {
    size_t actual_count, expected_count, shared_count;
} Agreement;

/* `job` has the actual outputs, and `expected` the same shapes. Two boxes are the same if they have one class
 * and overlap by half. */
Status agreement_add(Agreement *agreement, const DecodeJob *job, const Tensor *expected);

/* The answers that both give, among those of the side that gives more. NaN if there are none. */
double agreement_percent(const Agreement *agreement);
