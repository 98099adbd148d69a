#include "graph/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arith.h"
#include "base/half.h"
#include "base/random.h"
#include "graph/elements.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [INGOT_FLOAT32] = {"float32", 4}, [INGOT_UINT8] = {"uint8", 1},   [INGOT_INT8] = {"int8", 1},
    [INGOT_UINT16] = {"uint16", 2},   [INGOT_INT16] = {"int16", 2},   [INGOT_INT32] = {"int32", 4},
    [INGOT_INT64] = {"int64", 8},     [INGOT_BOOL] = {"bool", 1},     [INGOT_FLOAT16] = {"float16", 2},
    [INGOT_FLOAT64] = {"float64", 8}, [INGOT_UINT32] = {"uint32", 4}, [INGOT_UINT64] = {"uint64", 8},
};

size_t ingot_type_size(Type type) {
    return (size_t)type < COUNT_OF(types) ? types[type].size : 0;
}

const char *ingot_type_name(Type type) {
    return ingot_type_size(type) ? types[type].name : "unknown";
}

bool type_is_float(Type type) {
    return type == INGOT_FLOAT32 || type == INGOT_FLOAT16 || type == INGOT_FLOAT64;
}

bool shape_is_known(const Shape *shape) {
    if (shape->rank < 0 || shape->rank > MAX_RANK) return false;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0) return false;
    return true;
}

bool shape_equal(const Shape *a, const Shape *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i]) return false;
    return true;
}

Status shape_check(const Shape *shape) {
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        return FAIL(INGOT_UNSUPPORTED, "a tensor has %d dimensions; the limit is %d", shape->rank, MAX_RANK);
    if (!shape_is_known(shape))
        return FAIL(INGOT_BAD_INPUT, "the shape %s has a negative size", SHAPE_TEXT(shape));
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        if (!CHECKED_MUL(count, max64(shape->dims[i], 1), &count) || count > MAX_ELEMENTS)
            return FAIL(INGOT_UNSUPPORTED, "the shape %s is past the limit of 2^48 elements",
                        SHAPE_TEXT(shape));
    return INGOT_OK;
}

int64_t shape_product(const Shape *shape, int begin, int end) {
    int64_t product = 1;
    for (int i = begin; i < end; i++)
        product *= shape->dims[i];
    return product;
}

int64_t shape_count(const Shape *shape) {
    return shape_product(shape, 0, shape->rank);
}

void shape_strides(const Shape *shape, int64_t strides[MAX_RANK]) {
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

bool shape_next_index(const Shape *shape, int64_t index[MAX_RANK]) {
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (++index[i] < shape->dims[i]) return true;
        index[i] = 0;
    }
    return false;
}

static int64_t dim_from_end(const Shape *shape, int distance) {
    return distance <= shape->rank ? shape->dims[shape->rank - distance] : 1;
}

Status shape_broadcast(const Shape *a, const Shape *b, Shape *result) {
    Shape joint = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int distance = 1; distance <= joint.rank; distance++) {
        int64_t x = dim_from_end(a, distance), y = dim_from_end(b, distance);
        if (x != y && x != 1 && y != 1)
            return FAIL(INGOT_BAD_INPUT, "the shapes %s and %s cannot be broadcast together", SHAPE_TEXT(a),
                        SHAPE_TEXT(b));
        joint.dims[joint.rank - distance] = x == 1 ? y : x;
    }
    *result = joint;
    return INGOT_OK;
}

bool shape_broadcasts_to(const Shape *shape, const Shape *target) {
    for (int distance = 1; distance <= shape->rank; distance++) {
        int64_t dim = dim_from_end(shape, distance);
        if (dim != 1 && dim != dim_from_end(target, distance)) return false;
    }
    return shape->rank <= target->rank;
}

void shape_broadcast_strides(const Shape *shape, int rank, int64_t strides[MAX_RANK]) {
    int64_t stride = 1;
    for (int distance = 1; distance <= rank; distance++) {
        int64_t dim = dim_from_end(shape, distance);
        strides[rank - distance] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
}

ShapeText shape_to_text(const Shape *shape) {
    if (shape->rank == 0) return (ShapeText){"scalar"};
    if (shape->rank < 0 || shape->rank > MAX_RANK) return (ShapeText){"unknown"};
    ShapeText result;
    char *end = result.text;
    for (int i = 0; i < shape->rank; i++) {
        if (i > 0) *end++ = 'x';
        size_t room = sizeof result.text - (size_t)(end - result.text);
        end += shape->dims[i] == UNKNOWN ? snprintf(end, room, "?")
                                         : snprintf(end, room, "%" PRId64, shape->dims[i]);
    }
    return result;
}

size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)shape_count(&tensor->shape) * ingot_type_size(tensor->type);
}

