/* How large a model is with its functions inlined. Thirty functions that each call the next twice make a
 * billion nodes, so this is worked out, once for each function, before anything is built. */
#include "base/arith.h"
#include "onnx/reader.h"

/* Bounds the time that a small file can take by calling a large function very often. */
#define MAX_CALL_BYTES ((size_t)1 << 31)

static Status measure_nodes(OnnxReader *reader, Bytes proto, uint32_t number, int depth, InlinedSize *size);

/* Adds a part that lies `levels` below the whole. */
static Status add_size(InlinedSize *whole, InlinedSize part, int levels) {
    whole->nodes += part.nodes;
    whole->call_bytes += part.call_bytes;
    whole->levels = (int)max64(whole->levels, part.levels + levels);
    if (whole->nodes > MAX_NODES)
        return FAIL(INGOT_UNSUPPORTED, "the model has more than %d nodes, which is the limit", MAX_NODES);
    if (whole->call_bytes > MAX_CALL_BYTES)
        return FAIL(INGOT_UNSUPPORTED, "the model's functions expand to more than 2 GiB, which is the limit");
    return INGOT_OK;
}

static Status check_depth(int depth) {
    if (depth <= MAX_NESTING) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "subgraphs and functions are nested more than %d deep, which is the limit; "
                "a function must not call itself",
                MAX_NESTING);
}

static Status measure_node(OnnxReader *reader, Bytes node, int depth, InlinedSize *size) {
    OnnxFunction *function;
    InlinedSize part;
    TRY(add_size(size, (InlinedSize){.nodes = 1}, 0));
    FOR_EACH_FIELD (attribute, node, NODE_ATTRIBUTE) {
        Bytes subgraph = wire_bytes(attribute, ATTR_GRAPH);
        if (!subgraph.start) continue;
        TRY(measure_nodes(reader, subgraph, GRAPH_NODE, depth + 1, &part));
        TRY(add_size(size, part, 1));
    }
    TRY(find_function(reader, node, &function));
    if (!function) return INGOT_OK;
    if (function->size.call_bytes == 0) {
        TRY(measure_nodes(reader, function->proto, FUNCTION_NODE, depth + 1, &part));
        function->size = part;
        function->size.call_bytes += function->proto.size + 1;
    }
    return add_size(size, function->size, 1);
}

static Status measure_nodes(OnnxReader *reader, Bytes proto, uint32_t number, int depth, InlinedSize *size) {
    *size = (InlinedSize){0};
    TRY(check_depth(depth));
    FOR_EACH_FIELD (node, proto, number)
        TRY(measure_node(reader, node, depth, size));
    return check_depth(depth + size->levels);
}

Status check_inlined_size(OnnxReader *reader, Bytes graph) {
    InlinedSize size;
    return measure_nodes(reader, graph, GRAPH_NODE, 0, &size);
}
