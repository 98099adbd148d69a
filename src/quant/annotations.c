/* Which values are quantized, with which parameters, and who reads them so. */
#include <math.h>

#include "ops/op.h"
#include "quant/steps.h"

/* A value shares a Concat's range, which spares a pass over it, unless that is this many times its own. */
#define WIDEST_SHARING 2.5f

static bool is_integer_node(const Network *network, const Node *node) {
    return network_is_integer(network, network_layer(network, node));
}

static bool outputs_are_quantized(const Network *network, const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]) && !annotation_of(network, node->outputs[i])->quantized)
            return false;
    return true;
}

/* ---- Chains ---- */

/* Before the chains are known, any value that is moved from a layer's or from an input may be on one. */
static void trace_layers(const Network *network, bool chains_known) {
    for (size_t i = 0; i < network->model->inputs.count; i++)
        annotation_of(network, network->model->inputs.items[i])->from_layer = !chains_known;
    FOR_EACH_NODE (node, network->model) {
        bool from_layer = is_integer_node(network, node);
        int moved = network_moved_inputs(network, node);
        for (int i = 0; i < (network_is_pointwise(network, node) ? node->input_count : moved); i++) {
            const Value *input = node_input(node, i);
            if (!network_is_activation(network, input)) continue;
            const QuantAnnotation *annotation = annotation_of(network, input);
            from_layer |= moved && chains_known ? annotation->quantized
                                                : annotation->from_layer && (moved || input->producer);
        }
        for (int i = 0; i < node->output_count; i++)
            annotation_of(network, node->outputs[i])->from_layer = from_layer;
    }
}

/* Whether quantizing the value sooner than it must be would reach what is meant to be float. */
static bool has_float_readers(const Network *network, const Value *value) {
    FOR_EACH_USE (use, value) {
        const Node *node = use->node;
        if (is_integer_node(network, node) || op_find(node->op)->flags & OP_SHAPE_ONLY) continue;
        if (network_layer(network, node) || network->in_tail[node->outputs[0]->id] ||
            (network_moved_inputs(network, node) && !outputs_are_quantized(network, node)))
            return true;
    }
    return value->output_count > 0;
}

static void cover_chains(const Network *network) {
    trace_layers(network, false);
    FOR_EACH_NODE_BACKWARDS (node, network->model) {
        if (!annotation_of(network, node->outputs[0])->from_layer || !outputs_are_quantized(network, node))
            continue;
        for (int i = 0; i < network_moved_inputs(network, node); i++)
            annotation_of(network, node_input(node, i))->quantized |=
                !has_float_readers(network, node_input(node, i));
    }
    trace_layers(network, true);
}

/* ---- Other policies ---- */

/* The operand of an Add that a layer would take as its residual: the one that is computed earlier. */
static const Value *residual_of(const Network *network, const Node *node) {
    if (!node_is(node, "Add") || !network_is_pointwise(network, node) ||
        network->in_tail[node->outputs[0]->id])
        return NULL;
    const Value *a = node_input(node, 0), *b = node_input(node, 1);
    if (!network_is_activation(network, a) || !network_is_activation(network, b)) return NULL;
    bool a_fuses = annotation_of(network, a)->from_layer && value_only_reader(a),
         b_fuses = annotation_of(network, b)->from_layer && value_only_reader(b);
    if (a_fuses && b_fuses) return a->id < b->id ? a : b;
    return a_fuses ? b : b_fuses ? a : NULL;
}

static void cover_residuals(const Network *network) {
    trace_layers(network, false);
    FOR_EACH_NODE (node, network->model) {
        const Value *residual = residual_of(network, node);
        if (residual && annotation_of(network, residual)->from_layer)
            annotation_of(network, residual)->quantized = true;
    }
}

static void cover_everything(const Network *network) {
    for (size_t id = 0; id < network->value_count; id++) {
        const Value *value = network->model->values.items[id];
        if (!network_is_activation(network, value) || !value_is_used(value)) continue;
        const Node *reader = value_only_reader(value), *producer = value->producer;
        bool ends_layer = is_integer_node(network, producer) ||
                          (NODE_IS_ANY(producer, "Relu", "Clip") &&
                           is_integer_node(network, node_input(producer, 0)->producer));
        if (NODE_IS_ANY(reader, "Relu", "Clip") && is_integer_node(network, producer)) continue;
        bool is_float = network->in_tail[id] && !ends_layer;
        network->annotations[id].wide = is_float && network->policy.wide_tail;
        network->annotations[id].quantized |= !is_float || network->annotations[id].wide;
    }
}

