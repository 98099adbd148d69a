/* Convolutions, as implicit GEMM: for each image and group, the weights (filters x taps) times the input's
 * im2col patches (taps x output positions), which are gathered piece by piece. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/operands.h"
#include "ops/reference_gemm.h"
#include "ops/window.h"

/* One group of one image, seen as a matrix of patches. */
typedef struct Patches {
    Window window; /* in three dimensions */
    const Tensor *image;
    int64_t offset; /* of the group's first channel */
    double padding;
} Patches;

/* Splits a row of the patches into the kernel's tap along each axis and the channel, which it returns. */
static int64_t split_row(const Window *window, int64_t row, int64_t tap[MAX_SPATIAL]) {
    for (int i = MAX_SPATIAL - 1; i >= 0; i--) {
        tap[i] = row % window->axes[i].kernel;
        row /= window->axes[i].kernel;
    }
    return row;
}

static int64_t source_of(const WindowAxis *axis, int64_t output, int64_t tap) {
    return output * axis->stride - axis->pad_begin + tap * axis->dilation;
}

/* Neighbouring elements in a row of the patches that come from one line of the image. */
typedef struct PatchRun {
    int64_t count, offset, step; /* `offset` is that of element `inside.begin` */
    Span inside;                 /* the others are padding */
} PatchRun;

static PatchRun run_at(const Patches *patches, int64_t row, int64_t column, int64_t most) {
    const WindowAxis *depth = &patches->window.axes[0], *height = depth + 1, *width = depth + 2;
    int64_t tap[MAX_SPATIAL], channel = split_row(&patches->window, row, tap);
    int64_t line = column / width->output, first = column % width->output;
    int64_t z = source_of(depth, line / height->output, tap[0]),
            y = source_of(height, line % height->output, tap[1]), x = source_of(width, first, tap[2]);
    PatchRun run = {.count = min64(width->output - first, most), .step = width->stride};
    if (z < 0 || z >= depth->input || y < 0 || y >= height->input) return run;
    run.inside = span_inside(x, width->stride, run.count, width->input);
    run.offset = patches->offset + ((channel * depth->input + z) * height->input + y) * width->input + x +
                 run.inside.begin * width->stride;
    return run;
}

static void gather_patches(const void *context, int64_t row, int64_t column, int64_t count, double *values) {
    const Patches *patches = context;
    for (int64_t i = 0; i < count; i++)
        values[i] = patches->padding;
    for (int64_t done = 0; done < count;) {
        PatchRun run = run_at(patches, row, column + done, count - done);
        load_reals(patches->image, run.offset, run.step, run.inside.end - run.inside.begin,
                   values + done + run.inside.begin);
        done += run.count;
    }
}

/* The transpose of gathering: adds to an image of doubles. */
static void scatter_patches(const void *context, int64_t row, int64_t column, int64_t count, double *values) {
    const Patches *patches = context;
    double *image = patches->image->data;
    for (int64_t done = 0; done < count;) {
        PatchRun run = run_at(patches, row, column + done, count - done);
        for (int64_t i = run.inside.begin; i < run.inside.end; i++)
            image[run.offset + (i - run.inside.begin) * run.step] += values[done + i];
        done += run.count;
    }
}

/* ---- Conv, in all its forms ---- */

static Status refuse_channels(const Shape *input, const Shape *weights, int64_t groups) {
    return FAIL(INGOT_BAD_INPUT,
                "an input of shape %s does not suit weights of shape %s with 'group' %" PRId64,
                SHAPE_TEXT(input), SHAPE_TEXT(weights), groups);
}

static Status conv_output_shape(const Node *node, const Shape *input, const Shape *weights, Shape *output) {
    Window window;
    TRY(window_from_node(node, input, weights, &window));
    int64_t groups = attribute_int(node, "group", 1);
    if (groups < 1 || weights->dims[0] % groups != 0 || input->dims[1] % groups != 0 ||
        input->dims[1] / groups != weights->dims[1])
        return refuse_channels(input, weights, groups);
    *output = window_output_shape(&window, input->dims[0], weights->dims[0]);
    return INGOT_OK;
}

