/* Between the first step and the last, a picture is float32 NCHW in pixel units. */
#include "edit/recipe_nodes.h"

#include <string.h>

#include "edit/graph_edits.h"
#include "passes/rewrite/rewrite.h"
#include "vision/frame.h"
#include "vision/preprocess/taps.h"
#include "vision/preprocess/yuv.h"

#define INTEGERS(rewrite, ...)                                                                               \
    emit_integers(rewrite, (const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__})))

enum {
    ANY_BATCH = -1,
    CHANNEL_AXIS = 1,
    HEIGHT_AXIS = 2,
    WIDTH_AXIS = 3
};

/* ---- Small steps ---- */

static Value *floats(Rewrite *rewrite, Shape shape, const float *numbers) {
    Value *value = emit_filled(rewrite, &shape, 0);
    if (value) memcpy(value->tensor.data, numbers, tensor_bytes(&value->tensor));
    return value;
}

static Value *cast(Rewrite *rewrite, Value *x, Type type) {
    return emit(rewrite, "Cast", INPUTS(x), ATTRIBUTES(INT_ATTRIBUTE("to", type)));
}

static Value *reshape(Rewrite *rewrite, Value *x, int64_t first, int64_t second, int64_t third) {
    return emit_binary(rewrite, "Reshape", x, INTEGERS(rewrite, ANY_BATCH, first, second, third));
}

static Value *transpose(Rewrite *rewrite, Value *x, const int64_t permutation[4]) {
    return emit(rewrite, "Transpose", INPUTS(x), ATTRIBUTES(INTS_ATTRIBUTE("perm", permutation, 4)));
}

/* From interleaved samples. */
static Value *planes(Rewrite *rewrite, Value *x, int64_t height, int64_t width, int64_t channels) {
    return transpose(rewrite, reshape(rewrite, x, height, width, channels), (const int64_t[]){0, 3, 1, 2});
}

static Value *slice(Rewrite *rewrite, Value *x, int axis, int64_t begin, int64_t end) {
    return emit(rewrite, "Slice",
                INPUTS(x, INTEGERS(rewrite, begin), INTEGERS(rewrite, end), INTEGERS(rewrite, axis)), NULL);
}

static Value *gather(Rewrite *rewrite, Value *x, int axis, Value *indices) {
    return emit(rewrite, "Gather", INPUTS(x, indices), ATTRIBUTES(INT_ATTRIBUTE("axis", axis)));
}

static Value *to_levels(Rewrite *rewrite, Value *x) {
    x = emit_unary(rewrite, "Round", x);
    return emit(rewrite, "Clip", INPUTS(x, emit_scalar(rewrite, 0), emit_scalar(rewrite, 255)), NULL);
}

/* Each of `count` channels is a weighted sum of the three, plus its bias. */
static Value *mix(Rewrite *rewrite, Value *x, int64_t count, const float *weights, const float *biases) {
    Value *matrix = floats(rewrite, (Shape){4, {count, 3, 1, 1}}, weights);
    return to_levels(rewrite, emit(rewrite, "Conv",
                                   INPUTS(x, matrix, floats(rewrite, (Shape){1, {count}}, biases)), NULL));
}

/* ---- Colour ---- */

/* Each chroma sample serves `rows` rows and two columns. */
static Value *spread_chroma(Rewrite *rewrite, Value *chroma, float rows) {
    Value *scales = floats(rewrite, (Shape){1, {4}}, (const float[]){1, 1, rows, 2});
    return emit(rewrite, "Resize", INPUTS(chroma, NULL, scales),
                ATTRIBUTES(STRING_ATTRIBUTE("coordinate_transformation_mode", "asymmetric"),
                           STRING_ATTRIBUTE("nearest_mode", "floor")));
}

/* A plane of Y, and the planes of U and V at the same size. */
static void unpack_yuv(Rewrite *rewrite, Value *x, ingot_pixel_format format, int64_t height, int64_t width,
                       Value **luma, Value **chroma) {
    if (format == INGOT_PIXELS_YUV444 || format == INGOT_PIXELS_YUYV) {
        int64_t channels = format == INGOT_PIXELS_YUYV ? 2 : 3;
        x = planes(rewrite, x, height, width, channels);
        *luma = slice(rewrite, x, CHANNEL_AXIS, 0, 1);
        *chroma = slice(rewrite, x, CHANNEL_AXIS, 1, channels);
        if (format == INGOT_PIXELS_YUYV)
            *chroma = spread_chroma(rewrite, planes(rewrite, *chroma, height, width / 2, 2), 1);
        return;
    }
    x = reshape(rewrite, x, 1, height / 2 * 3, width);
    *luma = slice(rewrite, x, HEIGHT_AXIS, 0, height);
    x = slice(rewrite, x, HEIGHT_AXIS, height, height / 2 * 3);
    x = format == INGOT_PIXELS_I420 ? reshape(rewrite, x, 2, height / 2, width / 2)
                                    : planes(rewrite, x, height / 2, width / 2, 2);
    if (format == INGOT_PIXELS_NV21) x = gather(rewrite, x, CHANNEL_AXIS, INTEGERS(rewrite, 1, 0));
    *chroma = spread_chroma(rewrite, x, 2);
}

