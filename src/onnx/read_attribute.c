/* Attributes, among them subgraphs and the contents of Constant nodes. */
#include <string.h>

#include "onnx/reader.h"

enum {
    MAX_ATTRIBUTES = 256 /* of one node, which keeps them in a list */
};

Status resolve_attribute(const OnnxScope *scope, Bytes proto, Bytes *resolved) {
    Bytes reference = wire_bytes(proto, ATTR_REFERENCE);
    *resolved = proto;
    if (reference.size == 0) return INGOT_OK;
    const char *name = reader_text(scope->reader, reference);
    TRY_ALLOC(name);
    if (!scope->bindings)
        return FAIL(INGOT_BAD_FILE, "it refers to the attribute '%s' outside a function", name);
    const Bytes *bound = map_get(scope->bindings, name);
    *resolved = bound ? *bound : (Bytes){0};
    return INGOT_OK;
}

/* The earliest models do not state the kind, which then follows from the field that is present. */
static int64_t kind_of(Bytes proto) {
    int64_t kind = wire_integer(proto, ATTR_KIND, 0);
    for (WireField field; kind == 0 && wire_next(&proto, &field) == WIRE_OK;)
        if (field.number >= ATTR_FLOAT && field.number <= ATTR_STRINGS) kind = field.number - 1;
    return kind;
}

/* A single number may be absent, which means zero. */
static Status read_numbers(OnnxReader *reader, Bytes proto, Attribute *attribute) {
    bool is_single = attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_INT;
    bool is_float = attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS;
    WireNumbers numbers = {proto, attribute->kind + 1, is_float ? WIRE_FIXED32 : WIRE_VARINT};
    size_t size = is_float ? sizeof(float) : sizeof(int64_t);
    if (!is_single) TRY(wire_count_numbers(numbers, &attribute->count));
    void *items = region_alloc(&reader->region, attribute->count, size);
    TRY_ALLOC(items);
    char *item = items;
    for (uint64_t bits; wire_next_number(&numbers, &bits); item += is_single ? 0 : size)
        memcpy(item, &bits, size);
    if (is_float)
        attribute->floats = items;
    else
        attribute->ints = items;
    return INGOT_OK;
}

static Status read_strings(OnnxReader *reader, Bytes proto, Attribute *attribute) {
    if (attribute->kind == ATTRIBUTE_STRINGS) attribute->count = wire_count(proto, ATTR_STRINGS);
    const char **strings = REGION_NEW(&reader->region, const char *, attribute->count);
    TRY_ALLOC(attribute->strings = strings);
    if (attribute->kind == ATTRIBUTE_STRING) {
        TRY_ALLOC(*strings = reader_text(reader, wire_bytes(proto, ATTR_STRING)));
        return INGOT_OK;
    }
    FOR_EACH_FIELD (text, proto, ATTR_STRINGS)
        TRY_ALLOC(*strings++ = reader_text(reader, text));
    return INGOT_OK;
}

static Status add_tensor(OnnxScope *scope, Bytes proto, Node *node, Attribute attribute) {
    SCOPED(value_release_if_unused) Value holder = {0};
    TRY(read_tensor(scope->reader, wire_bytes(proto, ATTR_TENSOR), &holder));
    attribute.tensor = &holder.tensor;
    return attribute_set(scope->graph, node, &attribute);
}

static Status add_subgraph(OnnxScope *scope, Bytes proto, Node *node, Attribute attribute, Closure *closure) {
    SCOPED_POINTER(graph_destroy) Graph *subgraph = graph_create();
    TRY_ALLOC(attribute.graph = subgraph);
    SCOPED(scope_end)
    OnnxScope inner = {scope->reader,   subgraph,      .outer = scope, closure,
                       scope->bindings, scope->prefix, scope->opset};
    TRY(read_graph(&inner, wire_bytes(proto, ATTR_GRAPH)));
    return attribute_set(scope->graph, node, &attribute);
}

