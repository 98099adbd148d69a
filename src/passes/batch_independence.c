/* Follows the batch through the graph. In every value, one axis has the samples as its outermost factor: its
 * size is count x something. A node must keep them apart, and is then inferred again with that axis
 * divided. */
#include "passes/batch_independence.h"

#include <string.h>

#include "graph/copy.h"
#include "ops/integer.h"
#include "passes/rewrite/match.h"

typedef struct Prover {
    const Graph *whole;
    Graph *sample; /* its values have the ids of the whole's */
    int64_t count;
    int *axes; /* by id, for values that are not constant */
    Region *region;
    bool holds;
} Prover;

#define ALL_INPUTS (~0u)

/* Operators whose output has the batch where the inputs in `batched` have it, counting from the last axis.
 * Their other inputs are parameters, and must be constant. */
typedef struct Aligned {
    const char *op;
    uint32_t batched;
    int trailing_axes; /* that the operator mixes, or -1 for all but the first */
} Aligned;

static const Aligned aligned_ops[] = {
    {FUSED_CONV, READS(0) | READS(RESIDUAL_INPUT), -1},
    {INTEGER_CONV, READS(0) | READS(RESIDUAL_INPUT), -1},
    {"MaxPool", READS(0), -1},
    {"AveragePool", READS(0), -1},
    {"InstanceNormalization", READS(0), -1},
    {"Resize", READS(0), -1},
    {"GridSample", ALL_INPUTS, -1},
    {FUSED_MATMUL, READS(0) | READS(1) | READS(RESIDUAL_INPUT), 1},
    {FUSED_ATTENTION, ALL_INPUTS, 2},
    {"LayerNormalization", ALL_INPUTS},
    {"Softmax", ALL_INPUTS},
    {"Concat", ALL_INPUTS},
    {"Expand", READS(0)},
    {"Slice", READS(0)},
    {LOOKUP, READS(0)},
    {"QuantizeLinear", READS(0)},
    {"DequantizeLinear", READS(0)},
};

static Aligned describe(const Node *node) {
    for (size_t i = 0; i < COUNT_OF(aligned_ops); i++)
        if (node_is(node, aligned_ops[i].op)) return aligned_ops[i];
    return op_find(node->op)->flags & OP_ELEMENTWISE ? (Aligned){node->op, ALL_INPUTS} : (Aligned){0};
}

static const Shape *whole_shape(const Prover *p, const Value *value) {
    return value->id < p->whole->values.count ? &p->whole->values.items[value->id]->tensor.shape
                                              : shape_of(value);
}

/* A constant that has been expanded to the batch shrinks back, if it is the same for every sample. */
static Status share_constant(Prover *p, Use *use, int axis) {
    const Tensor *whole = &use->value->tensor;
    if (axis < 0 || whole->shape.dims[axis] == 1) return INGOT_OK;
    if (!(p->holds = whole->shape.dims[axis] % p->count == 0)) return INGOT_OK;
    Tensor part = {whole->type, whole->shape};
    part.shape.dims[axis] /= p->count;
    Value *shared = graph_add_constant(p->sample, &part);
    TRY_ALLOC(shared);
    size_t run = (size_t)shape_product(&part.shape, axis, part.shape.rank) * ingot_type_size(part.type);
    const char *from = whole->data;
    char *to = shared->tensor.data;
    for (int64_t outer = shape_product(&part.shape, 0, axis); outer > 0; outer--, to += run) {
        memcpy(to, from, run);
        for (int64_t i = 0; i < p->count; i++, from += run)
            p->holds &= memcmp(to, from, run) == 0;
    }
    use_set(use, shared);
    return INGOT_OK;
}

static bool is_batched(const Aligned *aligned, int input) {
    return aligned->batched == ALL_INPUTS || (input < 32 && (aligned->batched & READS(input)));
}

static Status follow_aligned(Prover *p, Node *node, int *axis) {
    Aligned aligned = describe(node);
    const Shape *output = whole_shape(p, node->outputs[0]);
    *axis = -1;
    for (int i = 0; p->holds && i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!input || value_is_constant(input)) continue;
        const Shape *shape = whole_shape(p, input);
        int own = p->axes[input->id], here = own + output->rank - shape->rank;
        p->holds = is_batched(&aligned, i) && (*axis < 0 || *axis == here) && here >= 0 &&
                   shape->dims[own] == output->dims[here];
        *axis = here;
    }
    p->holds &= *axis >= 0 && *axis < (aligned.trailing_axes < 0 ? 1 : output->rank - aligned.trailing_axes);
    for (int i = 0; p->holds && i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!input || !is_batched(&aligned, i)) continue;
        /* Where the samples are a MatMul's rows, that axis of its right-hand matrix means something else. */
        if (node_is(node, FUSED_MATMUL) && i == 1 && *axis == output->rank - 2)
            p->holds = value_is_constant(input);
        else if (value_is_constant(input))
            TRY(share_constant(p, &node->inputs[i], *axis - (output->rank - rank_of(input))));
    }
    return INGOT_OK;
}

/* Whether the node's attributes and parameters leave `axis` alone. `original` is the same node in the whole
 * graph. */
