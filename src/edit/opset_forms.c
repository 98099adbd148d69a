/* Which opset a node needs, and its form there: the reverse of onnx/upgrade.c. */
#include <string.h>

#include "edit/opset.h"
#include "passes/rewrite/match.h"

enum {
    NO_OPSET = 1000
};

static const struct {
    const char *op;
    int since;
} newer_operators[] = {
    {"Celu", 12},
    {"Einsum", 12},
    {"GreaterOrEqual", 12},
    {"LessOrEqual", 12},
    {"HardSwish", 14},
    {"Trilu", 14},
    {"CastLike", 15},
    {"GridSample", 16},
    {"LayerNormalization", 17},
    {"Col2Im", 18},
    {"Mish", 18},
    {"DeformConv", 19},
    {"AffineGrid", 20},
    {"Gelu", 20},
    {"GroupNormalization", 21},
    {"Attention", 23},
    {"RMSNormalization", 23},
    {"RotaryEmbedding", 23},
    {"Swish", 24},
};

/* Before `since`, an operator behaves as if the attribute were this word or number. */
typedef struct NewerAttribute {
    const char *op, *name; /* any operator, if that is NULL */
    int since;
    const char *word;
    int64_t number;
    bool is_harmless; /* no value of it matters for the types that Ingot has */
} NewerAttribute;

static const NewerAttribute newer_attributes[] = {
    {NULL, "select_last_index", 12},
    {"GatherND", "batch_dims", 12},
    {"Reshape", "allowzero", 14, .is_harmless = true}, /* but see reshape_needs */
    {NULL, "training_mode", 14},
    {NULL, "layout", 14},
    {"Shape", "start", 15},
    {"Shape", "end", 15, .number = INT64_MAX},
    {NULL, "reduction", 18, "none"},
    {"RoiAlign", "coordinate_transformation_mode", 16, "output_half_pixel"},
    {NULL, "noop_with_empty_axes", 18, .is_harmless = true}, /* but see reduction_needs */
    {"Resize", "antialias", 18},
    {"Resize", "axes", 18, .number = INT64_MAX},
    {"Resize", "keep_aspect_ratio_policy", 18, "stretch"},
    {"Split", "num_outputs", 18, .is_harmless = true}, /* but see split_needs */
    {"AveragePool", "dilations", 19, .number = 1},
    {NULL, "saturate", 19, .is_harmless = true},
    {NULL, "block_size", 21},
    {NULL, "output_dtype", 21},
    {NULL, "precision", 23},
    {NULL, "round_mode", 24, .is_harmless = true},
    {"SpaceToDepth", "mode", 28, "DCR"},
};

static bool applies(const NewerAttribute *newer, const Node *node) {
    return (!newer->op || node_is(node, newer->op)) && attribute_find(node, newer->name);
}

static bool means_the_same_without(const NewerAttribute *newer, const Node *node) {
    const Attribute *attribute = attribute_find(node, newer->name);
    if (newer->is_harmless) return true;
    if (newer->word) return strcmp(attribute->strings[0], newer->word) == 0;
    for (size_t i = 0; i < attribute->count; i++)
        if (attribute->ints[i] != newer->number) return false;
    return true;
}

static bool has_word(const Node *node, const char *attribute, const char *word) {
    return strcmp(attribute_string(node, attribute, ""), word) == 0;
}

static bool is_reduction(const Node *node) {
    return strncmp(node->op, "Reduce", strlen("Reduce")) == 0;
}

static bool is_softmax(const Node *node) {
    return NODE_IS_ANY(node, "Softmax", "LogSoftmax", "Hardmax");
}

/* The opset in which the node's second input took the place of an attribute; 0 if it did not. */
static int list_moved_in(const Node *node) {
    if (NODE_IS_ANY(node, "Squeeze", "Unsqueeze", "Split", "ReduceSum")) return 13;
    return is_reduction(node) ? 18 : 0;
}

/* ---- What a node needs. These give 0 for "nothing special". ---- */

static int reshape_needs(const Node *node) {
    const Value *sizes = node_input(node, 1);
    if (!attribute_int(node, "allowzero", 0)) return 0;
    if (!value_is_constant(sizes)) return 14;
    for (int64_t i = 0; i < shape_count(shape_of(sizes)); i++)
        if (tensor_get_integer(&sizes->tensor, i) == 0) return 14;
    return 0;
}

static int reduction_needs(const Node *node) {
    const Value *axes = node_input(node, 1);
    bool has_axes = value_is_constant(axes) && shape_count(shape_of(axes)) > 0;
    return attribute_int(node, "noop_with_empty_axes", 0) && !has_axes ? 18 : 0;
}

/* Without sizes, older parts had to be equal. */
static int split_needs(const Node *node) {
    const Value *first = node->outputs[0], *last = node->outputs[node->output_count - 1];
    return node_input(node, 1) || !shape_is_known(shape_of(first)) || same_shape(first, last) ? 0 : 18;
}

