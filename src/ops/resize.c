/* Resize. Every mode is separable, so it comes down to one table of indices and weights for each axis.
 *
 * Sizes and coordinates are computed in float32, in the order that ONNX Runtime uses: where rounding decides
 * a size or a nearest pixel, models have been checked against that. */
#include <inttypes.h>

#include "base/arith.h"
#include "graph/elements.h"
#include "ops/arguments.h"
#include "ops/geometry.h"
#include "ops/interpolation.h"
#include "ops/operands.h"
#include "ops/strided.h"

enum {
    NEAREST,
    LINEAR,
    CUBIC
};
static const char *const modes[] = {"nearest", "linear", "cubic", NULL};

enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    TF_CROP
};
static const char *const transforms[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};

enum {
    HALF_DOWN,
    HALF_UP,
    DOWN,
    UP
};
static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};

enum {
    STRETCH,
    NOT_LARGER,
    NOT_SMALLER
};
static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};

enum {
    OUTSIDE = -1 /* the index of an output that a crop puts outside the input */
};

typedef struct ResizeAxis {
    int64_t input, output;
    float scale;
    float crop_begin, crop_end; /* as fractions of the input */
} ResizeAxis;

typedef struct Resize {
    int mode, transform, rounding, policy;
    bool antialias, exclude_outside;
    float cubic_slope, extrapolation;
    AxisList listed; /* the axes that roi, scales and sizes speak of */
    ResizeAxis axes[MAX_RANK];
} Resize;

/* ---- Attributes and sizes ---- */

bool resize_crops(const Node *node) {
    return strcmp(attribute_string(node, "coordinate_transformation_mode", ""), transforms[TF_CROP]) == 0;
}

static Status read_attributes(const Node *node, int rank, Resize *resize) {
    *resize = (Resize){.antialias = attribute_int(node, "antialias", 0),
                       .exclude_outside = attribute_int(node, "exclude_outside", 0),
                       .cubic_slope = attribute_float(node, "cubic_coeff_a", -0.75f),
                       .extrapolation = attribute_float(node, "extrapolation_value", 0),
                       .listed = leading_axes(rank)};
    TRY(read_choice(node, "mode", modes, &resize->mode));
    TRY(read_choice(node, "coordinate_transformation_mode", transforms, &resize->transform));
    TRY(read_choice(node, "nearest_mode", roundings, &resize->rounding));
    TRY(read_choice(node, "keep_aspect_ratio_policy", policies, &resize->policy));
    size_t count;
    const int64_t *axes = attribute_ints(node, "axes", &count);
    return count > 0 ? axes_from_integers(axes, count, rank, &resize->listed) : INGOT_OK;
}

static Status scale_axis(ResizeAxis *axis, float scale, float (*to_whole)(float)) {
    float size = to_whole(scale * (float)axis->input);
    if (!(size <= (float)MAX_ELEMENTS))
        return FAIL(INGOT_BAD_INPUT, "a scale of %g is past the limit of 2^48 elements", scale);
    axis->scale = scale;
    if (scale != 1) axis->output = (int64_t)size;
    return INGOT_OK;
}

static Status apply_scales(const Tensor *scales, Resize *resize) {
    for (int i = 0; i < resize->listed.count; i++) {
        float scale = (float)tensor_get_real(scales, i);
        if (!(scale > 0)) return FAIL(INGOT_BAD_INPUT, "a scale must be above 0, not %g", scale);
        TRY(scale_axis(&resize->axes[resize->listed.items[i]], scale, floorf));
    }
    return INGOT_OK;
}

static Status apply_sizes(const Tensor *sizes, Resize *resize) {
    Shape wanted;
    TRY(read_dimensions(sizes, "sizes", &wanted));
    TRY(shape_check(&wanted));
    float common = NAN; /* which fminf and fmaxf pass over */
    for (int i = 0; i < resize->listed.count; i++) {
        ResizeAxis *axis = &resize->axes[resize->listed.items[i]];
        axis->output = wanted.dims[i];
        if (axis->input == 0) continue;
        axis->scale = (float)axis->output / (float)axis->input;
        common = resize->policy == NOT_LARGER ? fminf(common, axis->scale) : fmaxf(common, axis->scale);
    }
    for (int i = 0; i < resize->listed.count && resize->policy != STRETCH; i++) {
        ResizeAxis *axis = &resize->axes[resize->listed.items[i]];
        axis->output = axis->input;
        if (axis->input > 0) TRY(scale_axis(axis, common, roundf));
    }
    return INGOT_OK;
}