static Status expect_one_or_per_filter(const OpCall *call, int input, int64_t filters) {
    if (!op_input(call, input) || shape_count(&call->inputs[input].shape) == 1) return INGOT_OK;
    return expect_shape(call, input, (Shape){1, {filters}});
}

static Status infer_conv(OpCall *call) {
    const GemmInputSlots *in = gemm_input_slots(call);
    Shape output;
    TRY(conv_output_shape(call->node, &call->inputs[in->a].shape, &call->inputs[in->b].shape, &output));
    TRY(expect_shape(call, in->bias, (Shape){1, {output.dims[1]}}));
    TRY(expect_one_element(call, in->a_zero_point));
    TRY(expect_one_element(call, in->a_scale));
    TRY(expect_one_or_per_filter(call, in->b_zero_point, output.dims[1]));
    TRY(expect_one_or_per_filter(call, in->b_scale, output.dims[1]));
    return gemm_declare(call, FLOAT_TYPES, &output);
}

static Matrix per_filter(const Tensor *tensor, int64_t first_filter) {
    return tensor && shape_count(&tensor->shape) > 1 ? (Matrix){tensor, first_filter, 1, 0}
                                                     : (Matrix){tensor};
}

static int64_t spatial_size(const Tensor *tensor) {
    return shape_product(&tensor->shape, 2, tensor->shape.rank);
}

/* The GEMM for part `part` of the output, counting images and within them groups. */
static ReferenceGemm group_gemm(const Tensor *weights, const Tensor *bias, const Tensor *output,
                                int64_t groups, int64_t part, ReferenceGemm gemm) {
    gemm.rows = weights->shape.dims[0] / groups;
    gemm.depth = weights->shape.dims[1] * spatial_size(weights);
    gemm.columns = spatial_size(output);
    int64_t first_filter = part % groups * gemm.rows;
    gemm.left = (Matrix){weights, first_filter * gemm.depth, gemm.depth, 1};
    gemm.bias = per_filter(bias, first_filter);
    gemm.result = (Matrix){output, part * gemm.rows * gemm.columns, gemm.columns, 1};
    return gemm;
}

static Status run_conv(const OpCall *call) {
    const GemmInputSlots *in = gemm_input_slots(call);
    const Tensor *input = &call->inputs[in->a], *weights = &call->inputs[in->b],
                 *zero = op_input(call, in->a_zero_point);
    Window window;
    TRY(window_from_node(call->node, &input->shape, &weights->shape, &window));
    Patches patches = {window_in_3d(&window), input, .padding = zero ? tensor_get_real(zero, 0) : 0};
    ReferenceGemm gemm = reference_gemm_from_call(call);
    gemm.gather = gather_patches;
    gemm.context = &patches;
    gemm.right_zero_point = (Matrix){zero};
    gemm.right_scale = (Matrix){op_input(call, in->a_scale)};
    int64_t groups = attribute_int(call->node, "group", 1);
    for (int64_t part = 0; part < input->shape.dims[0] * groups && !cancelled_after(1); part++) {
        patches.offset = part * weights->shape.dims[1] * spatial_size(input);
        gemm = group_gemm(weights, op_input(call, in->bias), &call->outputs[0], groups, part, gemm);
        gemm.left_zero_point = per_filter(op_input(call, in->b_zero_point), part % groups * gemm.rows);
        gemm.left_scale = per_filter(op_input(call, in->b_scale), part % groups * gemm.rows);
        gemm.residual = gemm.result;
        gemm.residual.tensor = op_input(call, in->residual);
        reference_gemm_run(&gemm, call->scratch);
    }
    return INGOT_OK;
}

/* ---- ConvTranspose: the transposed weights times the input are patches, to be added into the output ---- */