static int softmax_needs(const Node *node) {
    const Shape *shape = shape_of(node->outputs[0]);
    if (!shape_is_known(shape)) return attribute_int(node, "axis", -1) == -1 ? 0 : 13;
    return shape_product(shape, axis_of(node, -1, shape->rank) + 1, shape->rank) == 1 ? 0 : 13;
}

static int quantizer_needs(const Node *node) {
    const Value *scale = node_input(node, 1), *zero = node_input(node, 2);
    if (zero && (zero->tensor.type == INGOT_INT16 || zero->tensor.type == INGOT_UINT16)) return 21;
    if (scale->tensor.type == INGOT_FLOAT16) return 19;
    return rank_of(scale) == 0 ? 0 : 13;
}

static int operands_need(const Node *node) {
    const Value *second = node_input(node, 1);
    if (strchr(node->op, '.')) return NO_OPSET;
    if (node_is(node, "Reshape")) return reshape_needs(node);
    if (is_softmax(node)) return softmax_needs(node);
    if (node_is_qdq(node)) return quantizer_needs(node);
    if (node_is(node, "Pow")) return second->tensor.type == node_input(node, 0)->tensor.type ? 0 : 12;
    if (node_is(node, "Pad")) return has_word(node, "mode", "wrap") ? 19 : node_input(node, 3) ? 18 : 0;
    if (node_is(node, "RoiAlign")) return attribute_find(node, "coordinate_transformation_mode") ? 0 : 16;
    if (node_is(node, "GridSample")) return rank_of(second) > 4 ? 20 : 0;
    if (node_is(node, "Dropout")) return second ? 12 : 0;
    if (has_word(node, "coordinate_transformation_mode", "half_pixel_symmetric")) return 19;
    if (second && !value_is_constant(second)) return list_moved_in(node);
    if (node_is(node, "Split")) return split_needs(node);
    return is_reduction(node) ? reduction_needs(node) : 0;
}

int opset_needed_by(const Node *node) {
    int64_t opset = max64(LOWEST_OPSET, operands_need(node));
    for (size_t i = 0; i < COUNT_OF(newer_operators); i++)
        if (node_is(node, newer_operators[i].op)) opset = max64(opset, newer_operators[i].since);
    for (const NewerAttribute *newer = newer_attributes;
         newer < newer_attributes + COUNT_OF(newer_attributes); newer++)
        if (applies(newer, node) && !means_the_same_without(newer, node)) opset = max64(opset, newer->since);
    /* Subgraphs are not respelled. */
    return node_is(node, "If") ? 21 : (int)opset;
}

/* ---- Respelling ---- */

static Status list_to_attribute(Graph *graph, Node *node) {
    const Tensor *list = &node_input(node, 1)->tensor;
    size_t count = (size_t)shape_count(&list->shape);
    int64_t *numbers = REGION_NEW(&graph->region, int64_t, count);
    TRY_ALLOC(numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = tensor_get_integer(list, (int64_t)i);
    use_set(&node->inputs[1], NULL);
    return count ? attribute_set_ints(graph, node, node_is(node, "Split") ? "split" : "axes", numbers, count)
                 : INGOT_OK;
}

/* The region and the scales could not be left out. */
static Status fill_resize_operands(Graph *graph, Node *node) {
    for (int i = 1; i <= 2; i++) {
        if (node_input(node, i)) continue;
        Value *empty = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, {1, {0}}, NULL});
        TRY_ALLOC(empty);
        TRY(node_set_input(graph, node, i, empty));
    }
    return INGOT_OK;
}

static Status respell(Graph *graph, Node *node, int opset) {
    for (const NewerAttribute *newer = newer_attributes;
         newer < newer_attributes + COUNT_OF(newer_attributes); newer++)
        if (opset < newer->since && applies(newer, node)) attribute_remove(node, newer->name);
    if (opset < list_moved_in(node) && node_input(node, 1)) TRY(list_to_attribute(graph, node));
    if (opset < 13 && node_is(node, "Resize")) TRY(fill_resize_operands(graph, node));
    if (opset < 13 && node_is_qdq(node)) attribute_remove(node, "axis");
    if (opset < 13 && is_softmax(node))
        TRY(attribute_set_int(graph, node, "axis", attribute_int(node, "axis", -1)));
    if (opset < 20 && node_is(node, "GridSample") && !has_word(node, "mode", "nearest"))
        TRY(attribute_set_string(graph, node, "mode",
                                 has_word(node, "mode", "cubic") ? "bicubic" : "bilinear"));
    while (node->input_count > 0 && !node_input(node, node->input_count - 1))
        node->input_count--;
    return INGOT_OK;
}

Status opset_respell(Graph *graph, int opset) {
    FOR_EACH_NODE (node, graph) {
        if (opset_needed_by(node) > opset)
            return FAIL(INGOT_UNSUPPORTED, "node '%s' (%s) cannot be written in opset %d; it needs opset %d",
                        node_label(node), node->op, opset, opset_needed_by(node));
        TRY(respell(graph, node, opset));
    }
    return INGOT_OK;
}