static Value *yuv_to_rgb(Rewrite *rewrite, Value *luma, Value *chroma, ingot_color color) {
    const YuvMatrix *m = &yuv_matrices[color];
    const int32_t fixed[3][3] = {
        {m->luma, 0, m->red_v}, {m->luma, -m->green_u, -m->green_v}, {m->luma, m->blue_u, 0}};
    float weights[9], biases[3] = {0};
    for (int i = 0; i < 9; i++) {
        int row = i / 3, column = i % 3;
        weights[i] = (float)fixed[row][column] / (1 << YUV_BITS);
        biases[row] -= weights[i] * (float)(column ? 128 : m->black);
    }
    if (m->black) luma = emit_binary(rewrite, "Max", luma, emit_scalar(rewrite, (float)m->black));
    Value *x = emit(rewrite, "Concat", INPUTS(luma, chroma), ATTRIBUTES(INT_ATTRIBUTE("axis", CHANNEL_AXIS)));
    return mix(rewrite, x, 3, weights, biases);
}

static Value *to_rgb(Rewrite *rewrite, Value *x, ingot_pixel_format format, ingot_color color, int64_t height,
                     int64_t width) {
    Value *luma, *chroma;
    switch (format) {
    case INGOT_PIXELS_RGB: return planes(rewrite, x, height, width, 3);
    case INGOT_PIXELS_BGR:
        return gather(rewrite, planes(rewrite, x, height, width, 3), CHANNEL_AXIS,
                      INTEGERS(rewrite, 2, 1, 0));
    case INGOT_PIXELS_RGBA: return slice(rewrite, planes(rewrite, x, height, width, 4), CHANNEL_AXIS, 0, 3);
    case INGOT_PIXELS_GRAY:
        return gather(rewrite, reshape(rewrite, x, 1, height, width), CHANNEL_AXIS,
                      INTEGERS(rewrite, 0, 0, 0));
    default:
        unpack_yuv(rewrite, x, format, height, width, &luma, &chroma);
        return yuv_to_rgb(rewrite, luma, chroma, color);
    }
}

static Value *to_model_color(Rewrite *rewrite, Value *x, ingot_pixel_format format, const Recipe *recipe,
                             int64_t height, int64_t width) {
    if (format == INGOT_PIXELS_GRAY && recipe->color == MODEL_GRAY)
        return reshape(rewrite, x, 1, height, width);
    if (format == INGOT_PIXELS_BGR && recipe->color == MODEL_BGR) return planes(rewrite, x, height, width, 3);
    x = to_rgb(rewrite, x, format, recipe->yuv, height, width);
    if (recipe->color == MODEL_BGR) return gather(rewrite, x, CHANNEL_AXIS, INTEGERS(rewrite, 2, 1, 0));
    const float unit = 1.0f / (1 << GRAY_BITS),
                shares[] = {GRAY_RED * unit, GRAY_GREEN * unit, GRAY_BLUE * unit};
    return recipe->color == MODEL_GRAY ? mix(rewrite, x, 1, shares, (const float[]){0}) : x;
}

/* ---- Size ---- */

/* A Resize computes its positions in float32, so that it would pick a neighbour here and there. */
static Value *pick_nearest(Rewrite *rewrite, Value *x, Interpolation interpolation, int axis,
                           const AxisPlacement *span) {
    AxisPlacement whole = {span->frame, span->resized, 0, span->resized};
    Taps taps = taps_measure(&whole, interpolation);
    taps.first = rewrite_alloc(rewrite, taps.count, sizeof(int32_t));
    taps.used = rewrite_alloc(rewrite, taps.count, sizeof(int32_t));
    taps.weights = rewrite_alloc(rewrite, taps.count * taps.width, sizeof(int32_t));
    if (rewrite->status != INGOT_OK) return NULL;
    taps_fill(&taps, &whole, interpolation, axis == WIDTH_AXIS);
    Value *indices =
        graph_add_constant(rewrite->graph, &(Tensor){INGOT_INT32, {1, {taps.count}}, taps.first});
    succeeded(rewrite, indices ? INGOT_OK : INGOT_OUT_OF_MEMORY);
    return gather(rewrite, x, axis, indices);
}

static Value *interpolate(Rewrite *rewrite, Value *x, Interpolation interpolation, int64_t height,
                          int64_t width) {
    const int64_t axes[] = {HEIGHT_AXIS, WIDTH_AXIS};
    const Attribute *attributes = ATTRIBUTES(
        INTS_ATTRIBUTE("axes", axes, 2),
        STRING_ATTRIBUTE("mode", interpolation == INTERPOLATION_BICUBIC ? "cubic" : "linear"),
        INT_ATTRIBUTE("antialias", is_filter(interpolation)),
        INT_ATTRIBUTE("exclude_outside", is_filter(interpolation)), FLOAT_ATTRIBUTE("cubic_coeff_a", -0.5f));
    return to_levels(rewrite, emit(rewrite, "Resize", INPUTS(x, NULL, NULL, INTEGERS(rewrite, height, width)),
                                   attributes));
}

