/* Cutting a model at given values. */
#include <stdio.h>

#include "edit/graph_edits.h"

static bool reads_any(const Node *node, const bool *marked) {
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && marked[node_input(node, i)->id]) return true;
    return false;
}

static bool writes_any(const Node *node, const bool *marked) {
    for (int i = 0; i < node->output_count; i++)
        if (marked[node->outputs[i]->id]) return true;
    return false;
}

static Status mark(const Graph *model, Value *const *values, size_t count, Region *region, bool **marked) {
    TRY_ALLOC(*marked = REGION_NEW(region, bool, model->values.count));
    for (size_t i = 0; i < count; i++)
        (*marked)[values[i]->id] = true;
    return INGOT_OK;
}

Status find_dependents(const Graph *model, Value *const *roots, size_t count, Region *region,
                       bool **depends) {
    TRY(mark(model, roots, count, region, depends));
    FOR_EACH_NODE (node, model)
        if (reads_any(node, *depends))
            for (int i = 0; i < node->output_count; i++)
                (*depends)[node->outputs[i]->id] = true;
    return INGOT_OK;
}

/* The inputs that the starts are computed from, apart from those that are starts themselves. */
static Status find_removed_inputs(const Graph *model, const Values *starts, const bool *is_start,
                                  Region *region, Values *removed) {
    bool *feeds;
    TRY(mark(model, starts->items, starts->count, region, &feeds));
    FOR_EACH_NODE_BACKWARDS (node, model)
        if (writes_any(node, feeds))
            for (int i = 0; i < node->input_count; i++)
                if (node_input(node, i)) feeds[node_input(node, i)->id] = true;
    TRY_ALLOC(removed->items = REGION_NEW(region, Value *, model->inputs.count));
    for (size_t i = 0; i < model->inputs.count; i++) {
        Value *input = model->inputs.items[i];
        if (feeds[input->id] && !is_start[input->id]) removed->items[removed->count++] = input;
    }
    return INGOT_OK;
}

static Status replace_outputs(Graph *model, const Values *ends) {
    graph_clear_outputs(model);
    for (size_t i = 0; i < ends->count; i++)
        TRY(graph_add_output(model, ends->items[i]->name, ends->items[i]));
    return INGOT_OK;
}

/* The node stays, for its other outputs. */
static Status detach(Graph *model, Value *value) {
    Node *node = value->producer;
    for (int i = 0; node && i < node->output_count; i++) {
        if (node->outputs[i] != value) continue;
        Value *spare = graph_add_value(model, "");
        TRY_ALLOC(spare);
        node_set_output(node, i, spare);
    }
    return INGOT_OK;
}

/* Lists the values from before the cut that nodes after it read. */
static void list_crossings(const Graph *model, bool *lost, const bool *after, char *text, size_t capacity) {
    size_t length = 0;
    FOR_EACH_NODE (node, model)
        for (int i = 0, reads = writes_any(node, after); reads && i < node->input_count; i++) {
            const Value *value = node_input(node, i);
            if (!value || !lost[value->id] || after[value->id] || length >= capacity) continue;
            lost[value->id] = false;
            while (!*value->name && value->producer && node_input(value->producer, 0))
                value = node_input(value->producer, 0);
            length +=
                (size_t)snprintf(text + length, capacity - length, "%s'%s'", length ? ", " : "", value->name);
        }
}

static Status check_outputs(const Graph *model, const Values *starts, const Values *removed, Region *region) {
    bool *lost, *after;
    TRY(find_dependents(model, removed->items, removed->count, region, &lost));
    TRY(find_dependents(model, starts->items, starts->count, region, &after));
    for (size_t i = 0; i < model->outputs.count; i++) {
        const GraphOutput *output = &model->outputs.items[i];
        if (!lost[output->value->id]) continue;
        if (!after[output->value->id])
            return FAIL(INGOT_BAD_OPTION,
                        "output '%s' does not come after the start, and needs an input that the cut removes; "
                        "start earlier, or choose the outputs with --end",
                        output->name);
        char crossings[1024] = "";
        list_crossings(model, lost, after, crossings, sizeof crossings);
        return FAIL(
            INGOT_BAD_OPTION,
            "output '%s' depends on what the cut removes; add to --start the other tensors that cross "
            "it: %s",
            output->name, crossings);
    }
    return INGOT_OK;
}

/* The starts come first, in their own order. */
static Status replace_inputs(Graph *model, const Values *starts, const bool *is_start, Region *region) {
    size_t count = model->inputs.count;
    Value **former = region_copy(region, model->inputs.items, count, sizeof(Value *));
    TRY_ALLOC(former);
    model->inputs.count = 0;
    for (size_t i = 0; i < starts->count; i++) {
        if (!value_is_used(starts->items[i]))
            return FAIL(INGOT_BAD_OPTION,
                        "no output depends on the start '%s'; leave it out, or choose another with --end",
                        starts->items[i]->name);
        TRY(LIST_PUSH(&model->inputs, starts->items[i]));
    }
    for (size_t i = 0; i < count; i++)
        if (!is_start[former[i]->id] && value_is_used(former[i])) TRY(LIST_PUSH(&model->inputs, former[i]));
    return INGOT_OK;
}

Status edit_cut(Graph *model, const Values *starts, const Values *ends) {
    SCOPED(region_free) Region region = {0};
    bool *is_start;
    Values removed = {0};
    TRY(mark(model, starts->items, starts->count, &region, &is_start));
    TRY(find_removed_inputs(model, starts, is_start, &region, &removed));
    if (ends->count) TRY(replace_outputs(model, ends));
    for (size_t i = 0; i < starts->count; i++)
        TRY(detach(model, starts->items[i]));
    graph_remove_dead(model);
    TRY(check_outputs(model, starts, &removed, &region));
    return replace_inputs(model, starts, is_start, &region);
}
