/* Batch-norm folding, in general form: a constant scale and shift for each channel goes into the weights and
 * bias of the layer before it. */
#include <math.h>

#include "ops/integer.h"
#include "passes/fuse/rules.h"

/* A node that takes (X, weights, bias?) and whose output channels are linear in their own weights and bias.
 * The weights are laid out as [groups][rows][channels / groups][run]. */
typedef struct LinearLayer {
    int rank, axis; /* of the output, and of its channels */
    int64_t channels, groups, rows, run;
    double bias_factor;
} LinearLayer;

/* y = scale * x + shift, with `count` of each along `axis`, or one for all. */
typedef struct Affine {
    int axis;
    int64_t count;
    double *scale, *shift;
} Affine;

/* ---- Layers. In a model nothing has checked their shapes yet. ---- */

static bool describe_convolution(const Node *node, const Shape *weights, LinearLayer *layer) {
    if (weights->rank < 3) return false;
    *layer =
        (LinearLayer){weights->rank, 1, weights->dims[0], 1, 1, shape_product(weights, 1, weights->rank), 1};
    if (!node_is(node, "ConvTranspose")) return true;
    layer->groups = attribute_int(node, "group", 1);
    if (layer->groups < 1 || weights->dims[0] % layer->groups != 0) return false;
    layer->channels = layer->groups * weights->dims[1];
    layer->rows = weights->dims[0] / layer->groups;
    layer->run = shape_product(weights, 2, weights->rank);
    return true;
}

/* Gemm also takes a vector or a stack of matrices, and a model does not say which it gets. */
static bool is_surely_matrix(const Value *value) {
    const Value *dims = node_is(value->producer, "Reshape") ? node_input(value->producer, 1) : NULL;
    return rank_of(value) == 2 || node_is(value->producer, "Flatten") ||
           (value_is_constant(dims) && shape_count(shape_of(dims)) == 2);
}

static bool describe_gemm(const Node *node, const Shape *weights, LinearLayer *layer) {
    if (weights->rank != 2 || !is_surely_matrix(node_input(node, 0))) return false;
    double beta = attribute_float(node, "beta", 1);
    if (attribute_int(node, "transB", 0))
        *layer = (LinearLayer){2, 1, weights->dims[0], 1, 1, weights->dims[1], beta};
    else
        *layer = (LinearLayer){2, 1, weights->dims[1], 1, weights->dims[0], 1, beta};
    return true;
}

/* Weights whose last axis is `axis` of the output. */
static bool describe_columns(const Shape *output, int axis, const Shape *weights, LinearLayer *layer) {
    if (weights->rank < 1 || weights->dims[weights->rank - 1] != output->dims[axis]) return false;
    *layer = (LinearLayer){
        output->rank, axis, output->dims[axis], 1, shape_product(weights, 0, weights->rank - 1), 1, 1};
    return true;
}

/* Integer weights stay as they are, and their scales take the factor. */
static int weights_input(const Node *node) {
    return node_is(node, INTEGER_CONV) ? WEIGHT_SCALE_INPUT : 1;
}

static bool describe_weights(const Rewrite *rewrite, const Node *node, LinearLayer *layer) {
    if (!holds_floats(node_input(node, weights_input(node)))) return false;
    const Shape *weights = shape_of(node_input(node, weights_input(node))),
                *output = shape_of(node->outputs[0]);
    if (node_is(node, "Conv") || node_is(node, FUSED_CONV) || node_is(node, "ConvTranspose"))
        return describe_convolution(node, weights, layer);
    if (node_is(node, "Gemm")) return describe_gemm(node, weights, layer);
    if (!rewrite->typed) return false;
    int last = output->rank - 1;
    if (node_is(node, FUSED_MATMUL) ||
        (node_is(node, "LayerNormalization") && axis_of(node, -1, output->rank) == last))
        return describe_columns(output, last, weights, layer);
    return (node_is(node, "InstanceNormalization") || node_is(node, INTEGER_CONV)) &&
           describe_columns(output, 1, weights, layer);
}