static Status infer_transposed(OpCall *call) {
    const Shape *input = &call->inputs[0].shape, *weights = &call->inputs[1].shape;
    Window window;
    TRY(expect_same_type(call, 0, 3, FLOAT_TYPES));
    TRY(window_from_transposed_node(call->node, input, weights, &window));
    int64_t groups = attribute_int(call->node, "group", 1);
    if (groups < 1 || groups > weights->dims[0] || weights->dims[0] % groups != 0 ||
        input->dims[1] != weights->dims[0])
        return refuse_channels(input, weights, groups);
    Shape output = window_input_shape(&window, input->dims[0], weights->dims[1] * groups);
    TRY(shape_check(&output));
    declare_output(call, 0, call->inputs[0].type, output);
    call->scratch_bytes = reference_gemm_scratch_bytes +
                          (size_t)(weights->dims[1] * spatial_size(&call->outputs[0])) * sizeof(double);
    return expect_shape(call, 2, (Shape){1, {output.dims[1]}});
}

static Status run_transposed(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *weights = &call->inputs[1], *bias = op_input(call, 2),
                 *output = &call->outputs[0];
    Window window;
    TRY(window_from_transposed_node(call->node, &input->shape, &weights->shape, &window));
    int64_t groups = attribute_int(call->node, "group", 1), filters = weights->shape.dims[1],
            plane = spatial_size(output);
    double *sums = (double *)call->scratch + reference_gemm_scratch_bytes / sizeof(double);
    Patches patches = {window_in_3d(&window), &(Tensor){.type = INGOT_FLOAT64, .data = sums}};
    ReferenceGemm gemm = {filters * spatial_size(weights), weights->shape.dims[0] / groups,
                          spatial_size(input), .scatter = scatter_patches, .context = &patches};
    for (int64_t part = 0; part < input->shape.dims[0] * groups && !cancelled_after(1); part++) {
        memset(sums, 0, (size_t)(filters * plane) * sizeof(double));
        for (int64_t f = 0; bias && f < filters; f++)
            load_reals(bias, part % groups * filters + f, 0, plane, sums + f * plane);
        gemm.left = (Matrix){weights, part % groups * gemm.depth * gemm.rows, 1, gemm.rows};
        gemm.right = (Matrix){input, part * gemm.depth * gemm.columns, gemm.columns, 1};
        reference_gemm_run(&gemm, call->scratch);
        store_reals(output, part * filters * plane, 1, filters * plane, sums);
    }
    return INGOT_OK;
}

/* ---- DeformConv: each element of the patches is sampled at an offset of its own ---- */

typedef struct DeformedPatches {
    Window window; /* in three dimensions, of which the last `rank` are real */
    int rank;
    const Tensor *image, *offsets, *mask;
    int64_t sample, first_channel, offset_groups;
} DeformedPatches;

/* Linear interpolation between the corners of the cell around `point`, with zeros outside the plane. */
static double interpolate(const DeformedPatches *patches, int64_t plane, const double point[MAX_SPATIAL]) {
    double sum = 0;
    for (int corner = 0; corner < 1 << patches->rank; corner++) {
        double weight = 1;
        int64_t index = plane;
        for (int i = 0; i < MAX_SPATIAL && weight != 0; i++) {
            int64_t size = patches->window.axes[i].input;
            double at = floor(point[i]) + (corner >> (MAX_SPATIAL - 1 - i) & 1);
            bool inside = at >= 0 && at < (double)size;
            weight = inside ? weight * (1 - fabs(point[i] - at)) : 0;
            if (inside) index = index * size + (int64_t)at;
        }
        if (weight != 0) sum += weight * tensor_get_real(patches->image, index);
    }
    return sum;
}