static Status add_attribute(OnnxScope *scope, Bytes written, const char *name, Node *node, Closure *closure) {
    Bytes proto;
    TRY(resolve_attribute(scope, written, &proto));
    if (!proto.start) return INGOT_OK;
    int64_t kind = kind_of(proto);
    if (kind < ATTRIBUTE_FLOAT || kind > ATTRIBUTE_STRINGS)
        return FAIL(INGOT_UNSUPPORTED, "its kind is not supported");
    Attribute attribute = {.name = name, .kind = (AttributeKind)kind, .count = 1};
    if (kind == ATTRIBUTE_GRAPH && proto.start != written.start)
        return FAIL(INGOT_UNSUPPORTED, "passing a graph to a function is not supported");
    if (kind == ATTRIBUTE_GRAPH) return add_subgraph(scope, proto, node, attribute, closure);
    if (kind == ATTRIBUTE_TENSOR) return add_tensor(scope, proto, node, attribute);
    if (kind == ATTRIBUTE_STRING || kind == ATTRIBUTE_STRINGS)
        TRY(read_strings(scope->reader, proto, &attribute));
    else
        TRY(read_numbers(scope->reader, proto, &attribute));
    return attribute_set(scope->graph, node, &attribute);
}

/* Every subgraph from `first_subgraph` on takes all that any of them captured, and the node passes it. */
static Status pass_captures(Graph *graph, Node *node, const Closure *closure, size_t first_subgraph) {
    for (size_t i = first_subgraph; i < graph->subgraphs.count; i++)
        TRY(closure_extend(closure, graph->subgraphs.items[i]));
    int own_inputs = node->input_count;
    for (size_t i = closure->values.count; i-- > 0;) /* the last first, so that the slots grow once */
        TRY(node_set_input(graph, node, own_inputs + (int)i, closure->values.items[i]));
    return INGOT_OK;
}

static void closure_free(Closure *closure) {
    LIST_FREE(&closure->values);
    map_free(&closure->positions);
}

Status read_attributes(OnnxScope *scope, Bytes proto, Node *node) {
    if (wire_count(proto, NODE_ATTRIBUTE) > MAX_ATTRIBUTES)
        return FAIL(INGOT_UNSUPPORTED, "it has more than %d attributes, which is the limit", MAX_ATTRIBUTES);
    SCOPED(closure_free) Closure closure = {0};
    size_t first_subgraph = scope->graph->subgraphs.count;
    FOR_EACH_FIELD (attribute, proto, NODE_ATTRIBUTE) {
        const char *name = reader_text(scope->reader, wire_bytes(attribute, ATTR_NAME));
        TRY_ALLOC(name);
        if (attribute_find(node, name)) return FAIL(INGOT_BAD_FILE, "it has the attribute '%s' twice", name);
        Status status = add_attribute(scope, attribute, name, node, &closure);
        if (status != INGOT_OK)
            return scope->reader->node_is_named ? status : FAIL_IN(status, "attribute '%s'", name);
    }
    return pass_captures(scope->graph, node, &closure, first_subgraph);
}

static Status read_constant(OnnxReader *reader, Bytes proto, Value *value) {
    Bytes sparse = wire_bytes(proto, ATTR_SPARSE_TENSOR);
    if (sparse.start) return read_sparse_tensor(reader, sparse, value);
    int64_t kind = kind_of(proto);
    if (kind == ATTRIBUTE_TENSOR) return read_tensor(reader, wire_bytes(proto, ATTR_TENSOR), value);
    bool is_float = kind == ATTRIBUTE_FLOAT || kind == ATTRIBUTE_FLOATS;
    if (!is_float && kind != ATTRIBUTE_INT && kind != ATTRIBUTE_INTS)
        return FAIL(INGOT_UNSUPPORTED, "only numbers are supported as constants, not strings");
    Attribute numbers = {.kind = (AttributeKind)kind, .count = 1};
    TRY(read_numbers(reader, proto, &numbers));
    Tensor tensor = {.type = is_float ? INGOT_FLOAT32 : INGOT_INT64};
    if (kind == ATTRIBUTE_FLOATS || kind == ATTRIBUTE_INTS)
        tensor.shape = (Shape){1, {(int64_t)numbers.count}};
    TRY(constant_allocate(value, tensor));
    memcpy(value->tensor.data, is_float ? (const void *)numbers.floats : numbers.ints, tensor_bytes(&tensor));
    return INGOT_OK;
}

Status read_constant_node(OnnxScope *scope, Bytes proto, Value *value) {
    FOR_EACH_FIELD (written, proto, NODE_ATTRIBUTE) {
        Bytes attribute;
        TRY(resolve_attribute(scope, written, &attribute));
        if (!attribute.start) continue;
        if (value_is_constant(value)) return FAIL(INGOT_BAD_FILE, "it has more than one value");
        TRY(read_constant(scope->reader, attribute, value));
    }
    return value_is_constant(value) ? INGOT_OK : FAIL(INGOT_BAD_FILE, "it has no value");
}
