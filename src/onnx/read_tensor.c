/* Tensors, in each of the ways in which ONNX stores them. */
#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "onnx/reader.h"

Status read_element_type(OnnxReader *reader, int64_t code, Type *type) {
    static const char *const others[] = {
        [8] = "string",   [14] = "complex64", "complex128",     "bfloat16", "float8e4m3fn",
        "float8e4m3fnuz", "float8e5m2",       "float8e5m2fnuz", "uint4",    "int4",
        "float4e2m1",     "float8e8m0",       "uint2",          "int2",     "float6e2m3",
        "float6e3m2"};
    if (code <= 0) return FAIL(INGOT_BAD_FILE, "it has no element type");
    if (code >= (int64_t)COUNT_OF(others))
        return FAIL(INGOT_UNSUPPORTED, "the element type number %" PRId64 " is not supported", code);
    if (others[code])
        return FAIL(
            INGOT_UNSUPPORTED,
            "the element type %s is not supported; export the model with float32, float16 or 8-bit tensors",
            others[code]);
    *type = (Type)code;
    reader->has_other_floats |= *type == INGOT_FLOAT16 || *type == INGOT_FLOAT64;
    return INGOT_OK;
}

static Status read_dims(Bytes proto, uint32_t number, Shape *shape) {
    WireNumbers dims = {proto, number, WIRE_VARINT};
    size_t rank;
    TRY(wire_count_numbers(dims, &rank));
    if (rank > MAX_RANK)
        return FAIL(INGOT_UNSUPPORTED, "it has %zu dimensions; the limit is %d", rank, MAX_RANK);
    *shape = (Shape){0};
    for (uint64_t bits; wire_next_number(&dims, &bits);)
        shape->dims[shape->rank++] = (int64_t)bits;
    Status status = shape_check(shape);
    return status == INGOT_BAD_INPUT ? INGOT_BAD_FILE : status;
}

Status constant_allocate(Value *value, Tensor tensor) {
    SCOPED_POINTER(blob_release) Blob *blob = blob_create(tensor_bytes(&tensor));
    TRY_ALLOC(blob);
    tensor.data = blob_data(blob);
    value_set_constant(value, &tensor, blob);
    return INGOT_OK;
}

/* Kernels need elements that are aligned, and booleans that are 0 or 1. Other data is used where it lies. */
static Status adopt_bytes(Value *value, Tensor tensor, Blob *blob, const uint8_t *data) {
    size_t size = tensor_bytes(&tensor);
    if (size > 0 && tensor.type != INGOT_BOOL && (uintptr_t)data % ingot_type_size(tensor.type) == 0) {
        tensor.data = (void *)data;
        value_set_constant(value, &tensor, blob);
        return INGOT_OK;
    }
    TRY(constant_allocate(value, tensor));
    uint8_t *copy = value->tensor.data;
    if (size > 0) memcpy(copy, data, size);
    for (size_t i = 0; tensor.type == INGOT_BOOL && i < size; i++)
        copy[i] = copy[i] != 0;
    return INGOT_OK;
}

static WireNumbers typed_field(Bytes proto, Type type) {
    switch (type) {
    case INGOT_FLOAT32: return (WireNumbers){proto, TENSOR_FLOATS, WIRE_FIXED32};
    case INGOT_FLOAT64: return (WireNumbers){proto, TENSOR_DOUBLES, WIRE_FIXED64};
    case INGOT_INT64: return (WireNumbers){proto, TENSOR_INT64S, WIRE_VARINT};
    case INGOT_UINT32:
    case INGOT_UINT64: return (WireNumbers){proto, TENSOR_UINT64S, WIRE_VARINT};
    default: return (WireNumbers){proto, TENSOR_INT32S, WIRE_VARINT}; /* also the bits of float16 */
    }
}