static bool describe_layer(const Rewrite *rewrite, const Node *node, LinearLayer *layer) {
    if (!describe_weights(rewrite, node, layer)) return false;
    if (!rewrite->typed && !value_is_constant(node_input(node, 1))) return false;
    if (has_epilogue(node)) return false;
    const Value *bias = node_input(node, BIAS_INPUT);
    if (!bias) return true;
    return is_float_constant(bias) && rank_of(bias) > 0 && shape_count(shape_of(bias)) == layer->channels &&
           shape_of(bias)->dims[rank_of(bias) - 1] == layer->channels;
}

/* ---- Scales and shifts ---- */

static bool start_affine(Rewrite *rewrite, int axis, int64_t count, Affine *affine) {
    double *numbers = rewrite_alloc(rewrite, 2 * count, sizeof(double));
    if (numbers) *affine = (Affine){axis, count, numbers, numbers + count};
    return numbers != NULL;
}

static bool read_batch_norm(Rewrite *rewrite, const Node *node, Affine *affine) {
    if (attribute_int(node, "training_mode", 0) || !only_first_output_is_used(node)) return false;
    const float *parameters[4]; /* scale, bias, mean and variance */
    for (int i = 0; i < 4; i++) {
        const Value *input = node_input(node, i + 1);
        if (!is_float_constant(input) || rank_of(input) != 1 || !same_shape(input, node_input(node, 1)))
            return false;
        parameters[i] = input->tensor.data;
    }
    if (!start_affine(rewrite, 1, shape_of(node_input(node, 1))->dims[0], affine)) return false;
    double epsilon = attribute_float(node, "epsilon", 1e-5f);
    for (int64_t c = 0; c < affine->count; c++) {
        affine->scale[c] = parameters[0][c] / sqrt(parameters[3][c] + epsilon);
        affine->shift[c] = parameters[1][c] - parameters[2][c] * affine->scale[c];
    }
    return true;
}

/* Add, Sub, Mul or Div of input `slot`, which has `rank` axes, and a constant that varies along one at
 * most. */
static bool read_arithmetic(Rewrite *rewrite, const Node *node, int slot, int rank, Affine *affine) {
    const Value *constant = node_input(node, 1 - slot);
    if (!is_float_constant(constant) || rank_of(constant) > rank) return false;
    bool multiplies = node_is(node, "Mul"), divides = node_is(node, "Div"), subtracts = node_is(node, "Sub");
    if (divides && slot == 1) return false;
    int64_t count = shape_count(shape_of(constant));
    int axis = UNKNOWN;
    for (int i = 0; i < rank_of(constant); i++)
        if (shape_of(constant)->dims[i] == count) axis = rank - rank_of(constant) + i;
    if ((count > 1 && axis == UNKNOWN) || !start_affine(rewrite, axis, count, affine)) return false;
    for (int64_t c = 0; c < count; c++) {
        double number = ((const float *)constant->tensor.data)[c];
        affine->scale[c] = multiplies ? number : divides ? 1 / number : subtracts && slot == 1 ? -1 : 1;
        affine->shift[c] = multiplies || divides ? 0 : subtracts && slot == 0 ? -number : number;
    }
    return true;
}

static bool is_finite(const Affine *affine) {
    for (int64_t c = 0; c < affine->count; c++)
        if (!isfinite((float)affine->scale[c]) || !isfinite((float)affine->shift[c])) return false;
    return true;
}

static bool only_shifts(const Affine *affine) {
    for (int64_t c = 0; c < affine->count; c++)
        if (affine->scale[c] != 1) return false;
    return true;
}

/* ---- Folding ---- */

static Value *scale_weights(Rewrite *rewrite, const Value *weights, const LinearLayer *layer,
                            const Affine *affine) {
    Value *scaled = emit_filled(rewrite, shape_of(weights), 0);
    if (!scaled) return NULL;
    const float *from = weights->tensor.data;
    float *to = scaled->tensor.data;
    int64_t width = layer->channels / layer->groups;
    for (int64_t row = 0; row < layer->groups * layer->rows; row++) {
        for (int64_t c = row / layer->rows * width, end = c + width; c < end; c++) {
            double scale = affine->scale[affine->count > 1 ? c : 0];
            for (int64_t i = 0; i < layer->run; i++)
                *to++ = (float)(*from++ * scale);
        }
    }
    return scaled;
}

