#include "quant/compared.h"

#include "ops/op.h"

enum {
    MOST_PARTS = 8 /* of a Concat that are compared one by one */
};

typedef struct Chooser {
    const Network *network;
    ComparedValues *compared;
    bool *seen; /* by id */
} Chooser;

static Status compare_once(Chooser *chooser, const Value *value, const Value *whole) {
    if (chooser->seen[value->id] || !network_is_activation(chooser->network, value)) return INGOT_OK;
    chooser->seen[value->id] = true;
    TRY(LIST_PUSH(&chooser->compared->wholes, whole->id));
    return LIST_PUSH(&chooser->compared->ids, value->id);
}

/* A Concat may join boxes of 0-640 with scores of 0-1, whose errors would not show in the whole, so its
 * parts are compared instead. */
static Status compare_parts(Chooser *chooser, const Value *value) {
    const Network *network = chooser->network;
    const Value *whole = value;
    while ((network_moved_inputs(network, whole->producer) == 1 && whole->producer->output_count == 1 &&
            (op_find(whole->producer->op)->flags & OP_RESHAPES || node_is(whole->producer, "Transpose"))) ||
           node_is(whole->producer, "Cast"))
        whole = node_input(whole->producer, 0);
    const Node *concat = whole->producer;
    if (!node_is(concat, "Concat") || !network_moved_inputs(network, concat) ||
        concat->input_count > MOST_PARTS)
        return compare_once(chooser, network_is_activation(network, value) ? value : whole, value);
    for (int i = 0; i < concat->input_count; i++)
        TRY(compare_once(chooser, node_input(concat, i), value));
    return INGOT_OK;
}

/* What follows a selection jumps, in order or in size, so what goes into it is compared instead. */
static Status choose_compared(Chooser *chooser, bool *selected) {
    const Network *network = chooser->network;
    FOR_EACH_NODE (node, network->model) {
        bool leaps =
            NODE_IS_ANY(node, "TopK", "NonMaxSuppression", "NonZero", "ArgMax", "ArgMin", "Compress") &&
            network->in_tail[node->outputs[0]->id];
        for (int i = 0; i < node->input_count; i++)
            leaps |= node_input(node, i) && !value_is_constant(node_input(node, i)) &&
                     selected[node_input(node, i)->id];
        for (int i = 0; i < node->output_count; i++)
            selected[node->outputs[i]->id] = leaps;
        for (int i = 0; leaps && i < node->input_count; i++)
            if (network_is_activation(network, node_input(node, i)) && !selected[node_input(node, i)->id])
                TRY(compare_parts(chooser, node_input(node, i)));
    }
    for (size_t i = 0; i < network->model->outputs.count; i++)
        if (!selected[network->model->outputs.items[i].value->id])
            TRY(compare_parts(chooser, network->model->outputs.items[i].value));
    FOR_EACH_LAYER (layer, network)
        if (chooser->compared->ids.count == 0 && network->in_tail[layer->node->outputs[0]->id])
            TRY(compare_once(chooser, layer->node->outputs[0], layer->node->outputs[0]));
    return INGOT_OK;
}

Status compared_values_choose(Network *network, ComparedValues *compared) {
    size_t count = network->model->values.count;
    bool *flags = REGION_NEW(&network->region, bool, 2 * count);
    TRY_ALLOC(flags);
    return choose_compared(&(Chooser){network, compared, flags}, flags + count);
}

void compared_values_free(ComparedValues *compared) {
    LIST_FREE(&compared->ids);
    LIST_FREE(&compared->wholes);
}
