/* Cross-layer equalization. Channels share one scale when they are quantized, so a weak one gets few levels.
 * Where only ReLUs, sums and pools lie between layers, a channel can be made stronger in the weights that
 * write it and weaker in those that read it, and the model computes the same. */
#include <math.h>

#include "passes/rewrite/match.h"
#include "quant/steps.h"

/* The samples understate how far a weak channel can go, so each counts as reaching this much further, as a
 * share of the mean channel. */
#define HEADROOM 0.25

/* A dense layer's weights share a scale between channels too. This is the part of the imbalance that is taken
 * out of the activations, and so put into them. */
#define DENSE_SHARE 0.6

/* Values whose channels must be scaled alike, and the layers around them. */
typedef struct ChannelGroup {
    Network *network;
    bool *visited; /* by id, over all groups */
    LIST(Value *) values;
    LIST(QuantLayer *) writers, readers;
    bool is_closed; /* nothing else touches the values */
    float ceiling;  /* of a Clip among them, or infinite */
    int64_t channels;
} ChannelGroup;

static void group_free(ChannelGroup *group) {
    LIST_FREE(&group->values);
    LIST_FREE(&group->writers);
    LIST_FREE(&group->readers);
}

/* ---- Finding groups ---- */

static bool keeps_channels(const Network *network, const Node *node) {
    const Shape *from = &network->tensors[node_input(node, 0)->id].shape;
    const Shape *to = &network->tensors[node->outputs[0]->id].shape;
    return from->rank >= 2 && to->rank >= 2 && from->dims[0] == to->dims[0] && from->dims[1] == to->dims[1];
}

/* How many of its first inputs a node's output scales with, channel by channel. */
static int scaling_inputs(ChannelGroup *group, const Node *node) {
    const Network *network = group->network;
    if (!node || !network_is_activation(network, node_input(node, 0)) ||
        !network_is_activation(network, node->outputs[0]) || !keeps_channels(network, node))
        return 0;
    if (node_is(node, "Add") && network_is_pointwise(network, node) &&
        network_is_activation(network, node_input(node, 1)))
        return 2;
    float low, high;
    if (node_is(node, "Clip") && scalar_of(node_input(node, 1), &low) && low == 0 &&
        scalar_of(node_input(node, 2), &high) && high > 0) {
        group->ceiling = fminf(group->ceiling, high);
        return annotation_of(group->network, node->outputs[0])->histogram !=
               NULL; /* to show how near it comes */
    }
    if (node_is(node, "ReduceMean")) return attribute_int(node, "keepdims", 1) != 0;
    return NODE_IS_ANY(node, "Relu", "LeakyRelu", "GlobalAveragePool", "AveragePool", "MaxPool") ||
           op_find(node->op)->flags & OP_RESHAPES;
}

static Status include(ChannelGroup *group, Value *value) {
    if (group->visited[value->id]) return INGOT_OK;
    group->visited[value->id] = true;
    return LIST_PUSH(&group->values, value);
}

static bool can_be_scaled(const ChannelGroup *group, const QuantLayer *layer) {
    return layer && layer->rows > 0 && !node_is(layer->node, "MatMul") &&
           network_is_activation(group->network, layer->node->outputs[0]);
}

static Status follow_producer(ChannelGroup *group, const Node *node) {
    QuantLayer *layer = network_layer(group->network, node);
    if (can_be_scaled(group, layer) && layer_has_simple_bias(layer)) return LIST_PUSH(&group->writers, layer);
    int count = scaling_inputs(group, node);
    group->is_closed &= count > 0;
    for (int i = 0; i < count; i++)
        TRY(include(group, node_input(node, i)));
    return INGOT_OK;
}

static Status follow_reader(ChannelGroup *group, const Use *use) {
    int slot = (int)(use - use->node->inputs);
    QuantLayer *layer = network_layer(group->network, use->node);
    if (can_be_scaled(group, layer) && slot == 0) return LIST_PUSH(&group->readers, layer);
    if (slot < scaling_inputs(group, use->node)) return include(group, use->node->outputs[0]);
    group->is_closed &= (op_find(use->node->op)->flags & OP_SHAPE_ONLY) != 0;
    return INGOT_OK;
}

static Status find_group(ChannelGroup *group, Value *start) {
    group->values.count = group->writers.count = group->readers.count = 0;
    group->is_closed = true;
    group->ceiling = INFINITY;
    TRY(include(group, start));
    for (size_t i = 0; i < group->values.count; i++) {
        const Value *value = group->values.items[i];
        group->is_closed &= value->output_count == 0;
        TRY(follow_producer(group, value->producer));
        FOR_EACH_USE (use, value)
            TRY(follow_reader(group, use));
    }
    return INGOT_OK;
}

/* ---- Choosing the factors ---- */

static int64_t channel_of(const QuantLayer *layer, int64_t channels, int64_t row, int64_t column) {
    int64_t per_group = channels / layer->groups;
    return row / (layer->rows / layer->groups) * per_group + column / (layer->columns / per_group);
}