static Value *shift_bias(Rewrite *rewrite, const Value *bias, const LinearLayer *layer,
                         const Affine *affine) {
    Value *shifted = emit_filled(rewrite, &(Shape){1, {layer->channels}}, 0);
    for (int64_t c = 0; shifted && c < layer->channels; c++) {
        double old = bias ? ((const float *)bias->tensor.data)[c] * layer->bias_factor : 0;
        int64_t i = affine->count > 1 ? c : 0;
        ((float *)shifted->tensor.data)[c] = (float)(old * affine->scale[i] + affine->shift[i]);
    }
    return shifted;
}

static void fold_into_layer(Rewrite *rewrite, Node *node, const ViewChain *chain, const LinearLayer *layer,
                            const Affine *affine) {
    if (!is_finite(affine)) return;
    if (affine->count > 1 &&
        (affine->count != layer->channels || trace_axis(rewrite, chain, affine->axis) != layer->axis))
        return;
    const Node *source = chain->source;
    OperandList operands = operands_of(source);
    Value **weights = &operands.values[weights_input(source)], **bias = &operands.values[BIAS_INPUT];
    if (!only_shifts(affine)) {
        if (!value_is_constant(*weights)) return;
        *weights = scale_weights(rewrite, *weights, layer, affine);
    }
    *bias = shift_bias(rewrite, *bias, layer, affine);
    rewrite->name = node_label(source);
    Value *folded = emit_like(rewrite, source, OPERANDS(operands));
    if (folded && node_is(source, "Gemm")) attribute_remove(folded->producer, "beta");
    replace_node(rewrite, node, emit_views(rewrite, chain, folded));
}

static void fold_batch_norm(Rewrite *rewrite, Node *node) {
    ViewChain chain;
    LinearLayer layer;
    Affine affine;
    if (!trace_views(rewrite, node_input(node, 0), &chain) ||
        !describe_layer(rewrite, chain.source, &layer) || !read_batch_norm(rewrite, node, &affine))
        return;
    /* Unlike arithmetic, it does not broadcast: a mismatch is an error for lowering to report. */
    if (rewrite->typed || affine.count == layer.channels)
        fold_into_layer(rewrite, node, &chain, &layer, &affine);
}

static void fold_arithmetic(Rewrite *rewrite, Node *node) {
    int slot = value_is_constant(node_input(node, 0)) ? 1 : 0;
    const Value *x = node_input(node, slot);
    ViewChain chain;
    LinearLayer layer;
    Affine affine;
    if (rewrite->typed && !same_shape(x, node->outputs[0])) return;
    if (trace_views(rewrite, x, &chain) && describe_layer(rewrite, chain.source, &layer) &&
        read_arithmetic(rewrite, node, slot, chain.count ? rank_of(x) : layer.rank, &affine))
        fold_into_layer(rewrite, node, &chain, &layer, &affine);
}

const Rule affine_rules[] = {
    {"BatchNormalization", fold_batch_norm},
    {"Add", fold_arithmetic},
    {"Sub", fold_arithmetic},
    {"Mul", fold_arithmetic},
    {"Div", fold_arithmetic},
    {0},
};

static void expand_batch_norm(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    Affine affine;
    if (!holds_floats(x) || rank_of(x) < 2 || !read_batch_norm(rewrite, node, &affine) || !is_finite(&affine))
        return;
    Shape shape = {rank_of(x) - 1, {affine.count, 1, 1, 1, 1, 1, 1}};
    Value *scale = emit_filled(rewrite, &shape, 0), *shift = emit_filled(rewrite, &shape, 0);
    for (int64_t c = 0; scale && shift && c < affine.count; c++) {
        ((float *)scale->tensor.data)[c] = (float)affine.scale[c];
        ((float *)shift->tensor.data)[c] = (float)affine.shift[c];
    }
    replace_node(rewrite, node, emit_binary(rewrite, "Add", emit_binary(rewrite, "Mul", x, scale), shift));
}

const Rule lone_batch_norm_rules[] = {
    {"BatchNormalization", expand_batch_norm},
    {0},
};
