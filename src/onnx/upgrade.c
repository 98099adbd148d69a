/* Opset conversion: brings each operator to its form in ONNX_OPSET, so that nothing later knows of versions.
 *
 * Most new versions only add types, or attributes whose defaults keep the old behaviour; those need no rule.
 * An attribute that no rule takes away is refused by op_check(). Ranks and types are not known yet, so a rule
 * that needs them emits shape arithmetic, which lowering folds. */
#include <string.h>

#include "base/arith.h"
#include "onnx/reader.h"

typedef struct UpgradeRule UpgradeRule;

typedef struct Upgrade {
    OnnxScope *scope;
    Graph *graph;
    Node *node;
    const UpgradeRule *rule;
} Upgrade;

struct UpgradeRule {
    const char *ops; /* separated by spaces; NULL for every operator */
    int before;      /* the first opset that does not need the rule */
    Status (*apply)(const Upgrade *upgrade);
    const char *name, *text; /* arguments of `apply` */
    int number;
};

enum {
    ALWAYS = INT32_MAX
};

/* ---- Adding nodes. NULL, for a failed allocation, passes from any input to the result. ---- */

static Value *emit_at(const Upgrade *upgrade, Node *position, const char *op, Value *const *inputs,
                      size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!inputs[i]) return NULL;
    Node *node = graph_add_node(upgrade->graph, position, op, "", inputs, (int)count, 1);
    return node ? node->outputs[0] : NULL;
}

#define VALUES(...) (Value *[]){__VA_ARGS__}, COUNT_OF(((Value *[]){__VA_ARGS__}))
#define EMIT_BEFORE(upgrade, op, ...) emit_at(upgrade, (upgrade)->node, op, VALUES(__VA_ARGS__))
#define EMIT_AFTER(upgrade, op, ...) emit_at(upgrade, NULL, op, VALUES(__VA_ARGS__))

static Value *one_integer(const Upgrade *upgrade, int64_t integer) {
    return graph_add_integers(upgrade->graph, &integer, 1);
}

static Status set_input(const Upgrade *upgrade, int index, Value *value) {
    TRY_ALLOC(value);
    return node_set_input(upgrade->graph, upgrade->node, index, value);
}

static Status need_inputs(const Upgrade *upgrade, int count) {
    for (int i = 0; i < count; i++)
        if (!node_input(upgrade->node, i)) return FAIL(INGOT_BAD_FILE, "input %d is missing", i);
    return INGOT_OK;
}

/* Sends an output through `op`, with `operand` as the second input. The model's value moves to the new
 * node. */
static Status append_to_output(const Upgrade *upgrade, int index, const char *op, Value *operand,
                               Node **added) {
    Value *original = upgrade->node->outputs[index], *inner = graph_add_value(upgrade->graph, "");
    Value *result = EMIT_AFTER(upgrade, op, inner, operand);
    TRY_ALLOC(result);
    *added = result->producer;
    /* A node without a name goes by that of its output, which it is about to lose. */
    upgrade->node->name = node_label(upgrade->node);
    node_set_output(upgrade->node, index, inner);
    node_set_output(*added, 0, original);
    return INGOT_OK;
}

/* ---- Rules that many operators share ---- */

static Status rename_op(const Upgrade *upgrade) {
    upgrade->node->op = upgrade->rule->name;
    return INGOT_OK;
}

static Status drop(const Upgrade *upgrade) {
    attribute_remove(upgrade->node, upgrade->rule->name);
    return INGOT_OK;
}

/* For an operator that opset `number` widened. Its kernel takes the wider form, so only the writer must
 * know. */
static Status note_later_opset(const Upgrade *upgrade) {
    Graph *model = upgrade->scope->reader->graph;
    int opset = upgrade->rule->number;
    if (upgrade->scope->opset >= opset && model->later_opset < opset) model->later_opset = opset;
    return INGOT_OK;
}

