/* The keys under which engine files and timing caches store a step's tactic. They are part of file format 1:
 * change a byte, and the tuning in existing files is no longer found. So they share no text with describe.h,
 * however alike the two look.
 *
 *     family     Conv 3x3/2 16>32 silu float32
 *     signature  Conv 3x3/2 16>32 silu float32 ?x16x80x80 to ?x32x40x40
 *
 * A convolution's signature leaves out the batch: its tactics round differently, and a sample must get the
 * same result in any batch. */
#pragma once

#include "backend/backend.h"

/* Sets the step's `family` and `signature`, which live in `region`. */
Status step_set_tuning_keys(Region *region, Step *step);
