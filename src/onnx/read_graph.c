/* A graph: its initializers, inputs and outputs around the nodes. */
#include "onnx/onnx.h"
#include "onnx/reader.h"

/* Some steps look through all inputs or outputs for each one. */
enum {
    MAX_INPUTS = 4096,
    MAX_OUTPUTS = 65536
};

int64_t read_opset(Bytes proto, uint32_t number, int64_t fallback) {
    int64_t version = fallback;
    FOR_EACH_FIELD (import, proto, number)
        if (is_onnx_domain(wire_bytes(import, OPSET_DOMAIN)))
            version = wire_integer(import, OPSET_VERSION, 0);
    return version;
}

static Status define_named(OnnxScope *scope, Bytes name, Value **value) {
    const char *text = reader_text(scope->reader, name);
    TRY_ALLOC(text);
    return scope_define(scope, text, value);
}

static Status read_initializers(OnnxScope *scope, Bytes proto) {
    Value *value;
    FOR_EACH_FIELD (tensor, proto, GRAPH_INITIALIZER) {
        TRY(define_named(scope, wire_bytes(tensor, TENSOR_NAME), &value));
        TRY_IN(read_tensor(scope->reader, tensor, value), "initializer '%s'", value->name);
    }
    FOR_EACH_FIELD (sparse, proto, GRAPH_SPARSE_INITIALIZER) {
        TRY(define_named(scope, wire_bytes(wire_bytes(sparse, SPARSE_VALUES), TENSOR_NAME), &value));
        TRY_IN(read_sparse_tensor(scope->reader, sparse, value), "initializer '%s'", value->name);
    }
    return INGOT_OK;
}

/* Exporters write a free size as a name, as nothing, as -1 and as 0. `value`, which learns which it was, may
 * be NULL. */
static Status read_shape(OnnxScope *scope, Bytes proto, Shape *shape, Value *value) {
    size_t rank = wire_count(proto, SHAPE_DIM);
    if (rank > MAX_RANK)
        return FAIL(INGOT_UNSUPPORTED, "it has %zu dimensions; the limit is %d", rank, MAX_RANK);
    int64_t smallest = scope->reader->path ? 1 : 0;
    Shape fixed = {.rank = (int)rank};
    *shape = (Shape){.rank = proto.start ? 0 : UNKNOWN};
    FOR_EACH_FIELD (dim, proto, SHAPE_DIM) {
        int64_t size = wire_integer(dim, DIM_VALUE, UNKNOWN);
        Bytes name = wire_bytes(dim, DIM_NAME);
        int axis = shape->rank++;
        shape->dims[axis] = size >= smallest ? size : UNKNOWN;
        if (value) value->may_be_empty[axis] = size == 0;
        if (size >= smallest)
            fixed.dims[axis] = size;
        else if (name.size && value)
            TRY_ALLOC(value->dim_names[axis] =
                          region_string(&scope->graph->region, (const char *)name.start, name.size));
    }
    return shape_check(&fixed);
}

/* Leaves what the model does not declare as it is. */
static Status read_declared_type(OnnxScope *scope, Bytes info, Tensor *tensor, Value *value) {
    Bytes type = wire_bytes(info, INFO_TYPE), tensor_type = wire_bytes(type, TYPE_TENSOR);
    const char *other = wire_bytes(type, TYPE_SEQUENCE).start        ? "a sequence"
                        : wire_bytes(type, TYPE_MAP).start           ? "a map"
                        : wire_bytes(type, TYPE_OPTIONAL).start      ? "an optional"
                        : wire_bytes(type, TYPE_SPARSE_TENSOR).start ? "a sparse tensor"
                                                                     : NULL;
    if (other) return FAIL(INGOT_UNSUPPORTED, "it is %s, and only plain tensors are supported", other);
    int64_t element = wire_integer(tensor_type, TENSOR_TYPE_ELEMENT, 0);
    if (element) TRY(read_element_type(scope->reader, element, &tensor->type));
    return read_shape(scope, wire_bytes(tensor_type, TENSOR_TYPE_SHAPE), &tensor->shape, value);
}