/* A filter works along the rows first, and rounds in between. */
static Value *resize(Rewrite *rewrite, Value *x, Interpolation interpolation, const Placement *placement) {
    const AxisPlacement *rows = &placement->y, *columns = &placement->x;
    bool new_height = rows->resized != rows->frame, new_width = columns->resized != columns->frame;
    if (is_nearest(interpolation)) {
        if (new_height) x = pick_nearest(rewrite, x, interpolation, HEIGHT_AXIS, rows);
        return new_width ? pick_nearest(rewrite, x, interpolation, WIDTH_AXIS, columns) : x;
    }
    if (is_filter(interpolation) && new_height && new_width)
        x = interpolate(rewrite, x, interpolation, rows->frame, columns->resized);
    return new_height || new_width ? interpolate(rewrite, x, interpolation, rows->resized, columns->resized)
                                   : x;
}

static Value *crop_or_pad(Rewrite *rewrite, Value *x, const Recipe *recipe, const Placement *placement) {
    const AxisPlacement *rows = &placement->y, *columns = &placement->x;
    if (rows->resized > rows->input)
        x = slice(rewrite, x, HEIGHT_AXIS, -rows->offset, rows->input - rows->offset);
    if (columns->resized > columns->input)
        x = slice(rewrite, x, WIDTH_AXIS, -columns->offset, columns->input - columns->offset);
    if (rows->resized >= rows->input && columns->resized >= columns->input) return x;
    Value *pads = INTEGERS(rewrite, 0, 0, rows->offset, columns->offset, 0, 0,
                           rows->input - rows->resized - rows->offset,
                           columns->input - columns->resized - columns->offset);
    if (recipe->color == MODEL_GRAY || !channels_differ(recipe->pad_color))
        return emit(rewrite, "Pad", INPUTS(x, pads, emit_scalar(rewrite, recipe->pad_color[0])), NULL);
    /* A Pad has one value for all channels. */
    Value *colour = floats(rewrite, (Shape){4, {1, 3, 1, 1}}, recipe->pad_color);
    x = emit(rewrite, "Pad", INPUTS(emit_binary(rewrite, "Sub", x, colour), pads), NULL);
    return emit_binary(rewrite, "Add", x, colour);
}

/* ---- The model's form ---- */

static Value *normalize(Rewrite *rewrite, Value *x, const Recipe *recipe) {
    Shape shape = {4, {1, recipe->color == MODEL_GRAY ? 1 : 3, 1, 1}};
    float gains[3], biases[3];
    bool any_bias = false;
    for (int c = 0; c < 3; c++) {
        gains[c] = (float)(1 / ((double)recipe->scale * recipe->std[c]));
        biases[c] = -recipe->mean[c] / recipe->std[c];
        any_bias |= biases[c] != 0;
    }
    x = emit_binary(rewrite, "Mul", x, floats(rewrite, shape, gains));
    return any_bias ? emit_binary(rewrite, "Add", x, floats(rewrite, shape, biases)) : x;
}

static Value *to_input(Rewrite *rewrite, Value *x, const Recipe *recipe, const Tensor *input) {
    if (recipe->layout == LAYOUT_NHWC) x = transpose(rewrite, x, (const int64_t[]){0, 2, 3, 1});
    if (input->shape.rank == 3) x = emit_binary(rewrite, "Squeeze", x, INTEGERS(rewrite, 0));
    if (input->type == INGOT_UINT8) x = to_levels(rewrite, x);
    return input->type == INGOT_FLOAT32 ? x : cast(rewrite, x, input->type);
}

Status recipe_prepend(Graph *model, size_t index, const Recipe *recipe, ingot_pixel_format format,
                      const Placement *placement) {
    Value *former = model->inputs.items[index], *frames;
    int64_t height = placement->y.frame, width = placement->x.frame;
    const Shape *shape = &former->tensor.shape;
    bool batched = shape->rank == 4 && shape->dims[0] != 1;
    TRY(frame_check_tensor_size(format, height, width));
    TRY(edit_replace_input(model, index, &frames));
    frames->tensor = (Tensor){INGOT_UINT8, frame_shape(format, batched, shape->dims[0], height, width)};
    if (batched) frames->dim_names[0] = former->dim_names[0];

    Rewrite rewrite = {model, .position = model->first, .name = ""};
    Value *x = to_model_color(&rewrite, cast(&rewrite, frames, INGOT_FLOAT32), format, recipe, height, width);
    x = crop_or_pad(&rewrite, resize(&rewrite, x, recipe->interpolation, placement), recipe, placement);
    x = to_input(&rewrite, normalize(&rewrite, x, recipe), recipe, &former->tensor);
    region_free(&rewrite.scratch);
    TRY(rewrite.status);
    node_set_output(x->producer, 0, former);
    return INGOT_OK;
}