/* Spells out a default that has changed since. */
static Status old_default(const Upgrade *upgrade) {
    const UpgradeRule *rule = upgrade->rule;
    if (attribute_find(upgrade->node, rule->name)) return INGOT_OK;
    return rule->text ? attribute_set_string(upgrade->graph, upgrade->node, rule->name, rule->text)
                      : attribute_set_int(upgrade->graph, upgrade->node, rule->name, rule->number);
}

static Status rename_mode(const Upgrade *upgrade) {
    if (strcmp(attribute_string(upgrade->node, "mode", ""), upgrade->rule->name) != 0) return INGOT_OK;
    return attribute_set_string(upgrade->graph, upgrade->node, "mode", upgrade->rule->text);
}

static Status check_type(const Upgrade *upgrade) {
    Type type;
    int64_t code = attribute_int(upgrade->node, upgrade->rule->name, 0);
    return code ? read_element_type(upgrade->scope->reader, code, &type) : INGOT_OK;
}

/* An attribute that has become input `number`, a tensor of one dimension. */
static Status list_to_input(const Upgrade *upgrade) {
    const Attribute *attribute = attribute_find(upgrade->node, upgrade->rule->name);
    if (!attribute || node_input(upgrade->node, upgrade->rule->number)) return INGOT_OK;
    Tensor tensor = {INGOT_INT64, {1, {(int64_t)attribute->count}}, (void *)attribute->ints};
    if (attribute->kind == ATTRIBUTE_FLOATS)
        tensor = (Tensor){INGOT_FLOAT32, tensor.shape, (void *)attribute->floats};
    else if (attribute->kind != ATTRIBUTE_INTS && attribute->kind != ATTRIBUTE_INT)
        return FAIL(INGOT_BAD_FILE, "the attribute '%s' must be a list of numbers", attribute->name);
    TRY(set_input(upgrade, upgrade->rule->number, graph_add_constant(upgrade->graph, &tensor)));
    return drop(upgrade);
}

/* The same for a list where empty meant absent. */
static Status optional_list_to_input(const Upgrade *upgrade) {
    const Attribute *attribute = attribute_find(upgrade->node, upgrade->rule->name);
    return attribute && attribute->count == 0 ? drop(upgrade) : list_to_input(upgrade);
}

/* A float attribute that has become input `number`, a scalar of the first input's type. */
static Status float_to_input(const Upgrade *upgrade) {
    const Attribute *attribute = attribute_find(upgrade->node, upgrade->rule->name);
    if (!attribute || node_input(upgrade->node, upgrade->rule->number)) return INGOT_OK;
    if (attribute->kind != ATTRIBUTE_FLOAT)
        return FAIL(INGOT_BAD_FILE, "the attribute '%s' must be a float", attribute->name);
    TRY(need_inputs(upgrade, 1));
    Value *number = graph_add_float(upgrade->graph, attribute->floats[0]);
    Value *cast = EMIT_BEFORE(upgrade, "CastLike", number, node_input(upgrade->node, 0));
    TRY(set_input(upgrade, upgrade->rule->number, cast));
    OnnxReader *reader = upgrade->scope->reader;
    if (upgrade->graph == reader->graph) TRY(LIST_PUSH(&reader->casts, cast->producer));
    return drop(upgrade);
}

/* Those operators took only floats, so in a model whose floats are all float32 the casts do nothing. Without
 * them, the bounds of a Clip are plain constants to every pass. */
void upgrade_finish(OnnxReader *reader) {
    for (size_t i = 0; !reader->has_other_floats && i < reader->casts.count; i++) {
        Node *cast = reader->casts.items[i];
        graph_replace_uses(reader->graph, cast->outputs[0], node_input(cast, 0));
        graph_remove_node(reader->graph, cast);
    }
}

/* ---- Rules for single operators ---- */

static Status refuse_training(const Upgrade *upgrade) {
    if (upgrade->node->output_count == 1) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED, "it is in training mode; export the model in evaluation mode");
}