/* Everything but the crop, which only the kernel needs. */
static Status read_resize(const OpCall *call, Resize *resize) {
    const Shape *input = &call->inputs[0].shape;
    const Tensor *scales = op_nonempty_input(call, RESIZE_SCALES_INPUT),
                 *sizes = op_nonempty_input(call, RESIZE_SIZES_INPUT);
    TRY(read_attributes(call->node, input->rank, resize));
    for (int i = 0; i < input->rank; i++)
        resize->axes[i] = (ResizeAxis){input->dims[i], input->dims[i], .scale = 1, .crop_end = 1};
    if (!scales == !sizes) return FAIL(INGOT_BAD_INPUT, "exactly one of 'scales' and 'sizes' must be given");
    int64_t count = shape_count(scales ? &scales->shape : &sizes->shape);
    if (count != resize->listed.count)
        return FAIL(INGOT_BAD_INPUT, "'%s' has %" PRId64 " entries for %d axes of %s",
                    scales ? "scales" : "sizes", count, resize->listed.count, SHAPE_TEXT(input));
    TRY(scales ? apply_scales(scales, resize) : apply_sizes(sizes, resize));
    for (int i = 0; i < input->rank; i++)
        if (resize->axes[i].input == 0 && resize->axes[i].output > 0)
            return FAIL(INGOT_BAD_INPUT, "axis %d of %s is empty and cannot be enlarged", i,
                        SHAPE_TEXT(input));
    return INGOT_OK;
}

static void read_crop(const OpCall *call, Resize *resize) {
    const Tensor *roi = op_nonempty_input(call, RESIZE_ROI_INPUT);
    for (int i = 0; roi && resize->transform == TF_CROP && i < resize->listed.count; i++) {
        ResizeAxis *axis = &resize->axes[resize->listed.items[i]];
        axis->crop_begin = (float)tensor_get_real(roi, i);
        axis->crop_end = (float)tensor_get_real(roi, resize->listed.count + i);
    }
}

/* ---- The tables ---- */

static bool is_unchanged(const ResizeAxis *axis) {
    return axis->scale == 1 && axis->output == axis->input && axis->crop_begin == 0 && axis->crop_end == 1;
}

/* Where output `i` lies in the input. */
static float source_coordinate(const Resize *resize, const ResizeAxis *axis, int64_t i) {
    float x = (float)i, input = (float)axis->input, output = (float)axis->output, scale = axis->scale;
    switch (resize->transform) {
    case ASYMMETRIC: return x / scale;
    case TF_HALF_PIXEL: return (x + 0.5f) / scale;
    case ALIGN_CORNERS: return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case PYTORCH_HALF_PIXEL: return output > 1 ? (x + 0.5f) / scale - 0.5f : 0;
    case HALF_PIXEL_SYMMETRIC:
        return (float)(input / 2 * (1 - output / (scale * input)) + (x + 0.5) / scale - 0.5);
    case TF_CROP:
        if (output <= 1) return 0.5f * (axis->crop_begin + axis->crop_end) * (input - 1);
        return axis->crop_begin * (input - 1) +
               x * (axis->crop_end - axis->crop_begin) * (input - 1) / (output - 1);
    default: return (x + 0.5f) / scale - 0.5f;
    }
}

static int64_t nearest_index(int rounding, double x) {
    const double tie = 1e-6; /* ONNX Runtime takes anything this near to halfway as halfway */
    switch (rounding) {
    case HALF_DOWN: return (int64_t)ceil(x - 0.5 - tie);
    case HALF_UP: return (int64_t)floor(x + 0.5 + tie);
    case DOWN: return (int64_t)floor(x);
    default: return (int64_t)ceil(x);
    }
}

/* Antialiasing widens the filter by as much as the axis shrinks. */
static double filter_scale(const Resize *resize, const ResizeAxis *axis) {
    return resize->antialias && axis->scale < 1 ? axis->scale : 1;
}

static int64_t filter_taps(const Resize *resize, const ResizeAxis *axis) {
    if (resize->mode == NEAREST || axis->output == 0) return 1;
    return 2 * (int64_t)ceil((resize->mode == CUBIC ? 2 : 1) / filter_scale(resize, axis));
}

static void place_filter(const Resize *resize, const ResizeAxis *axis, double x, int64_t taps,
                         int64_t *indices, float *weights) {
    int64_t first = (int64_t)floor(x) - taps / 2 + 1;
    double scale = filter_scale(resize, axis), total = 0;
    for (int64_t t = 0; t < taps; t++) {
        double distance = ((double)(first + t) - x) * scale;
        double weight =
            resize->mode == CUBIC ? cubic_weight(distance, resize->cubic_slope) : linear_weight(distance);
        indices[t] = clamp64(first + t, 0, axis->input - 1);
        if (resize->exclude_outside && indices[t] != first + t) weight = 0;
        weights[t] = (float)weight;
        total += weight;
    }
    for (int64_t t = 0; t < taps && total != 0; t++)
        weights[t] = (float)(weights[t] / total);
}