Status tensor_create(Region *region, Type type, const Shape *shape, Tensor *tensor) {
    *tensor = (Tensor){type, *shape};
    TRY_ALLOC(tensor->data = region_alloc(region, 1, tensor_bytes(tensor)));
    return INGOT_OK;
}

double tensor_get_real(const Tensor *tensor, int64_t i) {
    switch (tensor->type) {
    case INGOT_FLOAT32: return ((const float *)tensor->data)[i];
    case INGOT_FLOAT64: return ((const double *)tensor->data)[i];
    case INGOT_FLOAT16: return half_to_float(((const uint16_t *)tensor->data)[i]);
    case INGOT_UINT64: return (double)((const uint64_t *)tensor->data)[i];
    default: return (double)tensor_get_integer(tensor, i);
    }
}

int64_t tensor_get_integer(const Tensor *tensor, int64_t i) {
    switch (tensor->type) {
    case INGOT_BOOL: return ((const uint8_t *)tensor->data)[i] != 0;
    case INGOT_UINT8: return ((const uint8_t *)tensor->data)[i];
    case INGOT_INT8: return ((const int8_t *)tensor->data)[i];
    case INGOT_UINT16: return ((const uint16_t *)tensor->data)[i];
    case INGOT_INT16: return ((const int16_t *)tensor->data)[i];
    case INGOT_UINT32: return ((const uint32_t *)tensor->data)[i];
    case INGOT_INT32: return ((const int32_t *)tensor->data)[i];
    case INGOT_UINT64:
    case INGOT_INT64: return ((const int64_t *)tensor->data)[i];
    default: return type_is_float(tensor->type) ? truncate_saturating(tensor_get_real(tensor, i)) : 0;
    }
}

void tensor_set_real(const Tensor *tensor, int64_t i, double value) {
    switch (tensor->type) {
    case INGOT_FLOAT32: ((float *)tensor->data)[i] = (float)value; break;
    case INGOT_FLOAT64: ((double *)tensor->data)[i] = value; break;
    case INGOT_FLOAT16: ((uint16_t *)tensor->data)[i] = half_from_double(value); break;
    case INGOT_BOOL: ((uint8_t *)tensor->data)[i] = value != 0; break;
    case INGOT_UINT64:
        ((uint64_t *)tensor->data)[i] = value >= 0x1p64 ? UINT64_MAX
                                        : value > 0     ? (uint64_t)value
                                                        : (uint64_t)truncate_saturating(value);
        break;
    default: tensor_set_integer(tensor, i, truncate_saturating(value));
    }
}

void tensor_set_integer(const Tensor *tensor, int64_t i, int64_t value) {
    switch (tensor->type) {
    case INGOT_BOOL: ((uint8_t *)tensor->data)[i] = value != 0; break;
    case INGOT_UINT8:
    case INGOT_INT8: ((uint8_t *)tensor->data)[i] = (uint8_t)value; break;
    case INGOT_UINT16:
    case INGOT_INT16: ((uint16_t *)tensor->data)[i] = (uint16_t)value; break;
    case INGOT_UINT32:
    case INGOT_INT32: ((uint32_t *)tensor->data)[i] = (uint32_t)value; break;
    case INGOT_UINT64:
    case INGOT_INT64: ((int64_t *)tensor->data)[i] = value; break;
    default:
        if (type_is_float(tensor->type)) tensor_set_real(tensor, i, (double)value);
    }
}

Status tensor_cast(Region *region, Type type, Tensor *tensor) {
    const Tensor given = *tensor;
    if (given.type == type) return INGOT_OK;
    TRY(tensor_create(region, type, &given.shape, tensor));
    /* A double would round the integers past 2^53. */
    bool integers = !type_is_float(given.type) && !type_is_float(type);
    for (int64_t i = 0, count = shape_count(&given.shape); i < count; i++) {
        if (integers)
            tensor_set_integer(tensor, i, tensor_get_integer(&given, i));
        else
            tensor_set_real(tensor, i, tensor_get_real(&given, i));
    }
    return INGOT_OK;
}

void tensor_fill_sample(const Tensor *tensor, uint64_t seed) {
    double range = type_is_float(tensor->type) ? 1 : tensor->type == INGOT_UINT8 ? 256 : 0;
    for (int64_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
        tensor_set_real(tensor, i, range * random_unit(&seed));
}
