/* Writes a network's annotations and rounded weights into its model, as ONNX QDQ nodes. */
#include "edit/qdq_nodes.h"
#include "graph/copy.h"
#include "quant/steps.h"

static Value *add_blob(Graph *model, Type type, const Shape *shape, Blob *blob) {
    Value *value = graph_add_value(model, "");
    if (value) value_set_constant(value, &(Tensor){type, *shape, blob_data(blob)}, blob);
    return value;
}

/* Tables of layers show a node by the name of its result. */
static Status name_result(Graph *model, const Node *node, const char *source, const char *suffix) {
    TRY_ALLOC(node->outputs[0]->name = region_format(&model->region, "%s_%s", source, suffix));
    return INGOT_OK;
}

static Status add_weights(const QuantLayer *layer, Graph *model) {
    Node *node = model->values.items[layer->node->outputs[0]->id]->producer;
    Shape rows = {1, {layer->rows}};
    Value *scales = add_blob(model, INGOT_FLOAT32, &rows, layer->scales);
    Value *integers = add_blob(model, INGOT_INT8, &node_input(node, 1)->tensor.shape, layer->integers);
    TRY_ALLOC(integers && scales);
    TRY(qdq_feed_symmetric(model, node, 1, integers, scales, layer->column_major));
    TRY(name_result(model, node_input(node, 1)->producer, node_label(node), "weights"));
    if (!layer->bias) return INGOT_OK;
    Value *bias = add_blob(model, INGOT_FLOAT32, &rows, layer->bias);
    TRY_ALLOC(bias);
    return node_set_input(model, node, 2, bias);
}

/* `original` is the value in the network's model, which the annotations are about. */
static Status add_pair(const Network *network, const Value *original, Graph *model) {
    Value *value = model->values.items[original->id];
    Value *rounded;
    TRY(qdq_add_pair(model, value->producer ? value->producer->next : model->first,
                     annotation_of(network, original)->params, value, &rounded));
    TRY(name_result(model, node_input(rounded->producer, 0)->producer, value->name, "quantized"));
    TRY(name_result(model, rounded->producer, value->name, "dequantized"));
    FOR_EACH_USE (use, original) {
        Node *reader = model->values.items[use->node->outputs[0]->id]->producer;
        if (use_reads_quantized(network, use)) use_set(&reader->inputs[use - use->node->inputs], rounded);
    }
    for (size_t i = 0; network->policy.coverage == COVER_EVERYTHING && i < model->outputs.count; i++)
        if (model->outputs.items[i].value == value) graph_set_output(model, i, rounded);
    return INGOT_OK;
}

Status qdq_create(const Network *network, Graph **model) {
    TRY(graph_copy(network->model, model));
    FOR_EACH_LAYER (layer, network)
        if (network_is_integer(network, layer)) TRY(add_weights(layer, *model));
    for (size_t id = 0; id < network->value_count; id++)
        if (network->annotations[id].quantized)
            TRY(add_pair(network, network->model->values.items[id], *model));
    graph_remove_dead(*model);
    return INGOT_OK;
}
