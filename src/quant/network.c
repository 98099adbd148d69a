#include "quant/network.h"

#include <fnmatch.h>
#include <string.h>

#include "base/report.h"
#include "passes/rewrite/match.h"
#include "passes/specialize.h"

enum {
    /* Between float operators, a layer that multiplies each input less often than this loses more by
     * quantizing it than it gains. */
    WORTHWHILE_REUSE = 32
};

/* ---- Questions ---- */

bool network_is_activation(const Network *network, const Value *value) {
    return value && value->id < network->value_count && network->tensors[value->id].type == INGOT_FLOAT32;
}

QuantLayer *network_layer(const Network *network, const Node *node) {
    return node && node->outputs[0]->id < network->value_count ? network->layer_of[node->outputs[0]->id]
                                                               : NULL;
}

static bool was_returned(const QuantLayer *layer) {
    return layer->reason == FLOAT_ASKED || layer->reason == FLOAT_SENSITIVE;
}

bool network_is_integer(const Network *network, const QuantLayer *layer) {
    return layer && (layer->reason == NOT_FLOAT || (network->policy.wide_fallback && was_returned(layer)));
}

double network_float_share(const Network *network, bool only_returned) {
    double macs = 0;
    FOR_EACH_LAYER (layer, network)
        if (only_returned ? was_returned(layer) : !network_is_integer(network, layer)) macs += layer->macs;
    return macs > 0 ? macs / network->macs : 0;
}

const QuantLayer *network_noisiest_layer(const Network *network) {
    const QuantLayer *noisiest = NULL;
    FOR_EACH_LAYER (layer, network)
        if (layer->reason == NOT_FLOAT && (!noisiest || layer->noise > noisiest->noise)) noisiest = layer;
    return noisiest;
}

static bool pads_with_zeros(const Node *node) {
    float fill = 0;
    return node_is(node, "Pad") && !strcmp(attribute_string(node, "mode", "constant"), "constant") &&
           (!node_input(node, 2) || scalar_of(node_input(node, 2), &fill)) && fill == 0;
}

Value *network_source(const Network *network, const QuantLayer *layer) {
    Value *input = node_input(layer->node, 0);
    bool absorbs_padding = network->policy.coverage == COVER_CHAINS && node_is(layer->node, "Conv") &&
                           pads_with_zeros(sole_producer(input));
    return absorbs_padding ? node_input(input->producer, 0) : input;
}

static bool only_moves(const Node *node) {
    if (node_is(node, "Resize"))
        return !strcmp(attribute_string(node, "mode", "nearest"), "nearest") && !resize_crops(node);
    if (node_is(node, "MaxPool")) return only_first_output_is_used(node);
    return op_find(node->op)->flags & OP_RESHAPES ||
           NODE_IS_ANY(node, "Transpose", "Slice", "Split", "Concat", "DepthToSpace", "SpaceToDepth");
}

int network_moved_inputs(const Network *network, const Node *node) {
    if (!node || !only_moves(node) || !network_is_activation(network, node->outputs[0])) return 0;
    int count = node_is(node, "Concat") ? node->input_count : 1;
    for (int i = 0; i < count; i++)
        if (!network_is_activation(network, node_input(node, i))) return 0;
    return count;
}

bool network_is_pointwise(const Network *network, const Node *node) {
    if (!(op_find(node->op)->flags & OP_ELEMENTWISE) || !network_is_activation(network, node->outputs[0]))
        return false;
    const Shape *shape = &network->tensors[node->outputs[0]->id].shape;
    for (int i = 0; i < node->input_count; i++)
        if (network_is_activation(network, node_input(node, i)) &&
            !shape_equal(&network->tensors[node_input(node, i)->id].shape, shape))
            return false;
    return true;
}