static Status read_typed_field(Bytes proto, Tensor tensor, Value *value) {
    WireNumbers numbers = typed_field(proto, tensor.type);
    size_t count, size = ingot_type_size(tensor.type);
    TRY(wire_count_numbers(numbers, &count));
    if ((int64_t)count != shape_count(&tensor.shape))
        return FAIL(INGOT_BAD_FILE, "it has %zu elements, but its shape %s needs %" PRId64, count,
                    SHAPE_TEXT(&tensor.shape), shape_count(&tensor.shape));
    TRY(constant_allocate(value, tensor));
    uint8_t *element = value->tensor.data;
    for (uint64_t bits; wire_next_number(&numbers, &bits); element += size) {
        if (tensor.type == INGOT_BOOL) bits = bits != 0;
        memcpy(element, &bits, size); /* the low bytes come first */
    }
    return INGOT_OK;
}

Status read_tensor(OnnxReader *reader, Bytes proto, Value *value) {
    Tensor tensor = {0};
    TRY(read_element_type(reader, wire_integer(proto, TENSOR_TYPE, 0), &tensor.type));
    TRY(read_dims(proto, TENSOR_DIMS, &tensor.shape));
    if (wire_bytes(proto, TENSOR_SEGMENT).start)
        return FAIL(INGOT_UNSUPPORTED, "tensors in segments are not supported");
    size_t size = tensor_bytes(&tensor);
    if (wire_integer(proto, TENSOR_LOCATION, 0) == LOCATION_EXTERNAL) {
        Blob *blob;
        const uint8_t *data;
        TRY(side_file_find(reader, proto, size, &blob, &data));
        return adopt_bytes(value, tensor, blob, data);
    }
    Bytes raw = wire_bytes(proto, TENSOR_RAW);
    if (raw.size == 0) return read_typed_field(proto, tensor, value);
    if (raw.size != size)
        return FAIL(INGOT_BAD_FILE, "it has %zu bytes, but %s of shape %s needs %zu", raw.size,
                    ingot_type_name(tensor.type), SHAPE_TEXT(&tensor.shape), size);
    return adopt_bytes(value, tensor, reader->blob, raw.start);
}

/* Each element has either one index into the flattened tensor, or one for each dimension. */
static Status scatter(const Tensor *elements, const Tensor *indices, const Tensor *dense) {
    Shape grid = indices->shape.rank == 1 ? (Shape){1, {shape_count(&dense->shape)}} : dense->shape;
    int64_t count = shape_count(&elements->shape);
    size_t size = ingot_type_size(dense->type);
    if (type_is_float(indices->type) || shape_count(&indices->shape) != count * grid.rank)
        return FAIL(INGOT_BAD_FILE, "the indices of the sparse tensor do not match its values");
    memset(dense->data, 0, tensor_bytes(dense));
    for (int64_t i = 0; i < count; i++) {
        int64_t position = 0;
        for (int axis = 0; axis < grid.rank; axis++) {
            int64_t index = tensor_get_integer(indices, i * grid.rank + axis);
            if (index < 0 || index >= grid.dims[axis])
                return FAIL(INGOT_BAD_FILE, "an index of the sparse tensor is out of range");
            position = position * grid.dims[axis] + index;
        }
        memcpy((char *)dense->data + (size_t)position * size, (char *)elements->data + (size_t)i * size,
               size);
    }
    return INGOT_OK;
}

Status read_sparse_tensor(OnnxReader *reader, Bytes proto, Value *value) {
    SCOPED(value_release_if_unused) Value elements = {0}, indices = {0};
    TRY(read_tensor(reader, wire_bytes(proto, SPARSE_VALUES), &elements));
    TRY(read_tensor(reader, wire_bytes(proto, SPARSE_INDICES), &indices));
    Tensor dense = {.type = elements.tensor.type};
    TRY(read_dims(proto, SPARSE_DIMS, &dense.shape));
    TRY(constant_allocate(value, dense));
    return scatter(&elements.tensor, &indices.tensor, &value->tensor);
}
