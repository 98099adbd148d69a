/* Lists all the operators and attributes that a model needs and Ingot lacks in one message, so that nobody
 * finds out one node at a time. */
#include <stdio.h>
#include <string.h>

#include "onnx/onnx.h"
#include "onnx/reader.h"
#include "ops/op.h"

enum {
    NAMED_NODES = 3,
    LINE_CAPACITY = 700,
    LIST_CAPACITY = MESSAGE_CAPACITY - 1000 /* leaves room for the path and the remedy */
};

/* The nodes of one operator that are refused for the same reason. */
typedef struct RefusalGroup {
    const char *op, *reason; /* no reason if the operator is unknown */
    const char *names[NAMED_NODES];
    size_t count;
} RefusalGroup;

typedef struct Refusals {
    Region region;
    LIST(RefusalGroup *) groups;
    Map index;
    size_t nodes;
} Refusals;

static Status record(Refusals *refusals, const Node *node, const char *reason) {
    const char *key = region_format(&refusals->region, "%s %s", node->op, reason ? reason : "");
    TRY_ALLOC(key);
    RefusalGroup *group = map_get(&refusals->index, key);
    if (!group) {
        TRY_ALLOC(group = REGION_NEW(&refusals->region, RefusalGroup, 1));
        *group = (RefusalGroup){node->op, reason ? key + strlen(node->op) + 1 : NULL};
        TRY(map_put(&refusals->index, key, group));
        TRY(LIST_PUSH(&refusals->groups, group));
    }
    if (group->count < NAMED_NODES) group->names[group->count] = node_label(node);
    group->count++;
    refusals->nodes++;
    return INGOT_OK;
}

static Status check_node(Refusals *refusals, const Node *node) {
    /* The table also has Ingot's internal operators, which trust their operands and so are not for models. */
    if (strchr(node->op, '.') || !op_find(node->op)) return record(refusals, node, NULL);
    const char *refusal = attribute_string(node, REFUSAL_ATTRIBUTE, NULL);
    if (refusal) return record(refusals, node, refusal);
    Status status = op_check(node);
    if (status == INGOT_UNSUPPORTED) return record(refusals, node, ingot_error_message());
    TRY_IN(status, "node '%s' (%s)", node_label(node), node->op);
    return INGOT_OK;
}

static Status check_graph(Refusals *refusals, const Graph *graph) {
    FOR_EACH_NODE (node, graph) {
        TRY(check_node(refusals, node));
        for (const Attribute *attribute = node->attributes; attribute; attribute = attribute->next)
            if (attribute->kind == ATTRIBUTE_GRAPH) TRY(check_graph(refusals, attribute->graph));
    }
    return INGOT_OK;
}

/* The precisions keep a line within LINE_CAPACITY. */
static size_t describe(const RefusalGroup *group, size_t named, char *line) {
    int length =
        sprintf(line, "\n  %.80s (%zu node%s:", group->op, group->count, group->count == 1 ? "" : "s");
    for (size_t i = 0; i < named && i < group->count; i++)
        length += sprintf(line + length, "%s '%.100s'", i ? "," : "", group->names[i]);
    length += sprintf(line + length, "%s)", group->count > named ? ", ..." : "");
    if (group->reason) length += sprintf(line + length, ": %.200s", group->reason);
    return (size_t)length;
}

static Status report(const Refusals *refusals) {
    char list[LIST_CAPACITY + LINE_CAPACITY];
    size_t length = 0, shown = 0, count = refusals->groups.count;
    while (shown < count && length < LIST_CAPACITY - LINE_CAPACITY)
        length += describe(refusals->groups.items[shown++], count > 8 ? 1 : NAMED_NODES, list + length);
    if (shown < count) sprintf(list + length, "\n  and %zu more operators", count - shown);
    return FAIL(
        INGOT_UNSUPPORTED,
        "%zu node%s not supported:%s\nExport the model without %s, or cut it with --end or --start and "
        "leave that part to the application.",
        refusals->nodes, refusals->nodes == 1 ? " is" : "s are", list, refusals->nodes == 1 ? "it" : "them");
}

static void refusals_free(Refusals *refusals) {
    LIST_FREE(&refusals->groups);
    map_free(&refusals->index);
    region_free(&refusals->region);
}

Status onnx_check_operators(const Graph *graph) {
    SCOPED(refusals_free) Refusals refusals = {0};
    TRY(check_graph(&refusals, graph));
    return refusals.nodes ? report(&refusals) : INGOT_OK;
}

bool onnx_supports(const Node *node) {
    if (strchr(node->op, '.') || !op_find(node->op) || attribute_find(node, REFUSAL_ATTRIBUTE)) return false;
    for (const Attribute *attribute = node->attributes; attribute; attribute = attribute->next)
        if (attribute->kind == ATTRIBUTE_GRAPH)
            FOR_EACH_NODE (inner, attribute->graph)
                if (!onnx_supports(inner)) return false;
    return op_check(node) == INGOT_OK;
}
