#include "passes/rewrite/rewrite.h"

#include <string.h>

#include "base/report.h"

bool succeeded(Rewrite *rewrite, Status status) {
    if (rewrite->status == INGOT_OK) rewrite->status = status;
    return rewrite->status == INGOT_OK;
}

void *rewrite_alloc(Rewrite *rewrite, int64_t count, size_t size) {
    if (rewrite->status != INGOT_OK) return NULL;
    void *block = region_alloc(&rewrite->scratch, (size_t)count, size);
    if (!block) rewrite->status = INGOT_OUT_OF_MEMORY;
    return block;
}

bool rewrite_call(Rewrite *rewrite, const Node *node, OpCall *call) {
    return succeeded(rewrite, op_call_from_node(&rewrite->scratch, node, call));
}

typedef struct RuleSweep {
    Graph *graph;
    bool typed;
    const Rule *rules;
    FoldingBudget budget;
} RuleSweep;

static Status apply_rule(RuleSweep *sweep, const Rule *rule, Node *node) {
    Rewrite rewrite = {.graph = sweep->graph,
                       .typed = sweep->typed,
                       .position = node,
                       .name = node_label(node),
                       .first_new_id = sweep->graph->values.count,
                       .budget = &sweep->budget};
    rule->apply(&rewrite, node);
    region_free(&rewrite.scratch);
    return rewrite.status;
}

static Status try_rules(RuleSweep *sweep, Node *node) {
    const int64_t work_of_a_node = 1024;
    if (cancelled_after(work_of_a_node)) return check_abandoned();
    for (const Rule *rule = sweep->rules; rule->apply && !node->removed; rule++) {
        if (rule->op && !node_is(node, rule->op)) continue;
        if (sweep->typed && !node_can_infer(node)) break;
        TRY(apply_rule(sweep, rule, node));
    }
    return INGOT_OK;
}

Status rewrite_node(Graph *graph, const Rule *rules, Node *node) {
    return try_rules(&(RuleSweep){graph, true, rules}, node);
}

Status rewrite_graph(Graph *graph, bool typed, const Rule *rules) {
    TRY(check_cancelled());
    RuleSweep sweep = {graph, typed, rules};
    FOR_EACH_NODE (node, graph)
        TRY(try_rules(&sweep, node));
    return INGOT_OK;
}

Status rewrite_graph_backwards(Graph *graph, const Rule *rules) {
    TRY(check_cancelled());
    RuleSweep sweep = {graph, true, rules};
    FOR_EACH_NODE_BACKWARDS (node, graph)
        TRY(try_rules(&sweep, node));
    return INGOT_OK;
}

void replace_output(Rewrite *rewrite, Node *node, int index, Value *value) {
    if (rewrite->status != INGOT_OK) return;
    Value *old = node->outputs[index];
    if (!rewrite->heir) rewrite->heir = value->producer;
    if (value->id >= rewrite->first_new_id && value->producer && !value_is_used(value)) {
        node_set_output(value->producer, 0, old);
        return;
    }
    if (!rewrite->heir && old->uses) rewrite->heir = old->uses->node;
    graph_replace_uses(rewrite->graph, old, value);
}

/* A node that carries on another's name does not list it again. */
static void inherit(Rewrite *rewrite, Node *node) {
    Node *heir = rewrite->heir;
    if (!heir || heir == node) return;
    if (strcmp(node_label(node), node_label(heir)) != 0) {
        succeeded(rewrite, node_absorb(rewrite->graph, heir, node));
    } else if (node->absorbed) {
        *(heir->absorbed ? &heir->last_absorbed->next : &heir->absorbed) = node->absorbed;
        heir->last_absorbed = node->last_absorbed;
        node->absorbed = node->last_absorbed = NULL;
    }
}

/* Frees weights as soon as a rule has superseded them, which keeps the peak near one copy of the model. */
void retire_node(Rewrite *rewrite, Node *node) {
    SCOPED(list_free) LIST(Node *) pending = {0};
    while (node && rewrite->status == INGOT_OK) {
        inherit(rewrite, node);
        for (int i = 0; i < node->input_count; i++) {
            Value *input = node_input(node, i);
            if (!input) continue;
            use_set(&node->inputs[i], NULL);
            value_release_if_unused(input);
            if (input->producer && !node_is_needed(input->producer))
                succeeded(rewrite, LIST_PUSH(&pending, input->producer));
        }
        graph_remove_node(rewrite->graph, node);
        node = pending.count ? pending.items[--pending.count] : NULL;
    }
}

void replace_node(Rewrite *rewrite, Node *node, Value *value) {
    replace_output(rewrite, node, 0, value);
    retire_node(rewrite, node);
}
