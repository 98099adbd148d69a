/* Strided copies: moving elements without looking at them, so that only their size matters. */
#pragma once

#include <string.h>

#include "graph/tensor.h"

enum {
    MAX_COPY_RANK = 2 * MAX_RANK /* Tile splits every axis in two */
};

/* Where the elements of a box lie: the first one, and the distance in elements between neighbours along each
 * axis, which may be zero or negative. NULL strides stand for a dense box. */
typedef struct Strided {
    void *data;
    const int64_t *strides;
} Strided;

/* Copies a box of dims[0] x ... x dims[rank - 1] elements, in runs as long as both sides allow. */
void strided_copy(Type type, int rank, const int64_t *dims, Strided to, Strided from);

/* Fills a dense tensor from the box of the same shape at `from`. */
void tensor_copy_from(const Tensor *tensor, Strided from);

/* Sets every element to the one at `element`, or to zero if that is NULL. */
void tensor_fill(const Tensor *tensor, void *element);

static inline void *tensor_element(const Tensor *tensor, int64_t i) {
    return (char *)tensor->data + i * (int64_t)ingot_type_size(tensor->type);
}

/* memcpy, without a call for the sizes of single elements. */
static inline void copy_bytes(void *to, const void *from, int64_t size) {
    switch (size) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    default: memcpy(to, from, (size_t)size);
    }
}