static void gather_deformed(const void *context, int64_t row, int64_t column, int64_t count, double *values) {
    const DeformedPatches *patches = context;
    const WindowAxis *axes = patches->window.axes;
    int64_t tap[MAX_SPATIAL] = {0}, channel = patches->first_channel + split_row(&patches->window, row, tap);
    int64_t channels = patches->image->shape.dims[1], positions = spatial_size(patches->offsets);
    int64_t taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
    int64_t offset_group =
        patches->sample * patches->offset_groups + channel / (channels / patches->offset_groups);
    int64_t field =
        offset_group * taps + row % taps; /* a plane of the mask, and `rank` planes of the offsets */
    for (int64_t position = column; position < column + count; position++) {
        double point[MAX_SPATIAL] = {0};
        int64_t rest = position;
        for (int i = MAX_SPATIAL - 1, axis = patches->rank - 1; axis >= 0; i--, axis--) {
            point[i] =
                (double)source_of(&axes[i], rest % axes[i].output, tap[i]) +
                tensor_get_real(patches->offsets, (field * patches->rank + axis) * positions + position);
            rest /= axes[i].output;
        }
        double strength = patches->mask ? tensor_get_real(patches->mask, field * positions + position) : 1;
        values[position - column] =
            strength * interpolate(patches, patches->sample * channels + channel, point);
    }
}

static Status infer_deformed(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    Shape output;
    TRY(expect_same_type(call, 0, 5, FLOAT_TYPES));
    TRY(conv_output_shape(call->node, input, &call->inputs[1].shape, &output));
    int64_t offset_groups = attribute_int(call->node, "offset_group", 1);
    Shape fields = output;
    if (offset_groups < 1 || input->dims[1] % offset_groups != 0 ||
        !CHECKED_MUL(offset_groups, spatial_size(&call->inputs[1]), &fields.dims[1]) ||
        fields.dims[1] > MAX_ELEMENTS)
        return FAIL(INGOT_BAD_INPUT, "an input of shape %s does not suit 'offset_group' %" PRId64,
                    SHAPE_TEXT(input), offset_groups);
    TRY(expect_shape(call, 4, fields));
    fields.dims[1] *= input->rank - 2;
    TRY(expect_shape(call, 2, fields));
    declare_output(call, 0, call->inputs[0].type, output);
    call->scratch_bytes = reference_gemm_scratch_bytes;
    return expect_shape(call, 3, (Shape){1, {output.dims[1]}});
}

static Status run_deformed(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *weights = &call->inputs[1];
    Window window;
    TRY(window_from_node(call->node, &input->shape, &weights->shape, &window));
    DeformedPatches patches = {window_in_3d(&window),
                               window.rank,
                               input,
                               &call->inputs[2],
                               op_input(call, 4),
                               .offset_groups = attribute_int(call->node, "offset_group", 1)};
    ReferenceGemm gemm = {.gather = gather_deformed, .context = &patches};
    int64_t groups = attribute_int(call->node, "group", 1);
    for (int64_t part = 0; part < input->shape.dims[0] * groups && !cancelled_after(1); part++) {
        patches.sample = part / groups;
        patches.first_channel = part % groups * weights->shape.dims[1];
        gemm = group_gemm(weights, op_input(call, 3), &call->outputs[0], groups, part, gemm);
        reference_gemm_run(&gemm, call->scratch);
    }
    return INGOT_OK;
}

#define CONV_ATTRIBUTES "auto_pad:string " KERNEL_ATTRIBUTES

OP_FAMILY(conv) = {
    {"Conv", 2, 3, 1, CONV_ATTRIBUTES, infer_conv, run_conv, GEMM_FORM(GEMM_STANDARD)},
    {FUSED_CONV, 2, 4, 1, CONV_ATTRIBUTES " " EPILOGUE_ATTRIBUTES, infer_conv, run_conv,
     GEMM_FORM(GEMM_FUSED)},
    {"ConvInteger", 2, 4, 1, CONV_ATTRIBUTES, infer_conv, run_conv, GEMM_FORM(GEMM_INTEGER)},
    {"QLinearConv", 8, 9, 1, CONV_ATTRIBUTES, infer_conv, run_conv, GEMM_FORM(GEMM_QLINEAR)},
    {"ConvTranspose", 2, 3, 1, CONV_ATTRIBUTES " output_padding:ints output_shape:ints", infer_transposed,
     run_transposed},
    {"DeformConv", 3, 5, 1, KERNEL_ATTRIBUTES " offset_group:int", infer_deformed, run_deformed},
    {0},
};
