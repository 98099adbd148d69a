#include "onnx/schema.h"

#include "base/arith.h"
#include "graph/graph.h"

typedef enum MessageKind {
    NOT_A_MESSAGE,
    FLAT, /* holds no message that is read */
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE,
    INFO,
    TYPE,
    TYPE_OF_TENSOR,
    SHAPE,
    MESSAGE_COUNT
} MessageKind;

/* Which fields of each message are messages themselves. */
static const uint8_t children[MESSAGE_COUNT][MODEL_FUNCTION + 1] = {
    [MODEL] =
        {[MODEL_GRAPH] = GRAPH, [MODEL_OPSET] = FLAT, [MODEL_METADATA] = FLAT, [MODEL_FUNCTION] = FUNCTION},
    [FUNCTION] = {[FUNCTION_NODE] = NODE, [FUNCTION_OPSET] = FLAT, [FUNCTION_DEFAULT] = ATTRIBUTE},
    [GRAPH] = {[GRAPH_NODE] = NODE,
               [GRAPH_INITIALIZER] = TENSOR,
               [GRAPH_INPUT] = INFO,
               [GRAPH_OUTPUT] = INFO,
               [GRAPH_VALUE_INFO] = INFO,
               [GRAPH_SPARSE_INITIALIZER] = SPARSE},
    [NODE] = {[NODE_ATTRIBUTE] = ATTRIBUTE},
    [ATTRIBUTE] = {[ATTR_TENSOR] = TENSOR, [ATTR_GRAPH] = GRAPH, [ATTR_SPARSE_TENSOR] = SPARSE},
    [TENSOR] = {[TENSOR_EXTERNAL] = FLAT},
    [SPARSE] = {[SPARSE_VALUES] = TENSOR, [SPARSE_INDICES] = TENSOR},
    [INFO] = {[INFO_TYPE] = TYPE},
    [TYPE] = {[TYPE_TENSOR] = TYPE_OF_TENSOR},
    [TYPE_OF_TENSOR] = {[TENSOR_TYPE_SHAPE] = SHAPE},
    [SHAPE] = {[SHAPE_DIM] = FLAT},
};

/* Only a graph can lead back to its own kind, so counting graphs bounds the recursion. */
static Status check_message(const uint8_t *origin, Bytes message, MessageKind kind, int graphs) {
    if (kind == GRAPH && graphs++ > MAX_NESTING)
        return FAIL(INGOT_UNSUPPORTED, "subgraphs are nested more than %d deep, which is the limit",
                    MAX_NESTING);
    while (message.size) {
        WireField field;
        size_t offset = (size_t)(message.start - origin);
        WireResult result = wire_next(&message, &field);
        if (result == WIRE_CUT_OFF && kind == MODEL)
            return FAIL(INGOT_BAD_FILE, "the model is cut off after %zu bytes; copy or download it again",
                        (size_t)(message.start - origin) + message.size);
        if (result != WIRE_OK)
            return FAIL(INGOT_BAD_FILE, "the model is damaged at byte %zu; copy or export it again", offset);
        if (field.type == WIRE_BYTES && field.number < COUNT_OF(children[0]) && children[kind][field.number])
            TRY(check_message(origin, field.bytes, children[kind][field.number], graphs));
    }
    return INGOT_OK;
}

Status schema_check_model(Bytes model) {
    return check_message(model.start, model, MODEL, 0);
}
