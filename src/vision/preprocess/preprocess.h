/* Applies a recipe to a frame in one pass. Each row of the input is made from the few rows of the frame that
 * it needs, which are converted and resized while they are in the cache. */
#pragma once

#include "base/os/machine.h"
#include "base/os/pool.h"
#include "vision/placement.h"

typedef struct Preprocess {
    const Recipe *recipe;
    ingot_frame frame; /* from frame_resolve */
    Placement placement;
    Type type; /* of the input, which has passed recipe_check_input */
    Isa isa;
} Preprocess;

/* SIZE_MAX if it is beyond counting. */
size_t preprocess_scratch_bytes(const Preprocess *job, int threads);

/* The bits of the elements that stand for the 256 levels of one of the input's channels, and for padding. */
void preprocess_levels(const Preprocess *job, int channel, uint32_t *levels, uint32_t *padding);

/* Writes one image of the placement's input size to `out`. `scratch` is aligned to MEMORY_ALIGNMENT and has
 * room for the pool's threads. Nothing is allocated, and the result does not depend on the threads. */
void preprocess_run(const Preprocess *job, Pool *pool, void *scratch, void *out);
