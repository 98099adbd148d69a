#include "backend/view.h"

#include <stdlib.h>

#include "base/arith.h"
#include "ops/strided.h"

AxisOrder order_row_major(void) {
    AxisOrder order;
    for (int i = 0; i < MAX_RANK; i++)
        order.axes[i] = i;
    return order;
}

/* Sorts the axes by falling key, stably. Those whose key is 0 stay where they are. */
static AxisOrder order_by(const int64_t keys[MAX_RANK], int rank) {
    AxisOrder order = order_row_major();
    for (int i = 1; i < rank; i++) {
        for (int here = i, before = i - 1; keys[i] && before >= 0; before--) {
            if (!keys[before]) continue;
            if (keys[order.axes[before]] >= keys[i]) break;
            order.axes[here] = order.axes[before];
            order.axes[before] = i;
            here = before;
        }
    }
    return order;
}

static int64_t stride_size(const View *view, int axis) {
    return view->shape.dims[axis] > 1 ? llabs(view->strides[axis]) : 0;
}

AxisOrder order_of_view(const View *view) {
    int64_t keys[MAX_RANK] = {0};
    for (int i = 0; i < view->shape.rank; i++)
        keys[i] = stride_size(view, i);
    return order_by(keys, view->shape.rank);
}

AxisOrder order_for_access(Access access, int rank, AxisOrder preferred) {
    if (access.kind == ACCESS_DENSE) return order_row_major();
    if (access.kind == ACCESS_PIXELS) return (AxisOrder){{0, 2, 3, 1}};
    for (int i = 0; access.kind == ACCESS_ALONG && i < rank - 1; i++) {
        if (preferred.axes[i] != access.axis) continue;
        preferred.axes[i] = preferred.axes[i + 1];
        preferred.axes[i + 1] = access.axis;
    }
    return preferred;
}

/* A reshape treats runs of axes independently: each is the shortest with equal products in both shapes. */
typedef struct AxisRun {
    int from_begin, from_end, to_begin, to_end;
} AxisRun;

/* Start from a zeroed run. The shapes have the same, non-zero, count.
 * Trailing axes of size 1 are in no run. */
static bool next_run(const Shape *from, const Shape *to, AxisRun *run) {
    *run = (AxisRun){run->from_end, run->from_end, run->to_end, run->to_end};
    int64_t from_count = 1, to_count = 1;
    while (from_count != to_count || from_count == 1) {
        if (from_count > to_count)
            to_count *= to->dims[run->to_end++];
        else if (run->from_end < from->rank)
            from_count *= from->dims[run->from_end++];
        else
            return false;
    }
    return true;
}

AxisOrder order_for_reshape(const View *view, const Shape *shape) {
    int64_t keys[MAX_RANK] = {0};
    for (AxisRun run = {0}; next_run(&view->shape, shape, &run);) {
        int64_t smallest = INT64_MAX;
        for (int i = run.from_begin; i < run.from_end; i++)
            if (stride_size(view, i)) smallest = min64(smallest, stride_size(view, i));
        for (int i = run.from_begin; i < run.from_end; i++)
            keys[i] = smallest;
    }
    /* Runs with equal keys stay in row-major order, so no run is torn apart. */
    return order_by(keys, view->shape.rank);
}

View view_packed(Type type, const Shape *shape, AxisOrder order, uint32_t buffer) {
    View view = {.type = type, .shape = *shape, .buffer = buffer};
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        view.strides[order.axes[i]] = stride;
        stride *= shape->dims[order.axes[i]];
    }
    return view;
}

static bool has_stride(const View *view, int axis, int64_t stride) {
    return view->shape.dims[axis] == 1 || view->strides[axis] == stride;
}

static bool has_strides(const View *view, const int64_t strides[MAX_RANK]) {
    for (int i = 0; i < view->shape.rank; i++)
        if (!has_stride(view, i, strides[i])) return false;
    return true;
}

int64_t view_pixel_stride(const View *view) {
    return view->strides[view->shape.dims[3] > 1 ? 3 : 2];
}

bool view_allows(const View *view, Access access) {
    int64_t dense[MAX_RANK];
    if (shape_count(&view->shape) == 0) return true;
    switch (access.kind) {
    case ACCESS_DENSE: shape_strides(&view->shape, dense); return has_strides(view, dense);
    case ACCESS_ALONG: return has_stride(view, access.axis, 1);
    case ACCESS_PIXELS:
        return has_stride(view, 1, 1) && has_stride(view, 2, view->shape.dims[3] * view_pixel_stride(view));
    default: return true;
    }
}

bool view_equal(const View *a, const View *b) {
    return a->buffer == b->buffer && a->offset == b->offset && shape_equal(&a->shape, &b->shape) &&
           has_strides(a, b->strides);
}

int view_inner_axis(const View *view) {
    int inner = -1;
    for (int i = 0; i < view->shape.rank; i++)
        if (stride_size(view, i) && (inner < 0 || stride_size(view, i) <= stride_size(view, inner)))
            inner = i;
    return inner;
}

bool view_reshape(const View *view, const Shape *shape, View *result) {
    View reshaped = {.type = view->type, .shape = *shape, .offset = view->offset, .buffer = view->buffer};
    for (AxisRun run = {0}; shape_count(shape) > 0 && next_run(&view->shape, shape, &run);) {
        int64_t unit = view->strides[run.from_end - 1], stride = unit;
        for (int i = run.from_end - 1; i >= run.from_begin; stride *= view->shape.dims[i--])
            if (!has_stride(view, i, stride)) return false;
        stride = unit;
        for (int i = run.to_end - 1; i >= run.to_begin; stride *= shape->dims[i--])
            reshaped.strides[i] = stride;
    }
    *result = reshaped;
    return true;
}

View view_transpose(const View *view, const int permutation[MAX_RANK]) {
    View result = *view;
    for (int i = 0; i < view->shape.rank; i++) {
        result.shape.dims[i] = view->shape.dims[permutation[i]];
        result.strides[i] = view->strides[permutation[i]];
    }
    return result;
}

View view_broadcast(const View *view, const Shape *shape) {
    View result = *view;
    result.shape = *shape;
    for (int i = 0; i < shape->rank; i++) {
        int axis = i - (shape->rank - view->shape.rank);
        result.strides[i] = axis >= 0 && view->shape.dims[axis] > 1 ? view->strides[axis] : 0;
    }
    return result;
}

void view_extent(const View *view, int64_t *lowest, int64_t *highest) {
    *lowest = *highest = view->offset;
    for (int i = 0; i < view->shape.rank; i++)
        *(view->strides[i] < 0 ? lowest : highest) += (view->shape.dims[i] - 1) * view->strides[i];
}

void view_transfer(const View *view, void *data, void *dense, bool to_dense) {
    if (view->type == INGOT_NO_TYPE || shape_count(&view->shape) == 0) return;
    Strided strided = {data, view->strides}, packed = {dense};
    strided_copy(view->type, view->shape.rank, view->shape.dims, to_dense ? packed : strided,
                 to_dense ? strided : packed);
}
