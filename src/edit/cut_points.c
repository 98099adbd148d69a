#include "edit/cut_points.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    SUGGESTIONS = 3
};

typedef struct Finder {
    const Graph *model;
    Region region;
    bool *varies; /* by id: it depends on an input */
    bool at_start;
    Values *points;
} Finder;

/* Of the values that the reader has put aside, some keep a name. */
static bool is_present(const Value *value) {
    return *value->name && (value->producer || value_is_used(value));
}

static Value *tensor_named(const Graph *model, const char *name) {
    for (size_t i = 0; i < model->inputs.count; i++)
        if (!strcmp(model->inputs.items[i]->name, name)) return model->inputs.items[i];
    for (size_t i = 0; i < model->values.count; i++)
        if (is_present(model->values.items[i]) && !strcmp(model->values.items[i]->name, name))
            return model->values.items[i];
    return NULL;
}

static size_t nodes_named(const Graph *model, const char *name, const Node **found) {
    size_t count = 0;
    FOR_EACH_NODE (node, model)
        if (*name && !strcmp(node->name, name)) *found = node, count++;
    return count;
}

static void offer(Nearest *nearest, const char *const *taken, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(taken[i], name)) return;
    if (*name) nearest_offer(nearest, name);
}

static Status no_such_name(const Graph *model, const char *name) {
    const char *taken[SUGGESTIONS];
    char list[SUGGESTIONS * 210] = "";
    for (size_t count = 0; count < SUGGESTIONS; count++) {
        Nearest nearest = {name};
        for (size_t i = 0; i < model->values.count; i++) {
            const Value *value = model->values.items[i];
            if (is_present(value) && !value_is_constant(value)) offer(&nearest, taken, count, value->name);
        }
        FOR_EACH_NODE (node, model)
            offer(&nearest, taken, count, node->name);
        if (!(taken[count] = nearest.best)) break;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s'%.200s'", count ? ", " : "",
                 nearest.best);
    }
    return FAIL(INGOT_BAD_OPTION, "the model has no tensor or node '%s'; %s%s", name,
                *list ? "the nearest names are " : "`ingot inspect --json` lists each layer's nodes", list);
}

static Status add_point(Finder *finder, Value *value) {
    for (size_t i = 0; i < finder->points->count; i++)
        if (finder->points->items[i] == value) return INGOT_OK;
    return LIST_PUSH(finder->points, value);
}

/* The reader spells some old operators as several nodes. The values between those have no names. */
static Value *as_in_the_file(Value *value, bool backwards) {
    while (value && !*value->name) {
        const Node *node = backwards ? value->producer : value_only_reader(value);
        value = !node ? NULL : backwards ? node_input(node, 0) : node->outputs[0];
    }
    return value;
}

static Status add_node(Finder *finder, const Node *node) {
    bool any = false;
    for (int i = 0; i < (finder->at_start ? node->input_count : node->output_count); i++) {
        Value *value =
            as_in_the_file(finder->at_start ? node_input(node, i) : node->outputs[i], finder->at_start);
        if (!value || !finder->varies[value->id] || (i > 0 && !value_is_used(value))) continue;
        TRY(add_point(finder, value));
        any = true;
    }
    return any ? INGOT_OK : FAIL(INGOT_BAD_OPTION, "node '%s' works only on constants", node->name);
}

static Status add_name(Finder *finder, const char *name) {
    Value *value = tensor_named(finder->model, name);
    if (value && !finder->varies[value->id])
        return FAIL(INGOT_BAD_OPTION, "'%s' is a constant; name a tensor that depends on the inputs", name);
    if (value) return add_point(finder, value);
    const Node *node = NULL;
    size_t count = nodes_named(finder->model, name, &node);
    if (count > 1)
        return FAIL(INGOT_BAD_OPTION, "%zu nodes are called '%s'; name a tensor instead, such as '%s'", count,
                    name, node->outputs[0]->name);
    return node ? add_node(finder, node) : no_such_name(finder->model, name);
}

/* Names between commas, unless the whole is a name. */
static Status add_item(Finder *finder, const char *item) {
    const Node *node;
    if (tensor_named(finder->model, item) || nodes_named(finder->model, item, &node))
        return add_name(finder, item);
    char *rest = region_string(&finder->region, item, strlen(item));
    TRY_ALLOC(rest);
    for (char *name; (name = strsep(&rest, ","));)
        TRY(add_name(finder, name + strspn(name, " ")));
    return INGOT_OK;
}

static Status add_option(Finder *finder, const Options *options, const char *option, Values *points) {
    finder->at_start = !strcmp(option, "start");
    finder->points = points;
    for (size_t i = 0; i < option_count(options, option); i++)
        TRY_IN(add_item(finder, option_item(options, option, i)), "%s", FLAG(option));
    return INGOT_OK;
}

Status cut_points_find(const Options *options, const Graph *model, Values *starts, Values *ends) {
    Finder finder = {model};
    Status status =
        find_dependents(model, model->inputs.items, model->inputs.count, &finder.region, &finder.varies);
    if (status == INGOT_OK) status = add_option(&finder, options, "start", starts);
    if (status == INGOT_OK) status = add_option(&finder, options, "end", ends);
    region_free(&finder.region);
    return status;
}
