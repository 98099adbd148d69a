#include "ops/iterator.h"

#include "base/arith.h"

TensorIterator walk_start(const Tensor *const *tensors, int tensor_count) {
    TensorIterator walk = {.tensor_count = tensor_count, .axis_count = 1, .axes = {{.size = 1}}};
    for (int t = 0; t < tensor_count; t++)
        walk.tensors[t] = tensors[t];
    return walk;
}

/* Whether stepping off the end of a new axis is, in every tensor, one step along the axis outside it. */
static bool continues(const TensorIterator *walk, const struct WalkAxis *outer, int64_t size,
                      const int64_t *strides) {
    for (int t = 0; t < walk->tensor_count; t++)
        if (outer->strides[t] != size * strides[t]) return false;
    return true;
}

/* Axes are merged where they can be, which makes runs long. An empty space becomes one empty axis. */
void walk_add_axis(TensorIterator *walk, int64_t size, const int64_t *strides) {
    if (size == 0) walk->axis_count = 1, walk->axes[0].size = 0;
    struct WalkAxis *last = &walk->axes[walk->axis_count - 1];
    if (size == 1 || last->size == 0) return;
    if (last->size == 1 || continues(walk, last, size, strides))
        size *= last->size;
    else
        last = &walk->axes[walk->axis_count++];
    last->size = size;
    for (int t = 0; t < walk->tensor_count; t++)
        walk->steps[t] = last->strides[t] = strides[t];
}

TensorIterator walk_broadcast(const Shape *shape, const Tensor *const *tensors, int tensor_count) {
    TensorIterator walk = walk_start(tensors, tensor_count);
    int64_t by_tensor[WALK_MAX_TENSORS][MAX_RANK], strides[WALK_MAX_TENSORS] = {0};
    for (int t = 0; t < tensor_count; t++)
        shape_broadcast_strides(&tensors[t]->shape, shape->rank, by_tensor[t]);
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int t = 0; t < tensor_count; t++)
            strides[t] = by_tensor[t][axis];
        walk_add_axis(&walk, shape->dims[axis], strides);
    }
    return walk;
}

static void advance(TensorIterator *walk, struct WalkAxis *axis, int64_t distance) {
    axis->index += distance;
    for (int t = 0; t < walk->tensor_count; t++)
        walk->offsets[t] += distance * axis->strides[t];
}

bool walk_next(TensorIterator *walk) {
    struct WalkAxis *inner = &walk->axes[walk->axis_count - 1];
    advance(walk, inner, walk->count);
    for (struct WalkAxis *axis = inner; axis->index == axis->size; axis--) {
        if (axis == walk->axes) return false;
        advance(walk, axis, -axis->size);
        advance(walk, axis - 1, 1);
    }
    walk->count = min64(inner->size - inner->index, CHUNK_LENGTH);
    return true;
}
