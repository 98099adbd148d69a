/* Depthwise convolution, pooling, resizing and grid sampling: the kernels that use kernels/pixel.cl. */
#include <math.h>
#include <string.h>

#include "backend/gpu/methods/conv.h"
#include "ops/geometry.h"

enum {
    MAX_SPANNED_KERNEL = 7,
    MAX_UNROLLED_KERNEL = 63,
    MAX_RESIZE_TAPS = 1024
};

static void spec_strides(Spec *spec, const char *name, const View *view) {
    static const char *const axes[] = {"BATCH", "CHANNEL", "Y", "X"};
    for (int i = 0; i < 4; i++)
        spec_text(spec, "#define %s_%s %lld\n", name, axes[i],
                  view->shape.dims[i] > 1 || i == 0 ? (long long)view->strides[i] : 0);
}

/* Adds the operands `out` and `in`. */
static LaunchConfig spec_pixels(Spec *spec, int64_t span) {
    const View *out = &spec->step->outputs[0], *in = &spec->step->inputs[0];
    const int64_t *dims = out->shape.dims;
    int64_t lanes = min64(lanes_for(dims[1], in->type), MAX_LANES);
    spec_operand(spec, "out", out, 1);
    spec_operand(spec, "in", in, 1);
    spec_strides(spec, "OUT", out);
    spec_strides(spec, "IN", in);
    spec_integer(spec, "CHANNELS", dims[1]);
    spec_integer(spec, "OUT_HEIGHT", dims[2]);
    spec_integer(spec, "OUT_WIDTH", dims[3]);
    spec_integer(spec, "LANES", lanes);
    spec_integer(spec, "SPAN", span);
    return launch_config_for(dims[0] * dims[1] / lanes * dims[2] * divide_up(dims[3], span));
}

/* Any order will do, and the result keeps that of the input. */
static bool lay_out_freely(const Node *node, Access *wanted) {
    wanted[0] = wanted[node->input_count] = ANY_LAYOUT;
    return true;
}

static bool is_image_op(const Node *node, const char *op) {
    return node_is(node, op) && node->outputs[0]->tensor.shape.rank == 4;
}

/* ---- Depthwise convolution ---- */

typedef struct SpanVariant {
    Variant variant;
    int64_t pixels;
} SpanVariant;

static const Variant *span_at(size_t index) {
    static const SpanVariant spans[] = {{{"1"}, 1}, {{"2"}, 2}, {{"4"}, 4}};
    return index < COUNT_OF(spans) ? &spans[index].variant : NULL;
}

/* A longer span loads less, but leaves fewer threads to hide each load. */
static bool estimate_depthwise(const Tactic *tactic, const Step *step, Cost *cost) {
    const double busy_threads = 512, cycles_per_load = 0.25;
    int64_t span = ((const SpanVariant *)tactic->variant)->pixels;
    Conv2d conv;
    if (!gpu_conv_from_node(step->node, &conv) || conv.groups != conv.in_channels ||
        conv.groups != conv.out_channels || conv.x.kernel > MAX_UNROLLED_KERNEL)
        return false;
    if (span > 1 && (conv.x.dilation > 1 || conv.x.kernel > MAX_SPANNED_KERNEL || conv.x.stride > 2))
        return false;
    double threads = (double)shape_count(&step->outputs[0].shape) /
                     (double)(span * lanes_for(conv.in_channels, step->inputs[0].type));
    double loads = (double)(conv.y.kernel * ((span - 1) * conv.x.stride + 2 * conv.x.kernel));
    cost->cycles =
        fmax(threads / gpu_of(tactic)->driver->info.processors, busy_threads) * loads * cycles_per_load;
    return true;
}

static void specify_depthwise(Spec *spec) {
    const Step *step = spec->step;
    Conv2d conv = {0};
    gpu_conv_from_node(step->node, &conv);
    LaunchConfig config = spec_pixels(spec, ((const SpanVariant *)step->tactic->variant)->pixels);
    /* FP16 holds 8-bit weights exactly. Float weights keep their digits: they are few, and a filter's often
     * nearly cancel, which magnifies their rounding. */
    View weights = spec_weights(spec, &conv, conv.quantized ? INGOT_FLOAT16 : INGOT_FLOAT32,
                                (Shape){2, {conv2d_taps(&conv), conv.in_channels}},
                                (WeightStrides){1, 0, conv.in_channels}, NULL);
    GpuEpilogue epilogue = epilogue_of_step(spec, 0);
    spec_operand(spec, "weights", &weights, 1);
    spec_epilogue(spec, &epilogue, 1);
    spec_strides(spec, "RESIDUAL", &epilogue.residual);
    spec_window(spec, &conv.y, &conv.x);
    spec_integer(spec, "PADDING", input_zero_point(step->node));
    spec_launch(spec, "depthwise", FILES("activation.cl", "epilogue.cl", "pixel.cl", "depthwise.cl"), config);
}

const GpuMethod gpu_depthwise_method = {GPU_METHOD("depthwise"), gpu_conv_lay_out, estimate_depthwise,
                                        specify_depthwise, span_at};

/* ---- Pooling ---- */