/* How much of its tensor's extent each channel uses, at most. False if no value is to be quantized. */
static bool measure_activations(const ChannelGroup *group, float *shares, float *room) {
    bool any = false;
    for (size_t i = 0; i < group->values.count; i++) {
        const Histogram *histogram = annotation_of(group->network, group->values.items[i])->histogram;
        float largest = histogram ? range_magnitude(histogram->extent) : 0;
        if (largest == 0) continue;
        double mean = 0;
        for (int64_t c = 0; c < group->channels; c++)
            mean += range_magnitude(histogram->channels[c]) / (double)group->channels;
        for (int64_t c = 0; c < group->channels; c++) {
            float reach = range_magnitude(histogram->channels[c]) + (float)(HEADROOM * mean);
            shares[c] = fmaxf(shares[c], fminf(reach / largest, 1));
            room[c] = fminf(any ? room[c] : INFINITY, fmaxf(group->ceiling / reach, 1));
        }
        any = true;
    }
    return any;
}

/* How strongly the dense readers, if any, weigh each channel against the rest of their rows. */
static bool measure_weights(const ChannelGroup *group, float *strengths) {
    bool any = false;
    for (size_t i = 0; i < group->readers.count; i++) {
        const QuantLayer *layer = group->readers.items[i];
        if (layer->groups == group->channels) continue;
        const float *weights = node_input(layer->node, 1)->tensor.data;
        for (int64_t row = 0; row < layer->rows; row++) {
            float largest = fmaxf(layer_largest_weight(layer, row), 1e-30f);
            for (int64_t column = 0; column < layer->columns; column++) {
                float *strength = &strengths[channel_of(layer, group->channels, row, column)];
                float share = fabsf(weights[layer_weight_index(layer, row, column)]) / largest;
                if (share > *strength) *strength = share;
            }
        }
        any = true;
    }
    return any;
}

/* `factors` has room for four numbers for each channel. */
static bool choose_factors(const ChannelGroup *group, float *factors) {
    int64_t count = group->channels;
    float *shares = factors + count, *strengths = shares + count, *room = strengths + count, fullest = 0;
    if (!measure_activations(group, shares, room)) return false;
    float part = measure_weights(group, strengths) ? (float)DENSE_SHARE : 1;
    for (int64_t c = 0; c < count; c++) {
        factors[c] = powf(shares[c], -part) * powf(fmaxf(strengths[c], 1.0f / 16), 1 - part);
        fullest = fmaxf(fullest, factors[c] * shares[c]);
    }
    /* A Clip keeps its bound. So no channel may shrink, and none may grow to where it would be cut. */
    for (int64_t c = 0; c < count; c++) {
        factors[c] /= fullest;
        if (group->ceiling < INFINITY) factors[c] = fminf(fmaxf(factors[c], 1), room[c]);
    }
    return true;
}

/* ---- Applying them ---- */

/* Gives the node a constant of its own in this slot. */
static Status own_constant(Graph *model, Node *node, int slot, float **data) {
    Value *old = node_input(node, slot), *copy = graph_add_constant(model, &old->tensor);
    TRY_ALLOC(copy);
    use_set(&node->inputs[slot], copy);
    value_release_if_unused(old);
    *data = copy->tensor.data;
    return INGOT_OK;
}

static Status scale_layer(const ChannelGroup *group, const QuantLayer *layer, bool writes,
                          const float *factors) {
    float *weights, *bias;
    TRY(own_constant(group->network->model, layer->node, 1, &weights));
    for (int64_t row = 0; row < layer->rows; row++)
        for (int64_t column = 0; column < layer->columns; column++)
            weights[layer_weight_index(layer, row, column)] *=
                writes ? factors[row] : 1 / factors[channel_of(layer, group->channels, row, column)];
    if (!writes || !node_input(layer->node, 2)) return INGOT_OK;
    TRY(own_constant(group->network->model, layer->node, 2, &bias));
    for (int64_t row = 0; row < layer->rows; row++)
        bias[row] *= factors[row];
    return INGOT_OK;
}

static void scale_value(const ChannelGroup *group, Value *value, const float *factors) {
    if (!*value->producer->name) value->producer->name = value->name;
    value->name = "";
    Histogram *histogram = annotation_of(group->network, value)->histogram;
    if (!histogram) return;
    for (int64_t c = 0; c < group->channels; c++)
        histogram->channels[c] =
            (Range){histogram->channels[c].low * factors[c], histogram->channels[c].high * factors[c]};
    histogram_settle_extent(histogram);
}

static Status equalize_group(ChannelGroup *group, const QuantLayer *writer) {
    TRY(find_group(group, writer->node->outputs[0]));
    if (!group->is_closed) return INGOT_OK;
    group->channels = writer->rows;
    float *factors = REGION_NEW(&group->network->region, float, 4 * (size_t)group->channels);
    TRY_ALLOC(factors);
    if (!choose_factors(group, factors)) return INGOT_OK;
    for (size_t i = 0; i < group->writers.count; i++)
        TRY(scale_layer(group, group->writers.items[i], true, factors));
    for (size_t i = 0; i < group->readers.count; i++)
        TRY(scale_layer(group, group->readers.items[i], false, factors));
    for (size_t i = 0; i < group->values.count; i++)
        scale_value(group, group->values.items[i], factors);
    return INGOT_OK;
}

Status equalize_layers(Network *network) {
    SCOPED(group_free) ChannelGroup group = {network};
    TRY_ALLOC(group.visited = REGION_NEW(&network->region, bool, network->value_count));
    FOR_EACH_LAYER (layer, network)
        if (can_be_scaled(&group, layer) && !group.visited[layer->node->outputs[0]->id])
            TRY(equalize_group(&group, layer));
    return INGOT_OK;
}
