#include "backend/cpu/methods/conv.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/methods/copy.h"

/* Keeps the sizes of tables and staged rows far from overflow. */
enum {
    MAX_REACH = 1 << 12
};

static bool is_point(const WindowAxis *axis) {
    return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->pad_begin == 0;
}

/* NaN if any is. */
static float largest_size(const Value *reals) {
    float largest = 0;
    for (int64_t i = 0, count = reals ? shape_count(&reals->tensor.shape) : 0; i < count; i++) {
        float size = fabsf(((const float *)reals->tensor.data)[i]);
        if (size > largest || isnan(size)) largest = size;
    }
    return largest;
}

bool conv_from_node(const Node *node, Conv *conv) {
    bool coded = node_is(node, INTEGER_CONV);
    if (!coded &&
        !(node_is(node, FUSED_CONV) && is_float_work(node) && value_is_constant(node_input(node, 1))))
        return false;
    const Shape *input = &node_input(node, 0)->tensor.shape, *weights = &node_input(node, 1)->tensor.shape;
    Window window;
    if (input->rank != 4 || window_from_node(node, input, weights, &window) != INGOT_OK) return false;
    *conv = (Conv){window.axes[0], window.axes[1],   input->dims[0],
                   input->dims[1], weights->dims[0], attribute_int(node, "group", 1),
                   coded};
    conv->finish = (Sink){.columns = conv->out_channels,
                          .epilogue = epilogue_from_node(node),
                          .residual_coding = quant_params_from_node(node, RESIDUAL_QUANT),
                          .out_coding = quant_params_from_node(node, RESULT_QUANT),
                          .keeps_sums = node->outputs[0]->tensor.type == INGOT_INT32};
    if (coded) {
        conv->largest_scale = largest_size(node_input(node, WEIGHT_SCALE_INPUT));
        conv->largest_bias = largest_size(node_input(node, BIAS_INPUT));
    }
    if (is_point(&conv->y) && is_point(&conv->x) && conv->items > 1 && !conv_is_depthwise(conv)) {
        conv->x = (WindowAxis){conv->items, conv->items, 1, 1, 1};
        conv->items = 1;
        conv->items_are_pixels = true;
    }
    for (int i = 0; i < 2; i++)
        if (window.axes[i].stride > MAX_REACH || window.axes[i].dilation > MAX_REACH / window.axes[i].kernel)
            return false;
    return true;
}

void conv_want_pixels(const Node *node, Access *wanted) {
    wanted[0] = wanted[node->input_count] = PIXELS;
    if (node_input(node, RESIDUAL_INPUT)) wanted[RESIDUAL_INPUT] = PIXELS;
}

Panels conv_panels(const Conv *conv, const Tile *tile) {
    int64_t merged = clamp64(tile->columns / (conv->out_channels / conv->groups), 1, conv->groups);
    while (conv->groups % merged != 0)
        merged--;
    int64_t groups = conv->groups / merged;
    return (Panels){tile, groups, conv->y.kernel * conv->x.kernel, conv->in_channels / groups,
                    conv->out_channels / groups};
}

void conv_pack_panel(const Step *step, const Conv *conv, const Panels *panels, int64_t panel, float *packed) {
    const float *weights = node_input(step->node, 1)->tensor.data; /* [output][input of its group][tap] */
    int64_t width = panels->tile->columns, taps = conv->y.kernel * conv->x.kernel;
    int64_t inputs = conv->in_channels / conv->groups, outputs = conv->out_channels / conv->groups;
    int64_t merged_group = panel / panels_per_group(panels), first = panel % panels_per_group(panels) * width;
    int64_t end = min64(first + width, panels->columns),
            tap_floats = conv->in_channels / panels->groups * width;
    for (int64_t column = first, count; column < end;
         column += count) { /* each of the model's groups in the panel */
        count = min64(outputs - column % outputs, end - column);
        const float *source = weights + (merged_group * panels->columns + column) * inputs * taps;
        float *corner = packed + column / outputs * inputs * width + column - first;
        /* As a transposition of taps and columns for each input, or of inputs and columns if there is one
         * tap. */
        for (int64_t input = 0; input < (taps > 1 ? inputs : 1); input++) {
            Plane plane = {taps > 1 ? taps : inputs,
                           count,
                           {corner + input * width, (float *)source + input * taps},
                           {taps > 1 ? tap_floats : width, 1},
                           {1, inputs * taps}};
            copy_plane(KERNELS(elementwise_kernels, step->tactic), &plane, sizeof(float));
        }
    }
}

/* Elements from one pixel of an operand to the next; 0 for no view. */
static int64_t conv_pixel_stride(const Conv *conv, const View *view) {
    return !view ? 0 : conv->items_are_pixels ? view->strides[0] : view_pixel_stride(view);
}

static Gains gains_of(const Conv *conv, const Sink *sink) {
    float inverse = 1 / sink->out_coding.scale,
          residual = sink->residual ? sink->residual_coding.scale * inverse : 0;
    Gains steps = {sink->input_coding.scale * inverse, inverse,
                   -residual * (float)sink->residual_coding.zero_point, residual, .give_steps = true};
    float most = fabsf(steps.sum) * conv->largest_scale * 0x1p31f + fabsf(inverse) * conv->largest_bias +
                 fabsf(residual) * 0x1p9f;
    bool is_linear = is_quantized(sink->out_coding) && sink->epilogue.activation.kind == ACTIVATION_NONE &&
                     (!sink->residual || is_quantized(sink->residual_coding));
    return is_linear && most < 0x1p30f ? steps : (Gains){sink->input_coding.scale, 1, .result = inverse};
}

Sink conv_sink(const Step *step, const Queue *queue, const Conv *conv, const Band *band, int64_t pixel) {
    const View *out = &step->outputs[0], *residual = step_input(step, RESIDUAL_INPUT);
    Sink sink = conv->finish;
    sink.out = row_at(&band->out, band->first);
    sink.out_stride = conv_pixel_stride(conv, out);
    if (residual) {
        Rows rows = whole_map(queue, residual, band->item);
        sink.residual = row_at(&rows, band->first);
    }
    sink.residual_stride = conv_pixel_stride(conv, residual);
    if (conv->coded) {
        sink.input_coding = step_coding(step, queue, DATA_SCALE_INPUT);
        sink.gains = gains_of(conv, &sink);
    } else {
        sink.bias = step_floats(step, queue, BIAS_INPUT, 0);
    }
    return sink_from(&sink, pixel - band->first * conv->x.output, 0);
}

PaddedImage conv_input(const Step *step, const Queue *queue, const Conv *conv, const Band *band,
                       void *zeros) {
    const View *in = &step->inputs[0];
    memset(zeros, conv->coded ? step_coding(step, queue, DATA_SCALE_INPUT).zero_point : 0,
           conv_pixel_bytes(conv));
    return (PaddedImage){band->in,
                         zeros,
                         conv->y.input,
                         conv->x.input,
                         conv_pixel_stride(conv, in) * (int64_t)ingot_type_size(in->type),
                         conv->y.pad_begin,
                         conv->x.pad_begin};
}
