#include "ops/work.h"

#include <math.h>

#include "ops/einsum.h"
#include "ops/integer.h"
#include "ops/recurrent.h"

enum {
    TERMS_OF_A_SAMPLE = 16 /* about what interpolating or sorting takes for each element */
};

static double elements(const Value *value) {
    return value ? (double)shape_count(&value->tensor.shape) : 0;
}

static double input_elements(const Node *node, int index) {
    return elements(node_input(node, index));
}

/* The length of an input's axis, which counts from the end if it is negative; 1 if there is no such axis. */
static double input_length(const Node *node, int index, int axis) {
    const Shape *shape = node_input(node, index) ? &node_input(node, index)->tensor.shape : &(Shape){0};
    if (axis < 0) axis += shape->rank;
    return axis >= 0 && axis < shape->rank ? fmax((double)shape->dims[axis], 1) : 1;
}

static double filter_size(const Node *node, int weights) {
    return input_elements(node, weights) / input_length(node, weights, 0);
}

static double window_size(const Node *node) {
    size_t rank;
    const int64_t *sizes = attribute_ints(node, "kernel_shape", &rank);
    double size = 1;
    for (size_t i = 0; i < rank; i++)
        size *= (double)sizes[i];
    return size;
}

static double einsum_products(const Node *node) {
    Tensor inputs[EINSUM_MAX_INPUTS] = {0};
    for (int i = 0; i < node->input_count && i < EINSUM_MAX_INPUTS; i++)
        if (node_input(node, i)) inputs[i] = node_input(node, i)->tensor;
    EinsumEquation equation;
    if (einsum_equation(&(OpCall){node, inputs}, &equation) != INGOT_OK) return 0;
    double products = node->input_count;
    for (int label = 0; label < LABEL_COUNT; label++)
        if (equation.uses[label]) products *= (double)equation.sizes[label];
    return products;
}

/* The boxes decide, so this is the most: every box covers the image. */
static double roi_samples(const Node *node, double results) {
    double ratio = (double)attribute_int(node, "sampling_ratio", 0);
    return ratio > 0 ? results * ratio * ratio : input_length(node, 1, 0) * filter_size(node, 0);
}

/* 0 for the operators that do little for each element. */
static double terms(const Node *node, double results) {
    double first = input_elements(node, 0);
    if (NODE_IS_ANY(node, FUSED_CONV, INTEGER_CONV, "Conv", "ConvInteger", "DeformConv"))
        return results * filter_size(node, 1);
    if (node_is(node, "QLinearConv")) return results * filter_size(node, 3);
    if (node_is(node, "ConvTranspose")) return first * filter_size(node, 1);
    if (NODE_IS_ANY(node, FUSED_MATMUL, "MatMul", "MatMulInteger", "QLinearMatMul"))
        return results * input_length(node, 0, -1);
    if (node_is(node, "Gemm"))
        return results * input_length(node, 0, attribute_int(node, "transA", 0) ? 0 : -1);
    if (node_is(node, "Einsum")) return einsum_products(node);
    if (node_is(node, FUSED_ATTENTION)) return (first + results) * input_length(node, 1, -1);
    if (node_is(node, "Attention")) /* the keys, and those of the past */
        return (first + results) * (input_length(node, 1, -2) + input_length(node, 4, -2));
    if (NODE_IS_ANY(node, "LSTM", "GRU", "RNN"))
        return input_length(node, RECURRENT_X, 0) * input_length(node, RECURRENT_X, 1) *
               (input_elements(node, RECURRENT_W) + input_elements(node, RECURRENT_R));
    if (NODE_IS_ANY(node, "AveragePool", "MaxPool")) return results * window_size(node);
    if (node_is(node, "LRN"))
        return results * fmin((double)attribute_int(node, "size", 1), input_length(node, 0, 1));
    if (node_is(node, "RoiAlign")) return TERMS_OF_A_SAMPLE * roi_samples(node, results);
    if (NODE_IS_ANY(node, "Resize", "GridSample")) return TERMS_OF_A_SAMPLE * results;
    return node_is(node, "TopK") ? TERMS_OF_A_SAMPLE * first : 0;
}

/* Each box of a class may be compared with all that are kept. */
double node_shape_work(const Node *node) {
    if (node_is(node, "NonZero")) return input_elements(node, 0);
    if (!node_is(node, "NonMaxSuppression")) return 0;
    const Value *most = node_input(node, 2);
    double kept = input_length(node, 1, -1);
    if (value_is_constant(most) && elements(most) == 1) kept = fmin(kept, tensor_get_real(&most->tensor, 0));
    return input_elements(node, 1) * (TERMS_OF_A_SAMPLE + fmax(kept, 0));
}

double node_work(const Node *node, const Shape *result) {
    double results = (double)shape_count(result),
           work = results + terms(node, results) + node_shape_work(node);
    /* These read only what they pick. */
    int first_read = NODE_IS_ANY(node, "Slice", "Gather", "GatherElements", "GatherND");
    for (int i = first_read; i < node->input_count; i++)
        work += input_elements(node, i);
    return work;
}
