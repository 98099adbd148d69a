/* Visits an index space in runs of at most CHUNK_LENGTH, keeping track of where each run lies in several
 * tensors. This is broadcasting, and with an output among the broadcast tensors it is reduction.
 *
 *     for (TensorIterator walk = walk_broadcast(&shape, tensors, 2); walk_next(&walk);)
 *         walk_load(&walk, 0, domain, &chunk);
 */
#pragma once

#include "ops/wide.h"

enum {
    WALK_MAX_AXES = 2 * MAX_RANK,
    WALK_MAX_TENSORS = 8
};

typedef struct TensorIterator {
    /* The present run. */
    int64_t count, offsets[WALK_MAX_TENSORS], steps[WALK_MAX_TENSORS];

    const Tensor *tensors[WALK_MAX_TENSORS];
    int tensor_count, axis_count;
    struct WalkAxis {
        int64_t size, index, strides[WALK_MAX_TENSORS];
    } axes[WALK_MAX_AXES];
} TensorIterator;

/* Over `shape`, to which each of the tensors can be broadcast. */
TensorIterator walk_broadcast(const Shape *shape, const Tensor *const *tensors, int tensor_count);

/* Over any space: start, then add its axes from the outermost inwards, with one stride for each tensor. */
TensorIterator walk_start(const Tensor *const *tensors, int tensor_count);
void walk_add_axis(TensorIterator *walk, int64_t size, const int64_t *strides);

/* Moves to the first run, then to each next one; false after the last. */
bool walk_next(TensorIterator *walk);

static inline void walk_load(const TensorIterator *walk, int tensor, Domain domain, Chunk *chunk) {
    load_wide(walk->tensors[tensor], walk->offsets[tensor], walk->steps[tensor], walk->count, domain, chunk);
}

static inline void walk_store(const TensorIterator *walk, int tensor, Domain domain, const Chunk *chunk) {
    store_wide(walk->tensors[tensor], walk->offsets[tensor], walk->steps[tensor], walk->count, domain, chunk);
}
