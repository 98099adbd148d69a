#include "ops/iterator.h"

#include "base/arith.h"
#include "base/cancel.h"

TensorIterator iterator_start(const Tensor *const *tensors, int tensor_count) {
    TensorIterator it = {.tensor_count = tensor_count, .axis_count = 1, .axes = {{.size = 1}}};
    for (int t = 0; t < tensor_count; t++)
        it.tensors[t] = tensors[t];
    return it;
}

/* Whether stepping off the end of a new axis is, in every tensor, one step along the axis outside it. */
static bool continues(const TensorIterator *it, const struct IteratorAxis *outer, int64_t size,
                      const int64_t *strides) {
    for (int t = 0; t < it->tensor_count; t++)
        if (outer->strides[t] != size * strides[t]) return false;
    return true;
}

/* Axes are merged where they can be, which makes runs long. An empty space becomes one empty axis. */
void iterator_add_axis(TensorIterator *it, int64_t size, const int64_t *strides) {
    if (size == 0) it->axis_count = 1, it->axes[0].size = 0;
    struct IteratorAxis *last = &it->axes[it->axis_count - 1];
    if (size == 1 || last->size == 0) return;
    if (last->size == 1 || continues(it, last, size, strides))
        size *= last->size;
    else
        last = &it->axes[it->axis_count++];
    last->size = size;
    for (int t = 0; t < it->tensor_count; t++)
        it->steps[t] = last->strides[t] = strides[t];
}

TensorIterator iterator_broadcast(const Shape *shape, const Tensor *const *tensors, int tensor_count) {
    TensorIterator it = iterator_start(tensors, tensor_count);
    int64_t by_tensor[ITERATOR_MAX_TENSORS][MAX_RANK], strides[ITERATOR_MAX_TENSORS] = {0};
    for (int t = 0; t < tensor_count; t++)
        shape_broadcast_strides(&tensors[t]->shape, shape->rank, by_tensor[t]);
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int t = 0; t < tensor_count; t++)
            strides[t] = by_tensor[t][axis];
        iterator_add_axis(&it, shape->dims[axis], strides);
    }
    return it;
}

static void advance(TensorIterator *it, struct IteratorAxis *axis, int64_t distance) {
    axis->index += distance;
    for (int t = 0; t < it->tensor_count; t++)
        it->offsets[t] += distance * axis->strides[t];
}

bool iterator_next(TensorIterator *it) {
    struct IteratorAxis *inner = &it->axes[it->axis_count - 1];
    advance(it, inner, it->count);
    for (struct IteratorAxis *axis = inner; axis->index == axis->size; axis--) {
        if (axis == it->axes) return false;
        advance(it, axis, -axis->size);
        advance(it, axis - 1, 1);
    }
    it->count = min64(inner->size - inner->index, CHUNK_LENGTH);
    return !cancelled_after(it->count);
}
