/* The numbers of the fields of ONNX's messages, as far as Ingot uses them. */
#pragma once

#include "onnx/wire.h"

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER_NAME = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_METADATA = 14,
    MODEL_FUNCTION = 25,

    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2,

    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,

    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,

    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_VALUE_INFO = 13,
    GRAPH_SPARSE_INITIALIZER = 15,

    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,

    ATTR_NAME = 1,
    ATTR_FLOAT = 2, /* each field that holds a value is numbered one above its AttributeKind */
    ATTR_INT = 3,
    ATTR_STRING = 4,
    ATTR_TENSOR = 5,
    ATTR_GRAPH = 6,
    ATTR_FLOATS = 7,
    ATTR_INTS = 8,
    ATTR_STRINGS = 9,
    ATTR_KIND = 20,
    ATTR_REFERENCE = 21,
    ATTR_SPARSE_TENSOR = 22,

    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_SEGMENT = 3,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14,

    SPARSE_VALUES = 1,
    SPARSE_INDICES = 2,
    SPARSE_DIMS = 3,

    INFO_NAME = 1,
    INFO_TYPE = 2,

    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_MAP = 5,
    TYPE_SPARSE_TENSOR = 8,
    TYPE_OPTIONAL = 9,

    TENSOR_TYPE_ELEMENT = 1,
    TENSOR_TYPE_SHAPE = 2,

    SHAPE_DIM = 1,

    DIM_VALUE = 1,
    DIM_NAME = 2
};

enum {
    LOCATION_EXTERNAL = 1,
    NEWEST_OPSET = 29 /* that Ingot has been checked against */
};

/* Checks the framing of a model and of every message in it that is read, and bounds their nesting. */
Status schema_check_model(Bytes model);
