/* Element types, shapes and dense tensors in host memory. */
#pragma once

#include <stdbool.h>

#include "base/region.h"

enum {
    MAX_RANK = INGOT_MAX_RANK,
    UNKNOWN = -1 /* a rank or a dimension that is not known yet */
};

/* Keeps products of sizes, strides and element sizes far from overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 48)

typedef ingot_type Type;
typedef ingot_shape Shape;
typedef ingot_tensor Tensor;

bool type_is_float(Type type);

/* The rank and every dimension are known. */
bool shape_is_known(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

/* Fails unless the shape is known and the product of its non-zero dimensions is within MAX_ELEMENTS.
 * The functions below expect shapes that have passed. */
Status shape_check(const Shape *shape);

/* The product of dimensions `begin` to `end` - 1, and of all. */
int64_t shape_product(const Shape *shape, int begin, int end);
int64_t shape_count(const Shape *shape);

/* Row-major strides, in elements. */
void shape_strides(const Shape *shape, int64_t strides[MAX_RANK]);

/* Steps `index` to the next position in row-major order; false after the last. */
bool shape_next_index(const Shape *shape, int64_t index[MAX_RANK]);

/* NumPy's broadcasting rule. `result` may be `a` or `b`. */
Status shape_broadcast(const Shape *a, const Shape *b, Shape *result);

/* Broadcasting `shape` with `target` gives `target`. */
bool shape_broadcasts_to(const Shape *shape, const Shape *target);

/* The strides that read a dense tensor of `shape` as if it had been broadcast to `rank` dimensions. */
void shape_broadcast_strides(const Shape *shape, int rank, int64_t strides[MAX_RANK]);

/* For messages: "1x3x?x?", or "scalar". The text lasts until the end of the full expression. */
typedef struct ShapeText {
    char text[MAX_RANK * 22];
} ShapeText;
ShapeText shape_to_text(const Shape *shape);
#define SHAPE_TEXT(shape) (shape_to_text(shape).text)

size_t tensor_bytes(const Tensor *tensor);

/* A tensor of zeros, with its data in `region`. `shape` may be the tensor's own. */
Status tensor_create(Region *region, Type type, const Shape *shape, Tensor *tensor);

/* Element `i` of a tensor of any type, converted. Floats become integers by truncation, saturating, with NaN
 * as 0; integers narrow by wrapping. Convenient rather than fast. */
double tensor_get_real(const Tensor *tensor, int64_t i);
int64_t tensor_get_integer(const Tensor *tensor, int64_t i);
void tensor_set_real(const Tensor *tensor, int64_t i, double value);
void tensor_set_integer(const Tensor *tensor, int64_t i, int64_t value);

/* Gives `*tensor` the element type `type`, converting as above into new data in `region`. The old data is not
 * touched, and a tensor that has that type already keeps it. */
Status tensor_cast(Region *region, Type type, Tensor *tensor);

/* Sample data for timing: floats in [0, 1), any uint8, and zeros for other types, which may be indices. */
void tensor_fill_sample(const Tensor *tensor, uint64_t seed);