/* The arrays have room for filter_taps() entries per output. */
static ResizeTaps fill_taps(const Resize *resize, const ResizeAxis *axis, int64_t *indices, float *weights) {
    bool unchanged = is_unchanged(axis);
    int64_t taps = unchanged ? 1 : filter_taps(resize, axis);
    for (int64_t i = 0; i < axis->output; i++) {
        float x = source_coordinate(resize, axis, i);
        weights[i * taps] = 1;
        if (unchanged)
            indices[i] = i;
        else if (resize->transform == TF_CROP && !(x >= 0 && x <= (float)(axis->input - 1)))
            indices[i * taps] = OUTSIDE;
        else if (resize->mode == NEAREST)
            indices[i] = clamp64(nearest_index(resize->rounding, x), 0, axis->input - 1);
        else
            place_filter(resize, axis, x, taps, indices + i * taps, weights + i * taps);
    }
    return (ResizeTaps){taps, indices, weights};
}

static size_t table_entries(const Resize *resize, const ResizeAxis *axis) {
    return (size_t)(axis->output * filter_taps(resize, axis));
}

Status resize_taps(const OpCall *call, int axis, Region *region, ResizeTaps *taps) {
    Resize resize;
    TRY(read_resize(call, &resize));
    if (resize.transform == TF_CROP) return FAIL(INGOT_UNSUPPORTED, "a crop has no table of taps");
    size_t entries = table_entries(&resize, &resize.axes[axis]);
    int64_t *indices = REGION_NEW(region, int64_t, entries);
    TRY_ALLOC(indices);
    float *weights = REGION_NEW(region, float, entries);
    TRY_ALLOC(weights);
    *taps = fill_taps(&resize, &resize.axes[axis], indices, weights);
    return INGOT_OK;
}

/* ---- The operator ---- */

/* The scratch holds one input row as doubles, all indices, then all weights. */
static size_t all_table_entries(const Resize *resize, int rank) {
    size_t entries = 0;
    for (int i = 0; i < rank; i++)
        entries += table_entries(resize, &resize->axes[i]);
    return entries;
}

static Status infer_resize(OpCall *call) {
    const Tensor *input = &call->inputs[0], *roi = op_nonempty_input(call, RESIZE_ROI_INPUT);
    int rank = input->shape.rank;
    Resize resize;
    TRY(read_resize(call, &resize));
    if (resize.transform == TF_CROP && roi && shape_count(&roi->shape) != 2 * (int64_t)resize.listed.count)
        return FAIL(INGOT_BAD_INPUT, "'roi' has the shape %s, but %d axes need %d numbers",
                    SHAPE_TEXT(&roi->shape), resize.listed.count, 2 * resize.listed.count);
    if (resize.mode != NEAREST && input->type == INGOT_BOOL)
        return FAIL(INGOT_UNSUPPORTED, "the mode '%s' does not apply to bool", modes[resize.mode]);
    call->outputs[0] = (Tensor){input->type, {.rank = rank}};
    for (int i = 0; i < rank; i++)
        call->outputs[0].shape.dims[i] = resize.axes[i].output;
    call->scratch_bytes = (size_t)input->shape.dims[rank - 1] * sizeof(double) +
                          all_table_entries(&resize, rank) * (sizeof(int64_t) + sizeof(float));
    return INGOT_OK;
}

/* The kernel works by rows: it blends the input rows that an output row draws on, then resamples that one. */
typedef struct RowResampler {
    const Tensor *input, *output;
    int last; /* the axis along a row */
    ResizeTaps tables[MAX_RANK];
    int64_t row[MAX_RANK]; /* the output row's position */
    double *blend;
    double extrapolation;
} RowResampler;

/* Integers are rounded and saturated. */
static void store_sample(const Tensor *output, int64_t i, double value) {
    set_real_at(output, i,
                type_is_float(output->type) ? value : type_saturate(output->type, nearbyint(value)));
}

static bool row_is_outside(const RowResampler *resampler) {
    for (int axis = 0; axis < resampler->last; axis++)
        if (resampler->tables[axis].indices[resampler->row[axis] * resampler->tables[axis].taps] == OUTSIDE)
            return true;
    return false;
}

/* The offset and weight of the input row that one tap along each outer axis leads to. */
static int64_t source_row(const RowResampler *resampler, const int64_t tap[MAX_RANK], double *weight) {
    int64_t offset = 0;
    *weight = 1;
    for (int axis = 0; axis < resampler->last; axis++) {
        const ResizeTaps *table = &resampler->tables[axis];
        int64_t entry = resampler->row[axis] * table->taps + tap[axis];
        offset = (offset + table->indices[entry]) * resampler->input->shape.dims[axis + 1];
        *weight *= table->weights[entry];
    }
    return offset;
}