static bool find_pooling(const Node *node, Window *window) {
    const Value *input = node_input(node, 0);
    if (!(is_image_op(node, "MaxPool") && type_fits_float(input->tensor.type)) &&
        !(is_image_op(node, "AveragePool") && holds_floats(input)))
        return false;
    if (window_from_node(node, &input->tensor.shape, NULL, window) != INGOT_OK) return false;
    for (const WindowAxis *axis = window->axes; axis < window->axes + 2; axis++)
        if (!window_suits_kernels(axis) || !window_always_meets_input(axis)) return false;
    return true;
}

static bool lay_out_pooling(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    return find_pooling(node, &(Window){0}) && lay_out_freely(node, wanted);
}

static void specify_pooling(Spec *spec) {
    const Node *node = spec->step->node;
    Window window = {0};
    find_pooling(node, &window);
    LaunchConfig config = spec_pixels(spec, 1);
    spec_window(spec, &window.axes[0], &window.axes[1]);
    spec_integer(spec, "TAKES_LARGEST", node_is(node, "MaxPool"));
    spec_integer(spec, "COUNTS_PADDING", attribute_int(node, "count_include_pad", 0) != 0);
    spec_launch(spec, "pooling", FILES("pixel.cl", "pooling.cl"), config);
}

const GpuMethod gpu_pooling_method = {GPU_METHOD("pooling"), lay_out_pooling, NULL, specify_pooling};

/* ---- Resize ---- */

/* Quantized values can be picked, but not blended. */
static bool lay_out_resize(const Node *node, const View *inputs, Access *wanted) {
    if (!is_image_op(node, "Resize") || !type_fits_float(inputs[0].type)) return false;
    SCOPED(region_free) Region region = {0};
    ResizeTaps taps[2];
    bool found;
    return resize_image_taps(&region, node, taps, &found) == INGOT_OK && found &&
           taps[0].taps <= (holds_floats(node_input(node, 0)) ? MAX_RESIZE_TAPS : 1) / taps[1].taps &&
           lay_out_freely(node, wanted);
}

static void specify_resize(Spec *spec) {
    static const char *const names[2][3] = {{"rows", "row_weights", "ROW_TAPS"},
                                            {"columns", "column_weights", "COLUMN_TAPS"}};
    ResizeTaps taps[2];
    if (!spec_ok(spec, resize_image_taps(&spec->scratch, spec->step->node, taps, &(bool){false}))) return;
    LaunchConfig config = spec_pixels(spec, 1);
    for (int i = 0; i < 2; i++) {
        Shape shape = {1, {spec->step->outputs[0].shape.dims[2 + i] * taps[i].taps}};
        Tensor narrow = spec_tensor(spec, INGOT_INT32, shape);
        for (int64_t j = 0; narrow.data && j < shape.dims[0]; j++)
            tensor_set_integer(&narrow, j, taps[i].indices[j]);
        View indices = spec_upload(spec, &narrow),
             weights = spec_upload(spec, &(Tensor){INGOT_FLOAT32, shape, (void *)taps[i].weights});
        spec_operand(spec, names[i][0], &indices, 0);
        spec_operand(spec, names[i][1], &weights, 0);
        spec_integer(spec, names[i][2], taps[i].taps);
    }
    spec_launch(spec, "resize", FILES("pixel.cl", "resize.cl"), config);
}

const GpuMethod gpu_resize_method = {GPU_METHOD("resize"), lay_out_resize, NULL, specify_resize};

/* ---- GridSample ---- */

static bool has_attribute(const Node *node, const char *name, const char *value) {
    return strcmp(attribute_string(node, name, ""), value) == 0;
}

static bool lay_out_grid_sample(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    if (!is_image_op(node, "GridSample") || !holds_floats(node_input(node, 0)) ||
        !holds_floats(node_input(node, 1)) || has_attribute(node, "mode", "cubic") ||
        has_attribute(node, "padding_mode", "reflection"))
        return false;
    wanted[0] = wanted[node->input_count] = ALONG(1);
    wanted[1] = ANY_LAYOUT;
    return true;
}

static void specify_grid_sample(Spec *spec) {
    const Step *step = spec->step;
    LaunchConfig config = spec_pixels(spec, 1);
    View grid = view_transpose(&step->inputs[1], (int[MAX_RANK]){0, 3, 1, 2});
    spec_operand(spec, "grid", &grid, 1);
    spec_strides(spec, "GRID", &grid);
    spec_integer(spec, "HEIGHT", step->inputs[0].shape.dims[2]);
    spec_integer(spec, "WIDTH", step->inputs[0].shape.dims[3]);
    spec_integer(spec, "ALIGNS_CORNERS", attribute_int(step->node, "align_corners", 0) != 0);
    spec_integer(spec, "CLAMPS", has_attribute(step->node, "padding_mode", "border"));
    spec_integer(spec, "IS_NEAREST", has_attribute(step->node, "mode", "nearest"));
    spec_launch(spec, "gridsample", FILES("pixel.cl", "gridsample.cl"), config);
}

const GpuMethod gpu_grid_sample_method = {GPU_METHOD("gridsample"), lay_out_grid_sample, NULL,
                                          specify_grid_sample};