float layer_largest_weight(const QuantLayer *layer, int64_t row) {
    const float *weights = node_input(layer->node, 1)->tensor.data;
    float largest = 0;
    for (int64_t column = 0; column < layer->columns; column++) {
        float size = fabsf(weights[layer_weight_index(layer, row, column)]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

bool layer_has_simple_bias(const QuantLayer *layer) {
    const Node *node = layer->node;
    const Value *bias = node_input(node, 2);
    if (node_is(node, "MatMul") || attribute_float(node, "alpha", 1) != 1 ||
        attribute_float(node, "beta", 1) != 1)
        return false;
    return !bias ||
           (is_float_constant(bias) && rank_of(bias) > 0 && shape_count(shape_of(bias)) == layer->rows &&
            shape_of(bias)->dims[rank_of(bias) - 1] == layer->rows);
}

/* ---- Layers ---- */

static bool describe_weights(QuantLayer *layer) {
    const Node *node = layer->node;
    const Value *weights = node_input(node, 1);
    if (!is_float_constant(weights) || shape_count(shape_of(weights)) == 0) return false;
    const Shape *shape = shape_of(weights);
    bool convolves = node_is(node, "Conv") && shape->rank <= 4;
    bool multiplies = (node_is(node, "MatMul") || node_is(node, "Gemm")) && shape->rank == 2 &&
                      !attribute_int(node, "transA", 0);
    if (!convolves && !multiplies) return false;
    layer->column_major = multiplies && !attribute_int(node, "transB", 0);
    layer->rows = shape->dims[layer->column_major];
    layer->columns = shape_count(shape) / layer->rows;
    layer->groups = attribute_int(node, "group", 1);
    return true;
}

/* `typed` is the specialized model. */
static double count_macs(const Graph *typed, const Node *node) {
    const Shape *input = shape_of(typed->values.items[node_input(node, 0)->id]);
    const Shape *weights = shape_of(typed->values.items[node_input(node, 1)->id]);
    const Shape *output = shape_of(typed->values.items[node->outputs[0]->id]);
    if (!shape_is_known(input) || !shape_is_known(weights) || !shape_is_known(output)) return 0;
    if (node_is(node, "Conv") || node_is(node, "ConvTranspose"))
        return (double)shape_count(node_is(node, "Conv") ? output : input) *
               (double)shape_product(weights, 1, weights->rank);
    return (double)shape_count(output) *
           (double)input->dims[attribute_int(node, "transA", 0) ? 0 : input->rank - 1];
}

static Status list_layers(Network *network, const Graph *typed) {
    FOR_EACH_NODE (node, network->model) {
        if (!NODE_IS_ANY(node, "Conv", "ConvTranspose", "Gemm", "MatMul")) continue;
        QuantLayer layer = {node, .macs = count_macs(typed, node)};
        bool is_computed = network_is_activation(network, node->outputs[0]);
        if (!is_computed && layer.macs > 0) continue; /* it folds into a constant */
        if (layer.macs == 0 || !network_is_activation(network, node_input(node, 0)) ||
            !describe_weights(&layer))
            layer.reason = FLOAT_UNSUPPORTED;
        network->macs += layer.macs;
        TRY(LIST_PUSH(&network->layers, layer));
    }
    FOR_EACH_LAYER (layer, network)
        network->layer_of[layer->node->outputs[0]->id] = layer;
    return INGOT_OK;
}

static void copy_shapes(Network *network, const Graph *typed) {
    for (size_t id = 0; id < network->value_count; id++) {
        const Value *value = typed->values.items[id];
        bool is_computed = !value_is_constant(value) && (value_is_used(value) || value->producer);
        if (is_computed && shape_is_known(shape_of(value)))
            network->tensors[id] = (Tensor){value->tensor.type, value->tensor.shape};
    }
}

/* ---- The tail ---- */

static void flag_tail(Network *network) {
    memset(network->in_tail, true, network->value_count);
    FOR_EACH_NODE_BACKWARDS (node, network->model) {
        bool leads_on = network_is_integer(network, network_layer(network, node));
        for (int i = 0; i < node->output_count; i++)
            leads_on |= !network->in_tail[node->outputs[i]->id];
        for (int i = 0; leads_on && !(op_find(node->op)->flags & OP_SHAPE_ONLY) && i < node->input_count; i++)
            if (node_input(node, i)) network->in_tail[node_input(node, i)->id] = false;
    }
}

/* A last layer that reads a softmax takes an expectation, as in decoding a box's sides. */
static void find_tail(Network *network) {
    flag_tail(network);
    FOR_EACH_LAYER (layer, network) {
        const Value *input = node_input(layer->node, 0);
        while (network_moved_inputs(network, input->producer) == 1)
            input = node_input(input->producer, 0);
        if (layer->reason == NOT_FLOAT && network->in_tail[layer->node->outputs[0]->id] &&
            node_is(input->producer, "Softmax"))
            layer->reason = FLOAT_TAIL;
    }
    flag_tail(network);
}

/* ---- Layers that are alone among float operators ---- */

static bool links_layers(const Network *network, const Node *node) {
    return network_is_pointwise(network, node) || network_moved_inputs(network, node) ||
           pads_with_zeros(node);
}

static Status find_lone_layers(Network *network) {
    bool *follows = REGION_NEW(&network->region, bool, 2 * network->value_count);
    TRY_ALLOC(follows);
    bool *precedes = follows + network->value_count;
    FOR_EACH_NODE (node, network->model) {
        bool is_linked = network_is_integer(network, network_layer(network, node));
        for (int i = 0; links_layers(network, node) && i < node->input_count; i++)
            is_linked |= node_input(node, i) && follows[node_input(node, i)->id];
        for (int i = 0; i < node->output_count; i++)
            follows[node->outputs[i]->id] = is_linked;
    }
    FOR_EACH_NODE_BACKWARDS (node, network->model) {
        bool is_linked = network_is_integer(network, network_layer(network, node));
        for (int i = 0; links_layers(network, node) && i < node->output_count; i++)
            is_linked |= precedes[node->outputs[i]->id];
        for (int i = 0; is_linked && i < node->input_count; i++)
            if (node_input(node, i)) precedes[node_input(node, i)->id] = true;
    }
    FOR_EACH_LAYER (layer, network) {
        const Value *input = node_input(layer->node, 0);
        bool is_whole_model = !input->producer && network->in_tail[layer->node->outputs[0]->id];
        if (layer->reason == NOT_FLOAT && !is_whole_model && !follows[input->id] &&
            !precedes[layer->node->outputs[0]->id] &&
            layer->macs < WORTHWHILE_REUSE * (double)shape_count(&network->tensors[input->id].shape))
            layer->reason = FLOAT_FASTER;
    }
    return INGOT_OK;
}

Status network_analyze(Graph *model, const QuantPolicy *policy, const Tensor *sample, Network *network) {
    *network = (Network){.model = model, .policy = *policy, .value_count = model->values.count};
    TRY_ALLOC(network->tensors = REGION_NEW(&network->region, Tensor, network->value_count));
    TRY_ALLOC(network->in_tail = REGION_NEW(&network->region, bool, network->value_count));
    TRY_ALLOC(network->layer_of = REGION_NEW(&network->region, QuantLayer *, network->value_count));
    TRY_ALLOC(network->annotations = REGION_NEW(&network->region, QuantAnnotation, network->value_count));
    SCOPED_POINTER(graph_destroy) Graph *typed = NULL, *rest = NULL;
    TRY(specialize(model, sample, &typed, &rest));
    copy_shapes(network, typed);
    TRY(list_layers(network, typed));
    find_tail(network);
    return policy->coverage == COVER_CHAINS ? find_lone_layers(network) : INGOT_OK;
}

void network_free(Network *network) {
    FOR_EACH_LAYER (layer, network) {
        moments_free(&layer->moments);
        blob_release(layer->integers);
        blob_release(layer->scales);
        blob_release(layer->bias);
    }
    LIST_FREE(&network->layers);
    region_free(&network->region);
}

/* ---- --keep-float ---- */

static bool name_matches(const char *pattern, const char *name, bool in_part) {
    return in_part ? strstr(name, pattern) != NULL : !strcmp(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

static bool node_matches(const char *pattern, const Node *node, bool in_part) {
    for (const Origin *origin = node->absorbed; origin; origin = origin->next)
        if (name_matches(pattern, origin->name, in_part)) return true;
    return name_matches(pattern, node->name, in_part) ||
           name_matches(pattern, node->outputs[0]->name, in_part) || !strcmp(pattern, node->op);
}

/* A pattern that is no node's whole name may be a part of some. */
static Status keep_matching(Network *network, const char *pattern) {
    size_t nodes = 0, layers = 0;
    for (int in_part = 0; in_part < 2 && nodes == 0; in_part++)
        FOR_EACH_NODE (node, network->model) {
            if (!node_matches(pattern, node, in_part)) continue;
            QuantLayer *layer = network_layer(network, node);
            nodes++;
            layers += layer != NULL;
            if (layer && layer->reason == NOT_FLOAT) layer->reason = FLOAT_ASKED;
        }
    if (nodes == 0)
        return FAIL(INGOT_BAD_OPTION, "--keep-float '%s' matches no node; `ingot inspect` lists them",
                    pattern);
    if (layers == 0)
        report_warning("--keep-float '%s' matches no convolution or matmul, so it changes nothing", pattern);
    return INGOT_OK;
}

Status network_keep_float(Network *network, const Texts *patterns) {
    for (size_t i = 0; i < patterns->count; i++)
        TRY(keep_matching(network, patterns->items[i]));
    return INGOT_OK;
}
