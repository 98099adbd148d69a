#include "quant/marks.h"

#include <math.h>
#include <string.h>

#include "ops/op.h"

/* A value shares a Concat's range, which spares a pass over it, unless that is this much wider than its own.
 */
#define WIDEST_SHARING 2.5f

static bool is_integer_node(const Network *network, const Node *node) {
    return network_is_integer(network, network_layer(network, node));
}

static bool outputs_are_quantized(const Mark *marks, const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (value_is_used(node->outputs[i]) && !marks[node->outputs[i]->id].quantized) return false;
    return true;
}

/* ---- Chains ---- */

/* Before the chains are known, any value that is moved from a layer's or from an input may be on one. */
static void trace_layers(const Network *network, Mark *marks, bool chains_known) {
    for (size_t i = 0; i < network->model->inputs.count; i++)
        marks[network->model->inputs.items[i]->id].from_layer = !chains_known;
    FOR_EACH_NODE (node, network->model) {
        bool from_layer = is_integer_node(network, node);
        int moved = network_moved_inputs(network, node);
        for (int i = 0; i < (network_is_pointwise(network, node) ? node->input_count : moved); i++) {
            const Value *input = node_input(node, i);
            if (!network_is_activation(network, input)) continue;
            const Mark *mark = &marks[input->id];
            from_layer |=
                moved && chains_known ? mark->quantized : mark->from_layer && (moved || input->producer);
        }
        for (int i = 0; i < node->output_count; i++)
            marks[node->outputs[i]->id].from_layer = from_layer;
    }
}

/* Whether quantizing the value sooner than it must be would reach what is meant to be float. */
static bool has_float_readers(const Network *network, const Mark *marks, const Value *value) {
    FOR_EACH_USE (use, value) {
        const Node *node = use->node;
        if (is_integer_node(network, node) || op_find(node->op)->flags & OP_SHAPE_ONLY) continue;
        if (network_layer(network, node) || network->in_tail[node->outputs[0]->id] ||
            (network_moved_inputs(network, node) && !outputs_are_quantized(marks, node)))
            return true;
    }
    return value->output_count > 0;
}

static void cover_chains(const Network *network, Mark *marks) {
    trace_layers(network, marks, false);
    FOR_EACH_NODE_BACKWARDS (node, network->model) {
        if (!marks[node->outputs[0]->id].from_layer || !outputs_are_quantized(marks, node)) continue;
        for (int i = 0; i < network_moved_inputs(network, node); i++)
            marks[node_input(node, i)->id].quantized |=
                !has_float_readers(network, marks, node_input(node, i));
    }
    trace_layers(network, marks, true);
}

/* ---- Other policies ---- */

/* The operand of an Add that a layer would take as its residual: the one that is computed earlier. */
static const Value *residual_of(const Network *network, const Mark *marks, const Node *node) {
    if (!node_is(node, "Add") || !network_is_pointwise(network, node) ||
        network->in_tail[node->outputs[0]->id])
        return NULL;
    const Value *a = node_input(node, 0), *b = node_input(node, 1);
    if (!network_is_activation(network, a) || !network_is_activation(network, b)) return NULL;
    bool a_fuses = marks[a->id].from_layer && value_only_reader(a),
         b_fuses = marks[b->id].from_layer && value_only_reader(b);
    if (a_fuses && b_fuses) return a->id < b->id ? a : b;
    return a_fuses ? b : b_fuses ? a : NULL;
}

static void cover_residuals(const Network *network, Mark *marks) {
    FOR_EACH_NODE (node, network->model) {
        const Value *residual = residual_of(network, marks, node);
        if (residual && marks[residual->id].from_layer) marks[residual->id].quantized = true;
    }
}

