#include "backend/cpu/methods/conv.h"

#include <math.h>

#include "backend/cpu/methods/copy.h"

static bool is_point(const WindowAxis *axis) {
    return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->pad_begin == 0;
}

bool cpu_conv_from_node(const Node *node, Conv2d *conv) {
    if (!conv2d_from_node(node, conv) || !(conv->quantized || is_float_work(node))) return false;
    if (is_point(&conv->y) && is_point(&conv->x) && conv->batch > 1 && !conv2d_is_depthwise(conv)) {
        conv->x = (WindowAxis){conv->batch, conv->batch, 1, 1, 1};
        conv->batch = 1;
    }
    return true;
}

/* A convolution's Cost is that of one sample, and a batch that has become a row is one. */
double conv_step_cycles(const Step *step, double multiply_adds) {
    (void)multiply_adds;
    Conv2d conv;
    return step->cost.cycles * (cpu_conv_from_node(step->node, &conv) ? (double)conv.batch : 1);
}

void conv_want_pixels(const Node *node, Access *wanted) {
    wanted[0] = wanted[node->input_count] = PIXELS;
    if (node_input(node, RESIDUAL_INPUT)) wanted[RESIDUAL_INPUT] = PIXELS;
}

Panels conv_panels(const Conv2d *conv, const Tile *tile) {
    int64_t merged = clamp64(tile->columns / (conv->out_channels / conv->groups), 1, conv->groups);
    while (conv->groups % merged != 0)
        merged--;
    int64_t groups = conv->groups / merged;
    return (Panels){tile, groups, conv2d_taps(conv), conv->in_channels / groups, conv->out_channels / groups};
}

void conv_pack_panel(const Step *step, const Conv2d *conv, const Panels *panels, int64_t panel,
                     float *packed) {
    const float *weights = node_input(step->node, 1)->tensor.data; /* [output][input of its group][tap] */
    int64_t width = panels->tile->columns, taps = conv2d_taps(conv);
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
static int64_t conv_pixel_stride(const Step *step, const Conv2d *conv, const View *view) {
    return !view ? 0 : batch_is_row(step, conv) ? view->strides[0] : view_pixel_stride(view);
}

/* NaN if any is. */
static float largest_size(const Value *floats) {
    float largest = 0;
    for (int64_t i = 0, count = floats ? shape_count(&floats->tensor.shape) : 0; i < count; i++) {
        float size = fabsf(((const float *)floats->tensor.data)[i]);
        if (size > largest || isnan(size)) largest = size;
    }
    return largest;
}

ConvEpilogue conv_epilogue(const Node *node, const Conv2d *conv) {
    OutputParams fixed = {.columns = conv->out_channels,
                          .epilogue = epilogue_from_node(node),
                          .residual_quant = quant_params_from_node(node, RESIDUAL_QUANT),
                          .out_quant = quant_params_from_node(node, RESULT_QUANT),
                          .raw_accumulators = node->outputs[0]->tensor.type == INGOT_INT32};
    if (!conv->quantized) return (ConvEpilogue){fixed};
    return (ConvEpilogue){fixed, largest_size(node_input(node, WEIGHT_SCALE_INPUT)),
                          largest_size(node_input(node, BIAS_INPUT))};
}

/* The folded form skips the clamp before rounding, so it is used only where no value can pass an int32. */
static RequantParams requant_params(const ConvEpilogue *epilogue, const OutputParams *output) {
    float inverse = 1 / output->out_quant.scale,
          residual = output->residual ? output->residual_quant.scale * inverse : 0;
    RequantParams folded = {output->input_quant.scale * inverse, inverse,
                            -residual * (float)output->residual_quant.zero_point, residual,
                            .is_folded = true};
    float most = fabsf(folded.acc_scale) * epilogue->largest_scale * 0x1p31f +
                 fabsf(inverse) * epilogue->largest_bias + fabsf(residual) * 0x1p9f;
    bool is_linear = is_quantized(output->out_quant) && output->epilogue.activation.kind == ACTIVATION_NONE &&
                     (!output->residual || is_quantized(output->residual_quant));
    return is_linear && most < 0x1p30f
               ? folded
               : (RequantParams){output->input_quant.scale, 1, .output_scale = inverse};
}

OutputParams conv_output(const Step *step, const Queue *queue, const Conv2d *conv,
                         const ConvEpilogue *epilogue, const Band *band, int64_t pixel) {
    const View *out = &step->outputs[0], *residual = step_input(step, RESIDUAL_INPUT);
    OutputParams output = epilogue->fixed;
    output.out = row_at(&band->out, band->first);
    output.out_stride = conv_pixel_stride(step, conv, out);
    if (residual) {
        RowBuffer rows = whole_map(queue, residual, band->sample);
        output.residual = row_at(&rows, band->first);
    }
    output.residual_stride = conv_pixel_stride(step, conv, residual);
    if (conv->quantized) {
        output.input_quant = step_quant_params(step, queue, DATA_SCALE_INPUT);
        output.requant = requant_params(epilogue, &output);
    } else {
        output.bias = step_floats(step, queue, BIAS_INPUT, 0);
    }
    return output_from(&output, pixel - band->first * conv->x.output, 0);
}

PaddedImage conv_input(const Step *step, const Queue *queue, const Conv2d *conv, const Band *band,
                       void *zeros) {
    const View *in = &step->inputs[0];
    memset(zeros, conv->quantized ? step_quant_params(step, queue, DATA_SCALE_INPUT).zero_point : 0,
           conv_pixel_bytes(conv));
    return (PaddedImage){band->in,
                         zeros,
                         conv->y.input,
                         conv->x.input,
                         conv_pixel_stride(step, conv, in) * (int64_t)ingot_type_size(in->type),
                         conv->y.pad_begin,
                         conv->x.pad_begin};
}
