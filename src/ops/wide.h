/* Reference kernels are written once for all element types: they load a run of elements as doubles or as
 * 64-bit integers, compute on those, and store the run back. Each step is a tight loop, and rounding happens
 * once. */
#pragma once

#include "graph/tensor.h"

/* Element i of a run is element `offset + i * step` of the tensor. Conversions are those of tensor_get_real()
 * and its kin. */
void load_reals(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, double *values);
void store_reals(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, const double *values);

/* The wide type in which an operator computes. */
typedef enum Domain {
    DOMAIN_REAL,
    DOMAIN_INTEGER, /* all integers but uint64, and bool */
    DOMAIN_NATURAL, /* uint64 */
    DOMAIN_COUNT
} Domain;

static inline Domain domain_of(Type type) {
    return type_is_float(type) ? DOMAIN_REAL : type == INGOT_UINT64 ? DOMAIN_NATURAL : DOMAIN_INTEGER;
}

static inline Type domain_type(Domain domain) {
    return domain == DOMAIN_REAL ? INGOT_FLOAT64 : domain == DOMAIN_NATURAL ? INGOT_UINT64 : INGOT_INT64;
}

enum {
    CHUNK_LENGTH = 256
};

/* A short run. Arithmetic that may overflow is done on `naturals`, where it wraps. */
typedef union Chunk {
    double reals[CHUNK_LENGTH];
    int64_t integers[CHUNK_LENGTH];
    uint64_t naturals[CHUNK_LENGTH];
} Chunk;

/* As load_reals and store_reals, in any domain. `values` is a Chunk, or a longer array of that kind. */
void load_wide(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, Domain domain,
               void *values);
void store_wide(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, Domain domain,
                const void *values);

/* A function for each Domain, from loops called NAME_reals and so on. Wrapping arithmetic is the same with
 * and without a sign. */
// clang-format off
#define EXACT(name) {name##_reals, name##_integers, name##_naturals}
#define WRAPPING(name) {name##_reals, name##_naturals, name##_naturals}
// clang-format on

/* A tensor seen as the one-dimensional lanes that run along one axis. */
typedef struct Lanes {
    int64_t count, length, step;
} Lanes;

static inline Lanes lanes_along(const Shape *shape, int axis) {
    int64_t step = shape_product(shape, axis + 1, shape->rank);
    return (Lanes){shape_product(shape, 0, axis) * step, shape->dims[axis], step};
}

static inline int64_t lane_offset(const Lanes *lanes, int64_t lane) {
    return lane / lanes->step * lanes->length * lanes->step + lane % lanes->step;
}