static Status check_untouched(Prover *p, const Node *original, int axis) {
    int worked_on = axis_of(original, -1, rank_of(original->outputs[0]));
    if (node_is(original, "Softmax") || node_is(original, "Concat")) p->holds = worked_on != axis;
    if (node_is(original, "LayerNormalization")) p->holds = worked_on > axis;
    if (node_is_qdq(original)) p->holds = shape_count(shape_of(node_input(original, 1))) == 1;
    if (node_is(original, "Resize")) {
        const Value *scales = node_input(original, RESIZE_SCALES_INPUT);
        p->holds =
            !attribute_find(original, "axes") && !attribute_find(original, "keep_aspect_ratio_policy") &&
            !resize_crops(original) &&
            (!scales || shape_count(shape_of(scales)) == 0 || tensor_get_real(&scales->tensor, 0) == 1);
    }
    if (node_is(original, "Slice")) {
        OpCall call;
        SliceGeometry slice;
        TRY(op_call_from_node(p->region, original, &call));
        TRY(slice_geometry(&call, &slice));
        p->holds = slice.starts[axis] == 0 && slice.steps[axis] == 1;
    }
    return INGOT_OK;
}

/* These three move the batch to another axis. Each gives -1 if it mixes the samples. */

static int axis_after_reshape(const Shape *from, const Shape *to, int axis) {
    for (int i = 0; i < to->rank; i++)
        if (shape_product(to, 0, i) == shape_product(from, 0, axis) && to->dims[i] > 1) return i;
    return -1;
}

static Status axis_after_transpose(const Node *node, int rank, int *axis) {
    int permutation[MAX_RANK], source = *axis;
    TRY(transpose_permutation(node, rank, permutation));
    for (*axis = 0; permutation[*axis] != source;)
        ++*axis;
    return INGOT_OK;
}

static Status axis_after_reduction(Prover *p, const Node *original, int *axis) {
    OpCall call;
    bool reduced[MAX_RANK];
    TRY(op_call_from_node(p->region, original, &call));
    TRY(reduce_axes(&call, reduced));
    int dropped = 0;
    for (int i = 0; call.outputs[0].shape.rank < call.inputs[0].shape.rank && i < *axis; i++)
        dropped += reduced[i];
    *axis = reduced[*axis] ? -1 : *axis - dropped;
    return INGOT_OK;
}

static Status find_axis(Prover *p, Node *node, const Node *original, int *axis) {
    const Value *input = node_input(original, 0);
    *axis = value_is_constant(input) ? -1 : p->axes[input->id];
    if (describe(node).op) {
        TRY(follow_aligned(p, node, axis));
        return p->holds ? check_untouched(p, original, *axis) : INGOT_OK;
    }
    if (*axis < 0) return INGOT_OK;
    if (node_is(node, "Transpose")) return axis_after_transpose(original, rank_of(input), axis);
    if (strncmp(node->op, "Reduce", strlen("Reduce")) == 0) return axis_after_reduction(p, original, axis);
    *axis = node_is(node, "Reshape")
                ? axis_after_reshape(shape_of(input), shape_of(original->outputs[0]), *axis)
                : -1;
    return INGOT_OK;
}

static Status divide_node(Prover *p, Node *node, const Node *original) {
    Shape shape = original->outputs[0]->tensor.shape;
    int axis = -1;
    if (node->output_count == 1 && node_can_infer(original) && shape_count(&shape) > 0)
        TRY(find_axis(p, node, original, &axis));
    if (!(p->holds = p->holds && axis >= 0 && shape.dims[axis] % p->count == 0)) return INGOT_OK;
    shape.dims[axis] /= p->count;
    p->axes[node->outputs[0]->id] = axis;

    const Value *sizes = node_is(node, "Resize") ? node_input(node, RESIZE_SIZES_INPUT) : NULL;
    int shape_input = sizes && shape_count(shape_of(sizes)) > 0
                          ? RESIZE_SIZES_INPUT
                          : node_is(node, "Reshape") || node_is(node, "Expand");
    if (shape_input) {
        Value *dims = graph_add_integers(p->sample, shape.dims, shape.rank);
        TRY_ALLOC(dims);
        use_set(&node->inputs[shape_input], dims);
    }
    Status status = node_infer(node);
    p->holds = status == INGOT_OK && shape_equal(shape_of(node->outputs[0]), &shape);
    return status == INGOT_OUT_OF_MEMORY ? status : INGOT_OK;
}

Status graph_for_one_sample(const Graph *graph, Graph **sample, int64_t *count) {
    *sample = NULL;
    SCOPED(region_free) Region region = {0};
    Prover p = {graph, .region = &region, .holds = graph->inputs.count > 0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Shape *shape = &graph->inputs.items[i]->tensor.shape;
        if (i == 0) p.count = shape->dims[0];
        p.holds &= shape->rank > 0 && shape->dims[0] == p.count && p.count > 1;
    }
    if (!p.holds) return INGOT_OK;
    SCOPED_POINTER(graph_destroy) Graph *copy = NULL;
    TRY_ALLOC(p.axes = REGION_NEW(&region, int, graph->values.count));
    TRY(graph_copy(graph, &copy));
    p.sample = copy;
    for (size_t i = 0; i < copy->inputs.count; i++)
        copy->inputs.items[i]->tensor.shape.dims[0] = 1;
    const Node *original = graph->first;
    for (Node *node = copy->first; node && p.holds; node = node->next, original = original->next)
        TRY(divide_node(&p, node, original));
    if (!p.holds) return INGOT_OK;
    for (size_t i = 0; i < copy->outputs.count; i++) {
        const Value *output = copy->outputs.items[i].value;
        if (value_is_constant(output) || p.axes[output->id] != 0) return INGOT_OK;
    }
    graph_remove_dead(copy);
    *sample = TAKE(copy);
    *count = p.count;
    return INGOT_OK;
}
