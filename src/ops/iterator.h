/* An N-dimensional iterator. It visits an index space in runs of at most CHUNK_LENGTH, keeping track of where
 * each run lies in several tensors. This is broadcasting, and with an output among the broadcast tensors it
 * is reduction.
 *
 *     for (TensorIterator it = iterator_broadcast(&shape, tensors, 2); iterator_next(&it);)
 *         iterator_load(&it, 0, domain, &chunk);
 */
#pragma once

#include "ops/wide.h"

enum {
    ITERATOR_MAX_AXES = 2 * MAX_RANK,
    ITERATOR_MAX_TENSORS = 8
};

typedef struct TensorIterator {
    /* The present run. */
    int64_t count, offsets[ITERATOR_MAX_TENSORS], steps[ITERATOR_MAX_TENSORS];

    const Tensor *tensors[ITERATOR_MAX_TENSORS];
    int tensor_count, axis_count;
    struct IteratorAxis {
        int64_t size, index, strides[ITERATOR_MAX_TENSORS];
    } axes[ITERATOR_MAX_AXES];
} TensorIterator;

/* Over `shape`, to which each of the tensors can be broadcast. */
TensorIterator iterator_broadcast(const Shape *shape, const Tensor *const *tensors, int tensor_count);

/* Over any space: start, then add its axes from the outermost inwards, with one stride for each tensor. */
TensorIterator iterator_start(const Tensor *const *tensors, int tensor_count);
void iterator_add_axis(TensorIterator *it, int64_t size, const int64_t *strides);

/* Moves to the first run, then to each next one; false after the last, or once the work is cancelled. */
bool iterator_next(TensorIterator *it);

static inline void iterator_load(const TensorIterator *it, int tensor, Domain domain, Chunk *chunk) {
    load_wide(it->tensors[tensor], it->offsets[tensor], it->steps[tensor], it->count, domain, chunk);
}

static inline void iterator_store(const TensorIterator *it, int tensor, Domain domain, const Chunk *chunk) {
    store_wide(it->tensors[tensor], it->offsets[tensor], it->steps[tensor], it->count, domain, chunk);
}