static void cover_everything(const Network *network, Mark *marks) {
    for (size_t id = 0; id < network->value_count; id++) {
        const Value *value = network->model->values.items[id];
        if (!network_is_activation(network, value) || !value_is_used(value)) continue;
        const Node *reader = value_only_reader(value), *producer = value->producer;
        bool is_clamped = node_is(reader, "Relu") || node_is(reader, "Clip");
        bool ends_layer = is_integer_node(network, producer) ||
                          ((node_is(producer, "Relu") || node_is(producer, "Clip")) &&
                           is_integer_node(network, node_input(producer, 0)->producer));
        if (is_clamped && is_integer_node(network, producer)) continue;
        bool is_float = network->in_tail[id] && !ends_layer;
        marks[id].wide = is_float && network->policy.wide_tail;
        marks[id].quantized |= !is_float || marks[id].wide;
    }
}

static void widen_around(const Network *network, const QuantLayer *layer, Mark *marks) {
    const Value *output = layer->node->outputs[0];
    if (!marks[output->id].quantized && value_only_reader(output))
        output = value_only_reader(output)->outputs[0];
    marks[network_source(network, layer)->id].wide = marks[output->id].wide = true;
}

void marks_place(const Network *network, Mark *marks) {
    memset(marks, 0, network->value_count * sizeof(Mark));
    FOR_EACH_LAYER (layer, network)
        if (network_is_integer(network, layer)) marks[network_source(network, layer)->id].quantized = true;
    switch (network->policy.coverage) {
    case COVER_CHAINS: cover_chains(network, marks); break;
    case COVER_LAYER_INPUTS:
        trace_layers(network, marks, false);
        cover_residuals(network, marks);
        break;
    case COVER_EVERYTHING: cover_everything(network, marks); break;
    }
    FOR_EACH_LAYER (layer, network)
        if (network_is_integer(network, layer) && layer->reason != NOT_FLOAT)
            widen_around(network, layer, marks);
}

bool marks_reads_integers(const Network *network, const Mark *marks, const Use *use) {
    const Node *node = use->node;
    const QuantLayer *layer = network_layer(network, node);
    if (node_is(node, "Pad")) layer = network_layer(network, value_only_reader(node->outputs[0]));
    if (network_is_integer(network, layer) && network_source(network, layer) == use->value) return true;
    if (layer && (layer->reason == FLOAT_ASKED || layer->reason == FLOAT_SENSITIVE)) return false;
    switch (network->policy.coverage) {
    case COVER_CHAINS:
        return marks[use->value->id].from_layer ||
               (network_moved_inputs(network, node) && outputs_are_quantized(marks, node));
    case COVER_LAYER_INPUTS: return residual_of(network, marks, node) == use->value;
    case COVER_EVERYTHING: break;
    }
    return true;
}

/* ---- Sharing ranges ---- */

static Mark *root_of(Mark *marks, uint32_t id) {
    while (marks[id].parent != id)
        id = marks[id].parent = marks[marks[id].parent].parent;
    return &marks[id];
}

static float width_of(Range range) {
    return range.high - range.low;
}

static void join(Mark *marks, const Value *a, const Value *b, bool always) {
    Mark *first = root_of(marks, a->id), *second = root_of(marks, b->id);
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
static void join_through(const Network *network, Mark *marks, bool concats) {
    FOR_EACH_NODE (node, network->model) {
        if (node_is(node, "Concat") != concats) continue;
        for (int i = 0; i < network_moved_inputs(network, node); i++)
            for (int j = 0; j < node->output_count; j++)
                if (marks[node_input(node, i)->id].quantized && marks[node->outputs[j]->id].quantized)
                    join(marks, node_input(node, i), node->outputs[j], !concats);
    }
}

void marks_share(const Network *network, const Range *ranges, Mark *marks) {
    for (uint32_t id = 0; id < network->value_count; id++) {
        marks[id].parent = id;
        marks[id].range = ranges[id];
        bool has_wish = marks[id].quantized && !is_only_moved(network, network->model->values.items[id]);
        marks[id].finest = has_wish ? width_of(ranges[id]) : INFINITY;
    }
    join_through(network, marks, false);
    join_through(network, marks, true);
    Type narrow = network->policy.activations, wide = narrow == INGOT_INT8 ? INGOT_INT16 : INGOT_UINT16;
    for (uint32_t id = 0; id < network->value_count; id++) {
        const Mark *root = root_of(marks, id);
        marks[id].grid = grid_for_range(root->range, root->wide ? wide : narrow);
    }
}