/* The mask had the data's type. */
static Status cast_dropout_mask(const Upgrade *upgrade) {
    Node *cast;
    TRY(need_inputs(upgrade, 1));
    if (upgrade->node->output_count < 2) return INGOT_OK;
    return append_to_output(upgrade, 1, "CastLike", node_input(upgrade->node, 0), &cast);
}

/* Scale and bias had one number for each group, and now have one for each channel. */
static Status spread_over_channels(const Upgrade *upgrade) {
    Node *node = upgrade->node;
    int64_t groups = attribute_int(node, "num_groups", 0);
    TRY(need_inputs(upgrade, 3));
    if (groups < 1) return FAIL(INGOT_BAD_FILE, "num_groups must be positive");
    Value *one = one_integer(upgrade, 1);
    Value *channels = EMIT_BEFORE(upgrade, "Gather", EMIT_BEFORE(upgrade, "Shape", node_input(node, 0)), one);
    Value *group_size = EMIT_BEFORE(upgrade, "Div", channels, one_integer(upgrade, groups));
    Value *repeats = EMIT_BEFORE(upgrade, "Concat", one, group_size);
    TRY_ALLOC(repeats);
    TRY(attribute_set_int(upgrade->graph, repeats->producer, "axis", 0));
    for (int i = 1; i <= 2; i++) {
        Value *column = EMIT_BEFORE(upgrade, "Unsqueeze", node_input(node, i), one);
        Value *rows = EMIT_BEFORE(upgrade, "Tile", column, repeats);
        TRY(set_input(upgrade, i, EMIT_BEFORE(upgrade, "Reshape", rows, one_integer(upgrade, -1))));
    }
    return INGOT_OK;
}

static Status drop_zero_padding(const Upgrade *upgrade) {
    return attribute_float(upgrade->node, "value", 1) == 0 ? drop(upgrade) : INGOT_OK;
}

/* A list of slopes ran along the channels, where broadcasting would now put it along the last axis. */
static Status refuse_channel_slopes(const Upgrade *upgrade) {
    const Value *slope = node_input(upgrade->node, 1);
    if (value_is_constant(slope) && (slope->tensor.shape.rank != 1 || slope->tensor.shape.dims[0] == 1))
        return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "slopes for each channel are supported from opset 7; export at a later opset");
}

static bool lies_within(const Value *scales, double low, double high) {
    if (!value_is_constant(scales)) return false;
    for (int64_t i = 0; i < shape_count(&scales->tensor.shape); i++)
        if (tensor_get_real(&scales->tensor, i) < low || tensor_get_real(&scales->tensor, i) > high)
            return false;
    return true;
}

static Status set_resize_form(Graph *graph, Node *node, Value *scales, const char *nearest_mode) {
    TRY_ALLOC(scales);
    node->op = "Resize";
    TRY(node_set_input(graph, node, 2, scales));
    TRY(node_set_input(graph, node, 1, NULL));
    TRY(attribute_set_string(graph, node, "coordinate_transformation_mode", "asymmetric"));
    return attribute_set_string(graph, node, "nearest_mode", nearest_mode);
}

/* Upsample and the first Resize leave the arithmetic open; this is ONNX Runtime's. Its nearest neighbour lies
 * below along an axis that grows, and above along one that shrinks. Where both may occur, it takes two
 * nodes. */
static Status scales_to_resize(const Upgrade *upgrade) {
    Graph *graph = upgrade->graph;
    Node *node = upgrade->node;
    TRY(need_inputs(upgrade, 2));
    if (node->input_count > 2) return FAIL(INGOT_BAD_FILE, "it has too many inputs for its opset");
    Value *scales = node_input(node, 1);
    bool is_nearest = strcmp(attribute_string(node, "mode", "nearest"), "nearest") == 0;
    if (!is_nearest || node_is(node, "Upsample") || lies_within(scales, 1, INT32_MAX))
        return set_resize_form(graph, node, scales, "floor");
    if (lies_within(scales, 0, 1)) return set_resize_form(graph, node, scales, "ceil");

    Value *one = graph_add_float(graph, 1);
    Value *shrinking = EMIT_BEFORE(upgrade, "Min", scales, one);
    Value *shrunk = EMIT_BEFORE(upgrade, "Resize", node_input(node, 0));
    TRY(set_input(upgrade, 0, shrunk));
    TRY(set_resize_form(graph, shrunk->producer, shrinking, "ceil"));
    return set_resize_form(graph, node, EMIT_BEFORE(upgrade, "Max", scales, one), "floor");
}