static Status read_input(OnnxScope *scope, Bytes info) {
    const char *name = reader_text(scope->reader, wire_bytes(info, INFO_NAME));
    TRY_ALLOC(name);
    Value *value = map_get(&scope->values, name);
    if (value_is_constant(value)) return INGOT_OK; /* early versions list their initializers as inputs */
    if (!*name) return FAIL(INGOT_BAD_FILE, "an input has no name");
    TRY(scope_define(scope, name, &value));
    if (scope->outer) return INGOT_OK; /* of a loop's body, which is read only to list what it lacks */
    TRY_IN(read_declared_type(scope, info, &value->tensor, value), "input '%s'", name);
    if (value->tensor.type == INGOT_NO_TYPE)
        return FAIL(INGOT_BAD_FILE, "input '%s' has no element type", name);
    if (scope->graph->inputs.count == MAX_INPUTS)
        return FAIL(INGOT_UNSUPPORTED, "the model has more than %d inputs, which is the limit", MAX_INPUTS);
    return LIST_PUSH(&scope->graph->inputs, value);
}

static Status read_output(OnnxScope *scope, Bytes info) {
    Graph *graph = scope->graph;
    const char *name = reader_text(scope->reader, wire_bytes(info, INFO_NAME));
    TRY_ALLOC(name);
    Value *value;
    TRY_IN(scope_resolve(scope, wire_bytes(info, INFO_NAME), &value), "output '%s'", name);
    if (!value) return FAIL(INGOT_BAD_FILE, "output %zu has no value", graph->outputs.count);
    if (graph->outputs.count == MAX_OUTPUTS)
        return FAIL(INGOT_UNSUPPORTED, "the model has more than %d outputs, which is the limit", MAX_OUTPUTS);
    TRY(graph_add_output(graph, name, value));
    if (scope->outer) return INGOT_OK;

    Tensor declared = {0};
    Status status = read_declared_type(scope, info, &declared, value->producer ? value : NULL);
    if (status == INGOT_UNSUPPORTED && scope->reader->for_cutting && value->producer) return INGOT_OK;
    if (status == INGOT_UNSUPPORTED) TRY(onnx_check_operators(graph)); /* the operator behind it says more */
    TRY_IN(status, "output '%s'", name);
    graph->outputs.items[graph->outputs.count - 1].type = declared.type;
    graph->outputs.items[graph->outputs.count - 1].shape = declared.shape;
    return INGOT_OK;
}

/* These declarations are only hints, so one that cannot be read is passed over. */
static Status read_inner_type(OnnxScope *scope, Bytes info) {
    const char *name = reader_text(scope->reader, wire_bytes(info, INFO_NAME));
    TRY_ALLOC(name);
    Value *value = map_get(&scope->values, name);
    if (!value || !value->producer) return INGOT_OK;
    Tensor declared = {0};
    Status status = read_declared_type(scope, info, &declared, value);
    if (status == INGOT_OK) value->tensor = declared;
    return status == INGOT_OUT_OF_MEMORY ? status : INGOT_OK;
}

Status read_graph(OnnxScope *scope, Bytes proto) {
    TRY(read_initializers(scope, proto));
    FOR_EACH_FIELD (input, proto, GRAPH_INPUT)
        TRY(read_input(scope, input));
    TRY(read_nodes(scope, proto, GRAPH_NODE));
    if (scope->reader->for_cutting && !scope->outer)
        FOR_EACH_FIELD (info, proto, GRAPH_VALUE_INFO)
            TRY(read_inner_type(scope, info));
    FOR_EACH_FIELD (output, proto, GRAPH_OUTPUT)
        TRY(read_output(scope, output));
    return sort_nodes(scope->graph);
}
