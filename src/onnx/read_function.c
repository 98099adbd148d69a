/* A model's own functions, which are inlined at each call. */
#include "onnx/reader.h"
#include "ops/op.h"

static const char *function_key(OnnxReader *reader, Bytes domain, Bytes name, Bytes overload) {
    const char *domain_text = is_onnx_domain(domain) ? "" : reader_text(reader, domain);
    const char *name_text = reader_text(reader, name), *overload_text = reader_text(reader, overload);
    if (!domain_text || !name_text || !overload_text) return NULL;
    return region_format(&reader->region, "%s::%s::%s", domain_text, name_text, overload_text);
}

Status index_functions(OnnxReader *reader, Bytes model) {
    FOR_EACH_FIELD (function, model, MODEL_FUNCTION) {
        Bytes domain = wire_bytes(function, FUNCTION_DOMAIN), name = wire_bytes(function, FUNCTION_NAME);
        const char *key = function_key(reader, domain, name, wire_bytes(function, FUNCTION_OVERLOAD));
        const char *op = reader_text(reader, name);
        TRY_ALLOC(key && op);
        if (is_onnx_domain(domain) && op_find(op)) continue; /* the standard operator comes first */
        if (map_get(&reader->functions, key))
            return FAIL(INGOT_BAD_FILE, "the function %s is defined twice", key);
        OnnxFunction *entry =
            region_copy(&reader->region, &(OnnxFunction){function}, 1, sizeof(OnnxFunction));
        TRY_ALLOC(entry);
        TRY(map_put(&reader->functions, key, entry));
    }
    return INGOT_OK;
}

Status find_function(OnnxReader *reader, Bytes node, OnnxFunction **function) {
    *function = NULL;
    if (reader->functions.count == 0) return INGOT_OK;
    const char *key = function_key(reader, wire_bytes(node, NODE_DOMAIN), wire_bytes(node, NODE_OP),
                                   wire_bytes(node, NODE_OVERLOAD));
    TRY_ALLOC(key);
    *function = map_get(&reader->functions, key);
    return INGOT_OK;
}

static Status bind_attribute(OnnxReader *reader, Map *bindings, Bytes named, Bytes value) {
    const char *name = reader_text(reader, wire_bytes(named, ATTR_NAME));
    Bytes *copy = region_copy(&reader->region, &value, 1, sizeof value);
    TRY_ALLOC(name && copy);
    return map_put(bindings, name, copy);
}

static Status bind_attributes(const OnnxScope *caller, Bytes call, Bytes function, Map *bindings) {
    FOR_EACH_FIELD (fallback, function, FUNCTION_DEFAULT)
        TRY(bind_attribute(caller->reader, bindings, fallback, fallback));
    FOR_EACH_FIELD (written, call, NODE_ATTRIBUTE) {
        Bytes given;
        TRY(resolve_attribute(caller, written, &given));
        if (given.start) TRY(bind_attribute(caller->reader, bindings, written, given));
    }
    return INGOT_OK;
}

static Status bind_inputs(OnnxScope *scope, Bytes function, const Node *call) {
    int count = 0;
    FOR_EACH_FIELD (parameter, function, FUNCTION_INPUT) {
        const char *name = reader_text(scope->reader, parameter);
        TRY_ALLOC(name);
        TRY(scope_bind(scope, name, node_input(call, count++)));
    }
    if (call->input_count > count)
        return FAIL(INGOT_BAD_FILE, "it has %d inputs, but the function takes %d", call->input_count, count);
    return INGOT_OK;
}

/* Has `result` written to `output`, the value that the caller knows. The result's producer does that itself
 * if it belongs to this call; a parameter, a constant or a result that is returned twice needs an
 * Identity. */
static Status return_value(Graph *graph, Value *result, Value *output, uint32_t first_local, Value **holder) {
    Node *producer = result->producer;
    if (producer && producer->output_count == 1 && result->id >= first_local) {
        node_set_output(producer, 0, output);
        graph_replace_uses(graph, result, output);
        *holder = output;
        return INGOT_OK;
    }
    Node *identity = graph_add_node(graph, NULL, "Identity", "", &result, 1, 1);
    TRY_ALLOC(identity);
    node_set_output(identity, 0, output);
    return INGOT_OK;
}

static Status bind_outputs(OnnxScope *scope, Bytes function, const Node *call, uint32_t first_local) {
    for (int i = 0; i < call->output_count; i++) {
        Bytes parameter = wire_next_bytes(&function, FUNCTION_OUTPUT);
        if (!parameter.start)
            return FAIL(INGOT_BAD_FILE, "it has %d outputs, but the function gives %d", call->output_count,
                        i);
        const char *name = reader_text(scope->reader, parameter);
        TRY_ALLOC(name);
        Value *result;
        TRY(scope_resolve(scope, parameter, &result));
        if (!result) return FAIL(INGOT_BAD_FILE, "the function's output '%s' has no value", name);
        TRY(return_value(scope->graph, result, call->outputs[i], first_local, &result));
        TRY(map_put(&scope->values, name, result));
    }
    return INGOT_OK;
}

Status inline_function(OnnxScope *caller, Bytes proto, Bytes function, Node *call) {
    SCOPED(map_free) Map bindings = {0};
    SCOPED(scope_end)
    OnnxScope scope = {caller->reader, caller->graph, .bindings = &bindings,
                       .opset = read_opset(function, FUNCTION_OPSET, caller->opset)};
    TRY_ALLOC(scope.prefix = region_format(&scope.reader->region, "%.200s/", node_label(call)));
    TRY(bind_attributes(caller, proto, function, &bindings));
    uint32_t first_local = (uint32_t)scope.graph->values.count;
    TRY(bind_inputs(&scope, function, call));
    graph_remove_node(scope.graph, call);
    TRY(read_nodes(&scope, function, FUNCTION_NODE));
    return bind_outputs(&scope, function, call, first_local);
}