/* The region and the scales could not be left out, so empty tensors stood in. */
static Status drop_empty_operands(const Upgrade *upgrade) {
    for (int i = 1; i <= 2; i++) {
        const Value *operand = node_input(upgrade->node, i);
        if (value_is_constant(operand) && shape_count(&operand->tensor.shape) == 0)
            use_set(&upgrade->node->inputs[i], NULL);
    }
    return INGOT_OK;
}

static Status old_selu_defaults(const Upgrade *upgrade) {
    Node *node = upgrade->node;
    TRY(attribute_set_float(upgrade->graph, node, "alpha", attribute_float(node, "alpha", 1.6732f)));
    return attribute_set_float(upgrade->graph, node, "gamma", attribute_float(node, "gamma", 1.0507f));
}

/* These worked on all axes from `axis` on together, and now work on one. */
static Status flatten_from_axis(const Upgrade *upgrade) {
    Node *node = upgrade->node, *reshape;
    const Attribute *given = attribute_find(node, "axis");
    int64_t axis = attribute_int(node, "axis", 1);
    if (axis == -1 || (given && given->kind != ATTRIBUTE_INT)) return INGOT_OK;
    TRY(need_inputs(upgrade, 1));
    Value *shape = EMIT_BEFORE(upgrade, "Shape", node_input(node, 0));
    Value *matrix = EMIT_BEFORE(upgrade, "Flatten", node_input(node, 0));
    TRY(set_input(upgrade, 0, matrix));
    TRY(attribute_set_int(upgrade->graph, matrix->producer, "axis", axis));
    TRY(attribute_set_int(upgrade->graph, node, "axis", -1));
    TRY(append_to_output(upgrade, 0, "Reshape", shape, &reshape));
    return attribute_set_int(upgrade->graph, reshape, "allowzero", 1);
}

static Status count_split_outputs(const Upgrade *upgrade) {
    if (node_input(upgrade->node, 1) || attribute_find(upgrade->node, "num_outputs")) return INGOT_OK;
    return attribute_set_int(upgrade->graph, upgrade->node, "num_outputs", upgrade->node->output_count);
}