static void widen_around(const Network *network, const QuantLayer *layer) {
    const Value *output = layer->node->outputs[0];
    if (!annotation_of(network, output)->quantized && value_only_reader(output))
        output = value_only_reader(output)->outputs[0];
    annotation_of(network, network_source(network, layer))->wide = true;
    annotation_of(network, output)->wide = true;
}

void annotations_place(const Network *network) {
    for (QuantAnnotation *a = network->annotations; a < network->annotations + network->value_count; a++)
        a->quantized = a->from_layer = a->wide = false;
    FOR_EACH_LAYER (layer, network)
        if (network_is_integer(network, layer))
            annotation_of(network, network_source(network, layer))->quantized = true;
    switch (network->policy.coverage) {
    case COVER_CHAINS: cover_chains(network); break;
    case COVER_LAYER_INPUTS: cover_residuals(network); break;
    case COVER_EVERYTHING: cover_everything(network); break;
    }
    FOR_EACH_LAYER (layer, network)
        if (network_is_integer(network, layer) && layer->reason != NOT_FLOAT) widen_around(network, layer);
}

bool use_reads_quantized(const Network *network, const Use *use) {
    const Node *node = use->node;
    const QuantLayer *layer = network_layer(network, node);
    if (node_is(node, "Pad")) layer = network_layer(network, value_only_reader(node->outputs[0]));
    if (network_is_integer(network, layer) && network_source(network, layer) == use->value) return true;
    if (layer && (layer->reason == FLOAT_ASKED || layer->reason == FLOAT_SENSITIVE)) return false;
    switch (network->policy.coverage) {
    case COVER_CHAINS:
        return annotation_of(network, use->value)->from_layer ||
               (network_moved_inputs(network, node) && outputs_are_quantized(network, node));
    case COVER_LAYER_INPUTS: return residual_of(network, node) == use->value;
    case COVER_EVERYTHING: break;
    }
    return true;
}

/* ---- Sharing ranges ---- */

static QuantAnnotation *root_of(const Network *network, uint32_t id) {
    QuantAnnotation *all = network->annotations;
    while (all[id].parent != id)
        id = all[id].parent = all[all[id].parent].parent;
    return &all[id];
}

static float width_of(Range range) {
    return range.high - range.low;
}

static void join(const Network *network, const Value *a, const Value *b, bool always) {
    QuantAnnotation *first = root_of(network, a->id), *second = root_of(network, b->id);
    Range range = range_union(first->range, second->range);
    float finest = fminf(first->finest, second->finest);
    if (!always && width_of(range) > WIDEST_SHARING * finest) return;
    second->parent = first->parent;
    first->range = range;
    first->finest = finest;
    first->wide |= second->wide;
}

static bool is_only_moved(const Network *network, const Value *value) {
    FOR_EACH_USE (use, value)
        if (!network_moved_inputs(network, use->node)) return false;
    return true;
}

/* Views must share; Concats are asked once those have. */
static void join_through(const Network *network, bool concats) {
    FOR_EACH_NODE (node, network->model) {
        if (node_is(node, "Concat") != concats) continue;
        for (int i = 0; i < network_moved_inputs(network, node); i++)
            for (int j = 0; j < node->output_count; j++)
                if (annotation_of(network, node_input(node, i))->quantized &&
                    annotation_of(network, node->outputs[j])->quantized)
                    join(network, node_input(node, i), node->outputs[j], !concats);
    }
}

void annotations_choose_params(const Network *network) {
    for (uint32_t id = 0; id < network->value_count; id++) {
        QuantAnnotation *annotation = &network->annotations[id];
        annotation->quantized &= annotation->histogram != NULL;
        annotation->parent = id;
        annotation->range = annotation->own_range;
        bool has_wish = annotation->quantized && !is_only_moved(network, network->model->values.items[id]);
        annotation->finest = has_wish ? width_of(annotation->range) : INFINITY;
    }
    join_through(network, false);
    join_through(network, true);
    Type narrow = network->policy.activations, wide = narrow == INGOT_INT8 ? INGOT_INT16 : INGOT_UINT16;
    for (uint32_t id = 0; id < network->value_count; id++) {
        const QuantAnnotation *root = root_of(network, id);
        network->annotations[id].params = params_for_range(root->range, root->wide ? wide : narrow);
    }
}