static void copy_nearest_row(const RowResampler *resampler, int64_t first) {
    double weight;
    const char *from =
        tensor_element(resampler->input, source_row(resampler, (int64_t[MAX_RANK]){0}, &weight));
    char *to = tensor_element(resampler->output, first);
    const int64_t *indices = resampler->tables[resampler->last].indices;
    int64_t size = (int64_t)ingot_type_size(resampler->input->type);
    for (int64_t x = 0, width = resampler->output->shape.dims[resampler->last]; x < width; x++) {
        if (indices[x] == OUTSIDE)
            store_sample(resampler->output, first + x, resampler->extrapolation);
        else
            copy_bytes(to + x * size, from + indices[x] * size, size);
    }
}

static void blend_rows(const RowResampler *resampler) {
    const Tensor *input = resampler->input;
    int64_t width = input->shape.dims[resampler->last], tap[MAX_RANK] = {0};
    Shape taps = {.rank = resampler->last};
    for (int axis = 0; axis < taps.rank; axis++)
        taps.dims[axis] = resampler->tables[axis].taps;
    memset(resampler->blend, 0, (size_t)width * sizeof(double));
    do {
        double weight;
        int64_t first = source_row(resampler, tap, &weight);
        for (int64_t x = 0; x < width; x++)
            resampler->blend[x] += weight * real_at(input, first + x);
    } while (shape_next_index(&taps, tap) && !cancelled_after(width));
}

static void interpolate_row(const RowResampler *resampler, int64_t first) {
    const ResizeTaps *table = &resampler->tables[resampler->last];
    blend_rows(resampler);
    for (int64_t x = 0, width = resampler->output->shape.dims[resampler->last]; x < width; x++) {
        const int64_t *indices = table->indices + x * table->taps;
        const float *weights = table->weights + x * table->taps;
        double sum = 0;
        for (int64_t t = 0; t < table->taps && indices[0] != OUTSIDE; t++)
            sum += weights[t] * resampler->blend[indices[t]];
        store_sample(resampler->output, first + x, indices[0] == OUTSIDE ? resampler->extrapolation : sum);
    }
}

static void fill_tables(RowResampler *resampler, const Resize *resize) {
    int64_t *indices = (int64_t *)(resampler->blend + resize->axes[resampler->last].input);
    float *weights = (float *)(indices + all_table_entries(resize, resampler->last + 1));
    int axis = 0;
    do {
        resampler->tables[axis] = fill_taps(resize, &resize->axes[axis], indices, weights);
        indices += table_entries(resize, &resize->axes[axis]);
        weights += table_entries(resize, &resize->axes[axis]);
    } while (axis++ != resampler->last);
}

static Status run_resize(const OpCall *call) {
    Resize resize;
    TRY(read_resize(call, &resize));
    read_crop(call, &resize);
    Shape rows = call->outputs[0].shape;
    int64_t width = rows.dims[--rows.rank], first = 0;
    RowResampler resampler = {&call->inputs[0], &call->outputs[0], .last = rows.rank, .blend = call->scratch,
                              .extrapolation = resize.extrapolation};
    fill_tables(&resampler, &resize);
    do {
        if (row_is_outside(&resampler))
            for (int64_t x = 0; x < width; x++)
                store_sample(resampler.output, first + x, resampler.extrapolation);
        else if (resize.mode == NEAREST)
            copy_nearest_row(&resampler, first);
        else
            interpolate_row(&resampler, first);
        first += width;
    } while (shape_next_index(&rows, resampler.row) && !cancelled_after(width));
    return INGOT_OK;
}

static bool taps_are_identity(const ResizeTaps *taps, int64_t inputs, int64_t outputs) {
    for (int64_t i = 0; i < outputs; i++)
        if (taps->taps != 1 || taps->indices[i] != i) return false;
    return inputs == outputs;
}

Status resize_image_taps(Region *region, const Node *node, ResizeTaps taps[2], bool *found) {
    *found = node_can_infer(node) && !resize_crops(node);
    OpCall call;
    if (*found) TRY(op_call_from_node(region, node, &call));
    for (int axis = 0; *found && axis < 4; axis++) {
        TRY(resize_taps(&call, axis, region, &taps[axis % 2]));
        if (axis < 2)
            *found = taps_are_identity(&taps[axis], call.inputs[0].shape.dims[axis],
                                       call.outputs[0].shape.dims[axis]);
    }
    return INGOT_OK;
}

OP_FAMILY(resize) = {
    {"Resize", 1, 4, 1,
     "antialias:int axes:ints coordinate_transformation_mode:string cubic_coeff_a:float exclude_outside:int "
     "extrapolation_value:float keep_aspect_ratio_policy:string mode:string nearest_mode:string",
     infer_resize, run_resize, READS(RESIZE_SCALES_INPUT) | READS(RESIZE_SIZES_INPUT)},
    {0},
};
