/* Reading the small operands and attributes that steer an operator. `what` names one in messages. */
#pragma once

#include "ops/op.h"

/* Enough for two numbers per axis. */
typedef struct IntegerList {
    int count;
    int64_t items[2 * MAX_RANK];
} IntegerList;

typedef struct AxisList {
    int count;
    int items[MAX_RANK];
} AxisList;

/* An int32 or int64 vector; a scalar counts as a list of one, and NULL as an empty list. */
Status read_integers(const Tensor *tensor, const char *what, IntegerList *list);

/* The same, as the dimensions of a shape. They may be negative. */
Status read_dimensions(const Tensor *tensor, const char *what, Shape *shape);

/* Distinct axes in [0, rank), from ones that may count from the end. */
Status axes_from_integers(const int64_t *integers, size_t count, int rank, AxisList *axes);
Status read_axes(const Tensor *tensor, int rank, AxisList *axes);

/* The attribute `axis`, as an axis of the first input. */
static inline Status read_axis(const OpCall *call, int64_t fallback, int *axis) {
    return op_axis(attribute_int(call->node, "axis", fallback), call->inputs[0].shape.rank, axis);
}

/* 0 to count - 1. */
AxisList leading_axes(int count);

/* Which of the NULL-terminated `choices` a string attribute is; the first if it is absent. */
Status read_choice(const Node *node, const char *name, const char *const *choices, int *choice);

/* Element `i` of an int32 or int64 tensor. */
static inline int64_t index_at(const Tensor *indices, int64_t i) {
    return indices->type == INGOT_INT64 ? ((const int64_t *)indices->data)[i]
                                        : ((const int32_t *)indices->data)[i];
}
