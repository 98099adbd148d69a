/* Convolutions with one or two spatial axes and constant weights, transposed ones too, become FusedConv. */
#include "ops/fused.h"
#include "passes/fuse/rules.h"
#include "passes/rewrite/window.h"

enum {
    MAX_INFLATION = 16 /* of a transposed convolution's weights, by the zeros that make it an ordinary one */
};

static bool can_lower(const Node *node) {
    const Value *x = node_input(node, 0), *bias = node_input(node, BIAS_INPUT);
    return holds_floats(x) && holds_floats(node->outputs[0]) && (rank_of(x) == 3 || rank_of(x) == 4) &&
           is_float_constant(node_input(node, 1)) && (!bias || is_float_constant(bias));
}

static Value *emit_convolution(Rewrite *rewrite, const Node *node, Value *x, Value *weights, Value *bias,
                               const Window *window) {
    x = emit_in_2d(rewrite, x);
    return emit_windowed(rewrite, FUSED_CONV, INPUTS(x, weights, bias), window,
                         ATTRIBUTES(INT_ATTRIBUTE("group", attribute_int(node, "group", 1))));
}

static void lower_convolution(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *weights = node_input(node, 1);
    Window window;
    if (!can_lower(node) ||
        !succeeded(rewrite, window_from_node(node, shape_of(x), shape_of(weights), &window)))
        return;
    absorb_padding(rewrite, &x, 0, &window);
    window_to_2d(&window);
    Value *y = emit_convolution(rewrite, node, x, emit_in_2d(rewrite, weights), node_input(node, BIAS_INPUT),
                                &window);
    replace_node(rewrite, node, emit_reshape(rewrite, y, shape_of(node->outputs[0])));
}

const Rule convolution_rules[] = {
    {"Conv", lower_convolution},
    {0},
};

/* ---- Transposed convolution ----
 *
 * Along an axis, input i adds to position i * stride + k * dilation through tap k. Write a position as
 * block * stride + phase: tap k then serves the one phase (k * dilation) % stride, and reads the input that
 * lies (k * dilation) / stride before the block. So each phase is an ordinary convolution over the blocks
 * with its share of the taps. They run as one, with the phases as extra channels, and are then
 * interleaved. */

/* The convolution over the blocks that the result touches, and where in their pixels the result starts. */
static WindowAxis block_axis(const WindowAxis *axis, int64_t *crop) {
    int64_t inputs = axis->output, results = axis->input; /* `axis` describes the opposite direction */
    int64_t reach = (axis->kernel - 1) * axis->dilation / axis->stride;
    int64_t first = min64(axis->pad_begin / axis->stride, reach);
    int64_t last = max64((axis->pad_begin + results - 1) / axis->stride, inputs - 1);
    *crop = axis->pad_begin - first * axis->stride;
    return (WindowAxis){inputs, last - first + 1, reach + 1, 1, 1, reach - first, last - (inputs - 1)};
}

/* From [inputs][outputs / groups][taps]
 * to [groups][phases][outputs / groups][inputs / groups][block taps]. */
static Value *emit_phase_weights(Rewrite *rewrite, const Value *weights, int64_t groups, const Window *window,
                                 const Window *blocks) {
    const WindowAxis *rows = &window->axes[0], *columns = &window->axes[1];
    int64_t inputs = shape_of(weights)->dims[0] / groups, outputs = shape_of(weights)->dims[1];
    int64_t phases = rows->stride * columns->stride, height = blocks->axes[0].kernel,
            width = blocks->axes[1].kernel;
    Value *result = emit_filled(rewrite, &(Shape){4, {groups * phases * outputs, inputs, height, width}}, 0);
    if (!result) return NULL;
    const float *from = weights->tensor.data;
    float *to = result->tensor.data;
    Shape source = {5, {groups, inputs, outputs, rows->kernel, columns->kernel}};
    int64_t at[MAX_RANK] = {0};
    do {
        int64_t y = at[3] * rows->dilation, x = at[4] * columns->dilation;
        int64_t phase = y % rows->stride * columns->stride + x % columns->stride;
        int64_t channel = (at[0] * phases + phase) * outputs + at[2];
        int64_t tap = (height - 1 - y / rows->stride) * width + width - 1 - x / columns->stride;
        to[(channel * inputs + at[1]) * height * width + tap] = *from++;
    } while (shape_next_index(&source, at));
    return result;
}

static Value *emit_phase_bias(Rewrite *rewrite, Value *bias, int64_t groups, int64_t phases) {
    if (!bias) return NULL;
    int64_t outputs = shape_count(shape_of(bias)) / groups;
    bias = emit_reshape(rewrite, bias, &(Shape){3, {groups, 1, outputs}});
    bias = emit_expand(rewrite, bias, &(Shape){3, {groups, phases, outputs}});
    return emit_reshape(rewrite, bias, &(Shape){1, {groups * phases * outputs}});
}

static bool suits_phases(const Window *window) {
    double inflation = 1;
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        inflation *= ((double)(axis->kernel - 1) * (double)axis->dilation + (double)axis->stride) /
                     (double)axis->kernel;
    }
    return inflation <= MAX_INFLATION;
}

static void lower_transposed_convolution(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *weights = node_input(node, 1);
    Window window, blocks = {.rank = 2};
    if (!can_lower(node) ||
        !succeeded(rewrite, window_from_transposed_node(node, shape_of(x), shape_of(weights), &window)) ||
        !suits_phases(&window))
        return;
    window_to_2d(&window);
    Shape shape_2d = shape_in_2d(node->outputs[0]);
    SliceGeometry crop = whole_slice(&shape_2d);
    for (int i = 0; i < 2; i++)
        blocks.axes[i] = block_axis(&window.axes[i], &crop.starts[2 + i]);
    int64_t groups = attribute_int(node, "group", 1), rows = window.axes[0].stride,
            columns = window.axes[1].stride;
    weights = emit_phase_weights(rewrite, weights, groups, &window, &blocks);
    Value *bias = emit_phase_bias(rewrite, node_input(node, BIAS_INPUT), groups, rows * columns);
    Value *y = emit_convolution(rewrite, node, x, weights, bias, &blocks);
    y = emit_slice(rewrite, emit_depth_to_space(rewrite, y, groups, rows, columns), &crop);
    replace_node(rewrite, node, emit_reshape(rewrite, y, shape_of(node->outputs[0])));
}

const Rule transposed_convolution_rules[] = {
    {"ConvTranspose", lower_transposed_convolution},
    {0},
};
