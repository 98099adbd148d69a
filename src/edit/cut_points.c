#include "edit/cut_points.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "edit/graph_edits.h"
#include "onnx/onnx.h"
#include "ops/op.h"
#include "passes/shape_inference.h"
#include "vision/ultralytics.h"

enum {
    SUGGESTIONS = 3
};

/* ---- From names to values ---- */

typedef struct Finder {
    const Graph *model;
    Region *region;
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
static Status add_names(Finder *finder, const char *argument) {
    const Node *node;
    if (tensor_named(finder->model, argument) || nodes_named(finder->model, argument, &node))
        return add_name(finder, argument);
    char *rest = region_string(finder->region, argument, strlen(argument));
    TRY_ALLOC(rest);
    for (char *name; (name = strsep(&rest, ","));)
        TRY(add_name(finder, name + strspn(name, " ")));
    return INGOT_OK;
}

static Status add_arguments(Finder *finder, const Texts *arguments, Values *points) {
    finder->points = points;
    for (size_t i = 0; i < arguments->count; i++)
        TRY(add_names(finder, arguments->items[i]));
    return INGOT_OK;
}

static Status find_points(const EditConfig *config, const Graph *model, Region *region, Values *starts,
                          Values *ends) {
    Finder finder = {model, region, .at_start = true};
    TRY(find_dependents(model, model->inputs.items, model->inputs.count, region, &finder.varies));
    TRY_IN(add_arguments(&finder, &config->start, starts), "--start");
    finder.at_start = false;
    TRY_IN(add_arguments(&finder, &config->end, ends), "--end");
    return INGOT_OK;
}

/* ---- Cutting ---- */

static void declare(Value *value, const ValueInfo *info) {
    value->tensor.type = info->type;
    value->tensor.shape = info->shape;
    memset(value->dim_names, 0, sizeof value->dim_names);
    value->dim_names[0] = info->batch_name;
}

/* The type that a node demands of a value that it reads, if any. */
static Type type_demanded(const Node *node) {
    if (NODE_IS_ANY(node, "Add", "Sub", "Mul", "Div", "Min", "Max", "Concat", "MatMul", "Gemm", "Conv",
                    "ConvTranspose", "PRelu", "Equal", "Less", "Greater"))
        for (int i = 0; i < node->input_count; i++)
            if (value_is_constant(node_input(node, i))) return node_input(node, i)->tensor.type;
    /* Float16 would be widened to this. */
    bool takes_floats =
        NODE_IS_ANY(node, "Sigmoid", "Softmax", "LogSoftmax", "Tanh", "Exp", "Log", "Sqrt", "LeakyRelu",
                    "HardSigmoid", "HardSwish", "Gelu", "Conv", "ConvTranspose", "AveragePool",
                    "GlobalAveragePool", "BatchNormalization", "InstanceNormalization", "LayerNormalization");
    return takes_floats ? INGOT_FLOAT32 : INGOT_NO_TYPE;
}

static bool keeps_type(const Use *use) {
    if (NODE_IS_ANY(use->node, "Add", "Sub", "Mul", "Div", "Min", "Max", "Concat", "MatMul")) return true;
    return use == use->node->inputs &&
           ((op_find(use->node->op) && op_find(use->node->op)->flags & OP_RESHAPES) ||
            NODE_IS_ANY(use->node, "Relu", "Abs", "Neg", "Clip", "Transpose", "Slice", "Split", "Gather",
                        "Pad", "Resize", "MaxPool", "ReduceMean", "ReduceSum", "ReduceMax"));
}

/* Follows the value through nodes that keep its type, until a node demands one or an output declares it. */
static Type type_from_readers(const Graph *model, const Value *value) {
    for (const Value *next = NULL; value; value = TAKE(next)) {
        for (size_t i = 0; value->output_count && i < model->outputs.count; i++)
            if (model->outputs.items[i].value == value && model->outputs.items[i].type != INGOT_NO_TYPE)
                return model->outputs.items[i].type;
        FOR_EACH_USE (use, value) {
            if (type_demanded(use->node) != INGOT_NO_TYPE) return type_demanded(use->node);
            if (keeps_type(use)) next = use->node->outputs[0];
        }
    }
    return INGOT_NO_TYPE;
}

/* What can be computed is trusted above what the file declares, which earlier edits often leave stale. */
static Status declare_starts(Graph *model, const Values *starts, Region *region) {
    ValueInfo *infos = REGION_NEW(region, ValueInfo, starts->count);
    TRY_ALLOC(infos);
    for (size_t i = 0; i < starts->count; i++)
        infos[i].value = starts->items[i];
    TRY(infer_value_info(model, onnx_supports, NULL, infos, starts->count));
    for (size_t i = 0; i < starts->count; i++) {
        Value *start = starts->items[i];
        if (!start->producer) continue;
        if (infos[i].type != INGOT_NO_TYPE) declare(start, &infos[i]);
        if (start->tensor.type == INGOT_NO_TYPE) start->tensor.type = type_from_readers(model, start);
        if (start->tensor.type == INGOT_NO_TYPE)
            return FAIL(
                INGOT_BAD_OPTION,
                "--start: neither the model nor the nodes that read '%s' tell its type; start at a later "
                "tensor, or declare this one in the model's value_info",
                start->name);
        TRY(ultralytics_disown_inputs(model));
    }
    return INGOT_OK;
}

/* From here on only inputs and constants have types, as in any model that has been read. */
static void forget_inner_types(Graph *model) {
    FOR_EACH_NODE (node, model)
        for (int i = 0; i < node->output_count; i++)
            node->outputs[i]->tensor = (Tensor){.shape.rank = UNKNOWN};
}

Status cut_at_points(const EditConfig *config, Graph *model) {
    SCOPED(list_free) Values starts = {0}, ends = {0};
    SCOPED(region_free) Region region = {0};
    TRY(find_points(config, model, &region, &starts, &ends));
    if (starts.count) TRY(declare_starts(model, &starts, &region));
    TRY(edit_cut(model, &starts, &ends));
    forget_inner_types(model);
    for (size_t i = 0; i < ends.count; i++) {
        model->outputs.items[i].type = INGOT_NO_TYPE;
        model->outputs.items[i].shape.rank = UNKNOWN;
    }
    return onnx_check_operators(model);
}
