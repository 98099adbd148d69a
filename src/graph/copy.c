#include "graph/copy.h"

#include <string.h>

#include "graph/attribute.h"

static Status copy_value(Graph *graph, const Value *source, Value **copy) {
    Value *value = *copy = graph_add_value(graph, source->name);
    TRY_ALLOC(value);
    value_set_constant(value, &source->tensor, source->blob);
    memcpy(value->may_be_empty, source->may_be_empty, sizeof value->may_be_empty);
    for (int i = 0; i < MAX_RANK; i++)
        if (source->dim_names[i])
            TRY_ALLOC(value->dim_names[i] = region_format(&graph->region, "%s", source->dim_names[i]));
    return INGOT_OK;
}

static Status copy_origins(Graph *graph, Node *node, const Node *source) {
    for (const Origin *origin = source->absorbed; origin; origin = origin->next) {
        Node named = {.name = region_format(&graph->region, "%s", origin->name)};
        TRY_ALLOC(named.name);
        TRY(node_absorb(graph, node, &named));
    }
    return INGOT_OK;
}

/* `copies` maps the ids of the source's values to values of `graph`. */
static Status copy_node(Graph *graph, Node *position, const Node *source, Value *const *copies) {
    Node *node = graph_add_node(graph, position, source->op, source->name, NULL, 0, 0);
    TRY_ALLOC(node);
    for (int i = source->input_count - 1; i >= 0; i--) /* the last first, so that the slots grow once */
        TRY(node_set_input(graph, node, i, node_input(source, i) ? copies[node_input(source, i)->id] : NULL));
    TRY_ALLOC(node->outputs = REGION_NEW(&graph->region, Value *, (size_t)source->output_count));
    node->output_count = source->output_count;
    for (int i = 0; i < source->output_count; i++) {
        node->outputs[i] = copies[source->outputs[i]->id];
        node->outputs[i]->producer = node;
    }
    TRY(attribute_copy_all(graph, node, source));
    return copy_origins(graph, node, source);
}

/* Copies the values that have no copy yet, and all nodes. */
static Status copy_body(Graph *graph, Node *position, const Graph *source, Value **copies) {
    for (size_t i = 0; i < source->values.count; i++)
        if (!copies[i]) TRY(copy_value(graph, source->values.items[i], &copies[i]));
    FOR_EACH_NODE (node, source)
        TRY(copy_node(graph, position, node, copies));
    return INGOT_OK;
}

Status graph_copy(const Graph *source, Graph **copy) {
    SCOPED_POINTER(graph_destroy) Graph *graph = graph_create();
    SCOPED_POINTER(memory_free) Value **copies = memory_alloc_zeroed(source->values.count, sizeof(Value *));
    TRY_ALLOC(graph && copies);
    TRY(copy_body(graph, NULL, source, copies));
    graph->later_opset = source->later_opset;
    for (size_t i = 0; i < source->inputs.count; i++)
        TRY(LIST_PUSH(&graph->inputs, copies[source->inputs.items[i]->id]));
    for (size_t i = 0; i < source->outputs.count; i++) {
        const GraphOutput *output = &source->outputs.items[i];
        TRY(graph_add_output(graph, output->name, copies[output->value->id]));
        graph->outputs.items[i].type = output->type;
        graph->outputs.items[i].shape = output->shape;
    }
    for (size_t i = 0; i < source->metadata.count; i++)
        TRY(graph_set_metadata(graph, source->metadata.items[i].key, source->metadata.items[i].value));
    *copy = TAKE(graph);
    return INGOT_OK;
}

Status graph_inline(Graph *graph, Node *position, const Graph *body, Value *const *arguments,
                    Value **results) {
    SCOPED_POINTER(memory_free) Value **copies = memory_alloc_zeroed(body->values.count, sizeof(Value *));
    TRY_ALLOC(copies);
    for (size_t i = 0; i < body->inputs.count; i++)
        copies[body->inputs.items[i]->id] = arguments[i];
    TRY(copy_body(graph, position, body, copies));
    for (size_t i = 0; i < body->outputs.count; i++)
        results[i] = copies[body->outputs.items[i].value->id];
    return INGOT_OK;
}
