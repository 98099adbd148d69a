/* Nodes. Every output gets its value before any input is looked up, so the file's order does not matter. */
#include "base/report.h"
#include "onnx/reader.h"

static bool is_constant_node(Bytes proto) {
    return is_onnx_domain(wire_bytes(proto, NODE_DOMAIN)) &&
           bytes_equal(wire_bytes(proto, NODE_OP), "Constant");
}

static Status define_outputs(OnnxScope *scope, Bytes proto) {
    Value *value = NULL;
    FOR_EACH_FIELD (output, proto, NODE_OUTPUT) {
        const char *name = reader_text(scope->reader, output);
        TRY_ALLOC(name);
        if (output.size) TRY(scope_define(scope, name, &value));
    }
    if (!is_constant_node(proto)) return INGOT_OK;
    if (!value || wire_count(proto, NODE_OUTPUT) != 1)
        return FAIL(INGOT_BAD_FILE, "a Constant node must have one output");
    TRY_IN(read_constant_node(scope, proto, value), "constant '%s'", value->name);
    return INGOT_OK;
}

static Status add_empty_node(OnnxScope *scope, Bytes proto, Node **node) {
    OnnxReader *reader = scope->reader;
    Bytes domain = wire_bytes(proto, NODE_DOMAIN);
    const char *op = reader_text(reader, wire_bytes(proto, NODE_OP));
    const char *name = reader_text(reader, wire_bytes(proto, NODE_NAME));
    TRY_ALLOC(op && name);
    if (!is_onnx_domain(domain)) {
        const char *domain_name = reader_text(reader, domain);
        TRY_ALLOC(domain_name);
        TRY_ALLOC(op = region_format(&reader->region, "%s.%s", domain_name, op));
    }
    if (*name && *scope->prefix)
        TRY_ALLOC(name = region_format(&reader->region, "%s%s", scope->prefix, name));
    size_t inputs = wire_count(proto, NODE_INPUT), outputs = wire_count(proto, NODE_OUTPUT);
    if (inputs > MAX_NODES || outputs < 1 || outputs > MAX_NODES)
        return FAIL(INGOT_BAD_FILE, "node '%s' (%s) has %zu inputs and %zu outputs", name, op, inputs,
                    outputs);
    TRY_ALLOC(*node = graph_add_node(scope->graph, NULL, op, name, NULL, 0, 0));
    TRY_ALLOC((*node)->outputs = REGION_NEW(&scope->graph->region, Value *, outputs));
    return inputs ? node_set_input(scope->graph, *node, (int)inputs - 1, NULL) : INGOT_OK;
}

static Status connect_outputs(OnnxScope *scope, Bytes proto, Node *node) {
    int named = 1;
    FOR_EACH_FIELD (name, proto, NODE_OUTPUT) {
        Value *value;
        TRY(scope_resolve(scope, name, &value));
        if (value) named = node->output_count + 1;
        if (!value) TRY_ALLOC(value = graph_add_value(scope->graph, ""));
        value->producer = node;
        node->outputs[node->output_count++] = value;
    }
    if (node_is(node, "Split") || node_is(node, "If")) return INGOT_OK; /* their number has a meaning */
    while (node->output_count > named)
        node->outputs[--node->output_count]->producer = NULL;
    return INGOT_OK;
}

static Status connect_inputs(OnnxScope *scope, Bytes proto, Node *node) {
    int index = 0;
    FOR_EACH_FIELD (name, proto, NODE_INPUT) {
        Value *value;
        TRY(scope_resolve(scope, name, &value));
        use_set(&node->inputs[index++], value);
    }
    while (node->input_count > 0 && !node_input(node, node->input_count - 1))
        node->input_count--;
    return INGOT_OK;
}

static Status check_branch(const Node *node, const char *name) {
    const Graph *branch = attribute_graph(node, name);
    if (!branch) return FAIL(INGOT_BAD_FILE, "it has no %s", name);
    if (branch->inputs.count + 1 != (size_t)node->input_count)
        return FAIL(INGOT_BAD_FILE, "it must have one input, the condition");
    if (branch->outputs.count != (size_t)node->output_count)
        return FAIL(INGOT_BAD_FILE, "it has %d outputs, but its %s has %zu", node->output_count, name,
                    branch->outputs.count);
    return INGOT_OK;
}

static Status check_if(Bytes proto, const Node *node) {
    FOR_EACH_FIELD (attribute, proto, NODE_ATTRIBUTE) {
        Bytes branch = wire_bytes(attribute, ATTR_GRAPH);
        if (wire_count(branch, GRAPH_INPUT)) return FAIL(INGOT_BAD_FILE, "a branch must not declare inputs");
    }
    TRY(check_branch(node, "then_branch"));
    return check_branch(node, "else_branch");
}

static Status read_operator(OnnxScope *scope, Bytes proto, Node *node) {
    TRY(read_attributes(scope, proto, node));
    if (node_is(node, "If")) TRY(check_if(proto, node));
    return upgrade_node(scope, node);
}

static bool has_subgraph(Bytes proto) {
    FOR_EACH_FIELD (attribute, proto, NODE_ATTRIBUTE)
        if (wire_bytes(attribute, ATTR_GRAPH).start) return true;
    return false;
}

/* An unsupported node stays in the graph with its refusal, unless the cause may have kept its subgraphs, and
 * so some of its inputs, from being read. */
static Status complete_node(OnnxScope *scope, Bytes proto, Node *node) {
    OnnxFunction *function;
    TRY(connect_inputs(scope, proto, node));
    TRY(find_function(scope->reader, proto, &function));
    if (function) return inline_function(scope, proto, function->proto, node);
    Status status = read_operator(scope, proto, node);
    if (status != INGOT_UNSUPPORTED || has_subgraph(proto)) return status;
    return attribute_set_string(scope->graph, node, REFUSAL_ATTRIBUTE, ingot_error_message());
}

static Status read_node(OnnxScope *scope, Bytes proto) {
    Node *node;
    TRY(add_empty_node(scope, proto, &node));
    TRY(connect_outputs(scope, proto, node));
    const char *label = node_label(node), *op = node->op;
    Status status = complete_node(scope, proto, node);
    /* Only the innermost node is named, or a deep nest would push the cause out of the message. */
    if (status == INGOT_OK || scope->reader->node_is_named) return status;
    scope->reader->node_is_named = true;
    return FAIL_IN(status, "node '%.200s' (%.100s)", label, op);
}

Status read_nodes(OnnxScope *scope, Bytes proto, uint32_t number) {
    TRY(check_cancelled());
    FOR_EACH_FIELD (node, proto, number)
        TRY(define_outputs(scope, node));
    FOR_EACH_FIELD (node, proto, number)
        if (!is_constant_node(node)) TRY(read_node(scope, node));
    return INGOT_OK;
}