/* Every rule that fits is applied, in this order. */
static const UpgradeRule rules[] = {
    /* Operators of ONNX Runtime's that have since become standard. */
    {"com.microsoft.DequantizeLinear", ALWAYS, rename_op, "DequantizeLinear"},
    {"com.microsoft.QuantizeLinear", ALWAYS, rename_op, "QuantizeLinear"},
    {"com.microsoft.Gelu", ALWAYS, rename_op, "Gelu"},
    {"com.microsoft.Trilu", ALWAYS, rename_op, "Trilu"},
    {"com.microsoft.GridSample", ALWAYS, rename_mode, "bilinear", "linear"},
    {"com.microsoft.GridSample", ALWAYS, rename_mode, "bicubic", "cubic"},
    {"com.microsoft.GridSample", ALWAYS, rename_op, "GridSample"},

    /* Before opset 7. Broadcasting from a given axis needs the ranks, so that attribute stays and is
     * refused. */
    {"Concat", 4, old_default, "axis", .number = 1},
    {"Reshape", 5, list_to_input, "shape", .number = 1},
    {NULL, 6, drop, "consumed_inputs"},
    {"Selu", 6, old_selu_defaults},
    {"Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor", 7, drop, "broadcast"},
    {"BatchNormalization Dropout", 7, drop, "is_test"},
    {"GRU LSTM", 7, drop, "output_sequence"},
    {"PRelu", 7, refuse_channel_slopes},

    /* Statistics for each position (spatial=0) have more than one dimension, which the shape rule refuses. */
    {"BatchNormalization", 9, drop, "spatial"},
    {"BatchNormalization", 14, refuse_training},
    {"Clip", 11, float_to_input, "min", .number = 1},
    {"Clip", 11, float_to_input, "max", .number = 2},
    {"Dropout", 10, cast_dropout_mask},
    {"Dropout", 12, drop, "ratio"},
    {"GridSample", 20, rename_mode, "bilinear", "linear"},
    {"GridSample", 20, rename_mode, "bicubic", "cubic"},
    {"GroupNormalization", 21, spread_over_channels},
    {"Hardmax LogSoftmax Softmax", 13, flatten_from_axis},
    {"Pad", 11, list_to_input, "pads", .number = 1},
    {"Pad", 11, drop_zero_padding, "value"},
    {"Pad", 11, float_to_input, "value", .number = 2},
    {"ReduceSum Squeeze", 13, optional_list_to_input, "axes", .number = 1},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, optional_list_to_input, "axes", .number = 1},
    {"Resize", 11, scales_to_resize},
    {"Resize", 13, drop_empty_operands},
    {"RoiAlign", 16, old_default, "coordinate_transformation_mode", "output_half_pixel"},
    {"Scatter", ALWAYS, rename_op, "ScatterElements"},
    {"Slice", 10, list_to_input, "starts", .number = 1},
    {"Slice", 10, list_to_input, "ends", .number = 2},
    {"Slice", 10, optional_list_to_input, "axes", .number = 3},
    {"Split", 13, optional_list_to_input, "split", .number = 1},
    {"Split", 18, count_split_outputs},
    {"TopK", 10, list_to_input, "k", .number = 1},
    {"Unsqueeze", 13, list_to_input, "axes", .number = 1},
    {"Upsample", 9, list_to_input, "scales", .number = 1},
    {"Upsample", ALWAYS, rename_mode, "bilinear", "linear"},
    {"Upsample", ALWAYS, scales_to_resize},

    /* After ONNX_OPSET. */
    {"Attention", ALWAYS, note_later_opset, .number = 25},
    {"Range", ALWAYS, note_later_opset, .number = 27},
    {"Celu Mod SpaceToDepth", ALWAYS, note_later_opset, .number = 28},
    {"GatherND Gemm ScatterElements ScatterND", ALWAYS, note_later_opset, .number = 29},

    /* Element types that attributes name. */
    {"Cast", ALWAYS, check_type, "to"},
    {"EyeLike", ALWAYS, check_type, "dtype"},
    {"DequantizeLinear QuantizeLinear", ALWAYS, check_type, "output_dtype"},
};

static bool is_listed(const char *ops, const char *op) {
    size_t length = strlen(op);
    for (const char *word = ops; *word; word += strcspn(word, " "), word += *word == ' ')
        if (strncmp(word, op, length) == 0 && strcspn(word, " ") == length) return true;
    return false;
}

Status upgrade_node(OnnxScope *scope, Node *node) {
    if (scope->opset < 1 && !strchr(node->op, '.'))
        return FAIL(INGOT_BAD_FILE, "the model names no opset for ONNX's own operators; export it again");
    /* An opset may change what an operator means, without a new attribute to show it. */
    if (scope->opset > NEWEST_OPSET && !strchr(node->op, '.'))
        return FAIL(INGOT_UNSUPPORTED,
                    "opset %lld is newer than any that Ingot knows; export the model with opset_version=%d "
                    "or less, or upgrade Ingot",
                    (long long)scope->opset, NEWEST_OPSET);
    for (const UpgradeRule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (scope->opset < rule->before && (!rule->ops || is_listed(rule->ops, node->op)))
            TRY(rule->apply(&(Upgrade){scope, scope->graph, node, rule}));
    return INGOT_OK;
}
