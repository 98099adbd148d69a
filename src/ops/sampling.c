/* GridSample, AffineGrid and RoiAlign: sampling an image at coordinates that are data. The pixels and weights
 * of a point are found once and then serve every channel. */
#include <inttypes.h>

#include "base/arith.h"
#include "graph/elements.h"
#include "ops/arguments.h"
#include "ops/interpolation.h"
#include "ops/operands.h"
#include "ops/strided.h"

typedef struct Tap {
    int64_t offset; /* within one channel */
    double weight;
} Tap;

/* ---- GridSample ---- */

enum {
    LINEAR,
    NEAREST,
    CUBIC
};

enum {
    ZEROS,
    BORDER,
    REFLECTION
};

enum {
    MAX_AXIS_TAPS = 4,
    TILE_TAPS = 4096 /* 4 to the power of the most spatial axes, and small enough to stay in cache */
};

typedef struct Sampler {
    const Tensor *image, *grid;
    int mode, padding;
    bool align_corners;
    int axes;          /* spatial ones */
    int64_t most_taps; /* of one point */
} Sampler;

/* The taps of consecutive points. Those of point p end at ends[p]. */
typedef struct TapTile {
    Tap taps[TILE_TAPS];
    int ends[TILE_TAPS];
} TapTile;

static int filter_width(int mode) {
    return mode == NEAREST ? 1 : mode == LINEAR ? 2 : MAX_AXIS_TAPS;
}

static Status read_sampler(const OpCall *call, Sampler *sampler) {
    *sampler = (Sampler){.image = &call->inputs[0],
                         .grid = &call->inputs[1],
                         .align_corners = attribute_int(call->node, "align_corners", 0),
                         .axes = call->inputs[0].shape.rank - 2,
                         .most_taps = 1};
    TRY(read_choice(call->node, "mode", (const char *const[]){"linear", "nearest", "cubic", NULL},
                    &sampler->mode));
    TRY(read_choice(call->node, "padding_mode", (const char *const[]){"zeros", "border", "reflection", NULL},
                    &sampler->padding));
    for (int i = 0; i < sampler->axes; i++)
        sampler->most_taps *= filter_width(sampler->mode);
    return INGOT_OK;
}

static Status infer_grid_sample(OpCall *call) {
    Sampler sampler;
    TRY(read_sampler(call, &sampler));
    TRY(expect_type(call, 1, FLOAT_TYPES));
    const Shape *image = &sampler.image->shape, *grid = &sampler.grid->shape;
    if (sampler.axes < 1 || grid->rank != image->rank || grid->dims[0] != image->dims[0] ||
        grid->dims[grid->rank - 1] != sampler.axes)
        return FAIL(INGOT_BAD_INPUT, "a grid of shape %s does not fit an input of shape %s", SHAPE_TEXT(grid),
                    SHAPE_TEXT(image));
    if (shape_product(image, 2, image->rank) == 0 && shape_count(grid) > 0)
        return FAIL(INGOT_BAD_INPUT, "the input of shape %s has no pixels to sample", SHAPE_TEXT(image));
    call->outputs[0] = (Tensor){sampler.image->type, *image};
    for (int i = 0; i < sampler.axes; i++)
        call->outputs[0].shape.dims[2 + i] = grid->dims[1 + i];
    call->scratch_bytes = sizeof(TapTile);
    return INGOT_OK;
}

/* From [-1, 1] to pixels, in the grid's own precision, which decides ties between nearest pixels.
 * NaN counts as far before the image. */
static double pixel_coordinate(const Sampler *sampler, double unit, int64_t length) {
    int64_t span = sampler->align_corners ? length - 1 : length;
    double scaled =
        sampler->grid->type == INGOT_FLOAT64 ? (unit + 1) * (double)span : ((float)unit + 1) * (float)span;
    double x = (sampler->align_corners ? scaled : scaled - 1) / 2;
    return x > 0x1p52 ? 0x1p52 : x > -0x1p52 ? x : -0x1p52;
}

/* The pixel that stands at `position`, or -1 for a zero. */
static int64_t padded_pixel(const Sampler *sampler, int64_t position, int64_t length) {
    if (position >= 0 && position < length) return position;
    if (sampler->padding == ZEROS) return -1;
    if (sampler->padding == BORDER || length == 1) return clamp64(position, 0, length - 1);
    /* The mirror stands at the outer pixel's centre, or else at its edge, and then shows that pixel twice. */
    int64_t period = 2 * (sampler->align_corners ? length - 1 : length);
    int64_t phase = (position % period + period) % period;
    return phase < length ? phase : period - phase - !sampler->align_corners;
}

static int find_axis_taps(const Sampler *sampler, double unit, int64_t length, Tap taps[MAX_AXIS_TAPS]) {
    double x = pixel_coordinate(sampler, unit, length);
    int width = filter_width(sampler->mode), count = 0;
    int64_t first = sampler->mode == NEAREST ? (int64_t)nearbyint(x) : (int64_t)floor(x) - width / 2 + 1;
    for (int64_t position = first; position < first + width; position++) {
        int64_t pixel = padded_pixel(sampler, position, length);
        double distance = (double)position - x;
        if (pixel < 0) continue;
        taps[count++] = (Tap){pixel, sampler->mode == NEAREST  ? 1
                                     : sampler->mode == LINEAR ? linear_weight(distance)
                                                               : cubic_weight(distance, -0.75)};
    }
    return count;
}

/* The product of the taps along each axis. A point's coordinates come innermost axis first. */
static int find_point_taps(const Sampler *sampler, int64_t point, Tap *taps) {
    int count = 1;
    taps[0] = (Tap){0, 1};
    for (int axis = 0; axis < sampler->axes; axis++) {
        int64_t length = sampler->image->shape.dims[2 + axis];
        Tap along[MAX_AXIS_TAPS];
        int width = find_axis_taps(sampler, real_at(sampler->grid, (point + 1) * sampler->axes - 1 - axis),
                                   length, along);
        for (int i = count - 1; i >= 0; i--) { /* backwards, so that the list can grow in place */
            Tap outer = taps[i];
            for (int j = 0; j < width; j++)
                taps[i * width + j] =
                    (Tap){outer.offset * length + along[j].offset, outer.weight * along[j].weight};
        }
        count *= width;
    }
    return count;
}

static void sample_channel(const Tensor *image, int64_t from, const TapTile *tile, int64_t points,
                           const Tensor *output, int64_t to) {
    for (int64_t p = 0, t = 0; p < points; p++) {
        double sum = 0;
        for (; t < tile->ends[p]; t++)
            sum += tile->taps[t].weight * real_at(image, from + tile->taps[t].offset);
        set_real_at(output, to + p, sum);
    }
}

/* The same for one tap of weight 1, exact for every type. */
static void copy_channel(const Tensor *image, int64_t from, const TapTile *tile, int64_t points,
                         const Tensor *output, int64_t to) {
    static const uint64_t zero = 0;
    int64_t size = (int64_t)ingot_type_size(image->type);
    const char *source = tensor_element(image, from);
    char *target = tensor_element(output, to);
    for (int64_t p = 0, t = 0; p < points; p++)
        copy_bytes(target + p * size,
                   t < tile->ends[p] ? source + tile->taps[t++].offset * size : (const char *)&zero, size);
}

static Status run_grid_sample(const OpCall *call) {
    Sampler sampler;
    TRY(read_sampler(call, &sampler));
    const Tensor *image = sampler.image, *output = &call->outputs[0];
    int64_t channels = image->shape.dims[1], pixels = shape_product(&image->shape, 2, image->shape.rank);
    int64_t points = shape_product(&output->shape, 2, output->shape.rank),
            tile_points = TILE_TAPS / sampler.most_taps;
    TapTile *tile = call->scratch;
    for (int64_t batch_index = 0; batch_index < image->shape.dims[0]; batch_index++) {
        for (int64_t first = 0; first < points && !cancelled_after(tile_points * channels);
             first += tile_points) {
            int count = (int)min64(tile_points, points - first);
            for (int p = 0, end = 0; p < count; p++)
                tile->ends[p] = end +=
                    find_point_taps(&sampler, batch_index * points + first + p, tile->taps + end);
            for (int64_t plane = batch_index * channels; plane < (batch_index + 1) * channels; plane++)
                (sampler.mode == NEAREST ? copy_channel : sample_channel)(image, plane * pixels, tile, count,
                                                                          output, plane * points + first);
        }
    }
    return INGOT_OK;
}

/* ---- AffineGrid ---- */

static Status infer_affine_grid(OpCall *call) {
    const Tensor *theta = &call->inputs[0];
    Shape size;
    TRY(expect_type(call, 0, FLOAT_TYPES));
    TRY(read_dimensions(&call->inputs[1], "size", &size));
    int axes = size.rank - 2;
    if ((axes != 2 && axes != 3) || !shape_equal(&theta->shape, &(Shape){3, {size.dims[0], axes, axes + 1}}))
        return FAIL(INGOT_BAD_INPUT, "'theta' of shape %s does not fit the size %s",
                    SHAPE_TEXT(&theta->shape), SHAPE_TEXT(&size));
    for (int i = 1; i < size.rank; i++)
        size.dims[i] = i <= axes ? size.dims[i + 1] : axes;
    call->outputs[0] = (Tensor){theta->type, size};
    return INGOT_OK;
}

/* From pixels to [-1, 1]. */
static double unit_coordinate(int64_t pixel, int64_t length, bool align_corners) {
    if (!align_corners) return (double)(2 * pixel + 1) / (double)length - 1;
    return length > 1 ? (double)(2 * pixel) / (double)(length - 1) - 1 : -1;
}

static Status run_affine_grid(const OpCall *call) {
    const Tensor *theta = &call->inputs[0], *output = &call->outputs[0];
    bool align_corners = attribute_int(call->node, "align_corners", 0);
    Shape points = output->shape;
    int axes = (int)points.dims[--points.rank];
    int64_t point[MAX_RANK] = {0}, to = 0;
    do {
        double unit[MAX_RANK]; /* innermost axis first */
        for (int i = 0; i < axes; i++)
            unit[i] = unit_coordinate(point[axes - i], points.dims[axes - i], align_corners);
        for (int64_t row = point[0] * axes; row < (point[0] + 1) * axes; row++) {
            double sum = real_at(theta, row * (axes + 1) + axes);
            for (int i = 0; i < axes; i++)
                sum += real_at(theta, row * (axes + 1) + i) * unit[i];
            set_real_at(output, to++, sum);
        }
    } while (shape_next_index(&points, point));
    return INGOT_OK;
}

/* ---- RoiAlign ---- */

/* Samples along one side of a bin. These bound the time that a bad attribute or a bad box can take. */
enum {
    MAX_SAMPLING_RATIO = 256,
    MAX_BIN_SAMPLES = 1 << 16
};

/* One axis of the image, of a box and of one of its bins. */
typedef struct RoiAxis {
    int64_t pixels, bins;
    float start, bin_size;
    int64_t samples;
    Tap *taps; /* two for each of the bin's samples that lies in the image */
    int64_t tap_count, tap_room;
} RoiAxis;

typedef struct RoiAlign {
    int takes_maximum, keeps_corner; /* the choices of `mode` and `coordinate_transformation_mode` */
    int64_t sampling_ratio;
    float scale;
    RoiAxis y, x;
} RoiAlign;

/* Without a ratio, samples lie more than half a pixel apart, so few of them can be in the image. */
static RoiAxis roi_axis(int64_t pixels, int64_t bins, int64_t sampling_ratio) {
    return (RoiAxis){pixels, bins, .tap_room = 2 * (sampling_ratio > 0 ? sampling_ratio : 2 * pixels + 4)};
}

static Status read_roi_align(const OpCall *call, RoiAlign *roi) {
    const Node *node = call->node;
    const Shape *image = &call->inputs[0].shape;
    TRY(read_choice(node, "mode", (const char *const[]){"avg", "max", NULL}, &roi->takes_maximum));
    TRY(read_choice(node, "coordinate_transformation_mode",
                    (const char *const[]){"half_pixel", "output_half_pixel", NULL}, &roi->keeps_corner));
    roi->scale = attribute_float(node, "spatial_scale", 1);
    roi->sampling_ratio = attribute_int(node, "sampling_ratio", 0);
    if (roi->sampling_ratio < 0 || roi->sampling_ratio > MAX_SAMPLING_RATIO)
        return FAIL(INGOT_UNSUPPORTED, "'sampling_ratio' must be from 0 to %d, not %" PRId64,
                    MAX_SAMPLING_RATIO, roi->sampling_ratio);
    if (image->rank != 4 || image->dims[2] == 0 || image->dims[3] == 0)
        return FAIL(INGOT_BAD_INPUT, "the input must be N x C x H x W with some pixels, not %s",
                    SHAPE_TEXT(image));
    roi->y = roi_axis(image->dims[2], attribute_int(node, "output_height", 1), roi->sampling_ratio);
    roi->x = roi_axis(image->dims[3], attribute_int(node, "output_width", 1), roi->sampling_ratio);
    return INGOT_OK;
}

static Status infer_roi_align(OpCall *call) {
    const Tensor *image = &call->inputs[0], *boxes = &call->inputs[1], *batch_indices = &call->inputs[2];
    RoiAlign roi;
    TRY(read_roi_align(call, &roi));
    TRY(expect_same_type(call, 0, 2, FLOAT_TYPES));
    TRY(expect_type(call, 2, INDEX_TYPES));
    if (batch_indices->shape.rank != 1 ||
        !shape_equal(&boxes->shape, &(Shape){2, {batch_indices->shape.dims[0], 4}}))
        return FAIL(INGOT_BAD_INPUT, "'rois' and 'batch_indices' must be R x 4 and R, not %s and %s",
                    SHAPE_TEXT(&boxes->shape), SHAPE_TEXT(&batch_indices->shape));
    call->outputs[0] = (Tensor){
        image->type, {4, {batch_indices->shape.dims[0], image->shape.dims[1], roi.y.bins, roi.x.bins}}};
    call->scratch_bytes = (size_t)(roi.y.tap_room + roi.x.tap_room) * sizeof(Tap);
    return INGOT_OK;
}

static Status place_box(const RoiAlign *roi, RoiAxis *axis, double begin, double end) {
    float shift = roi->keeps_corner ? 0 : 0.5f;
    axis->start = (float)begin * roi->scale - shift;
    float size = ((float)end * roi->scale - shift) - axis->start;
    axis->bin_size = (roi->keeps_corner && size < 1 ? 1 : size) / (float)axis->bins;
    if (!isfinite(size) || (roi->sampling_ratio == 0 && axis->bin_size > MAX_BIN_SAMPLES))
        return FAIL(INGOT_BAD_INPUT, "a side from %g to %g is too long to sample", begin, end);
    axis->samples = roi->sampling_ratio > 0 ? roi->sampling_ratio : (int64_t)fmaxf(ceilf(axis->bin_size), 0);
    return INGOT_OK;
}

/* A sample up to one pixel outside takes the edge's value; beyond that it is zero. */
static void find_bin_taps(RoiAxis *axis, int64_t bin) {
    axis->tap_count = 0;
    for (int64_t i = 0; i < axis->samples && axis->tap_count < axis->tap_room; i++) {
        double x = axis->start + (float)bin * axis->bin_size +
                   ((float)i + 0.5f) * axis->bin_size / (float)axis->samples;
        if (!(x >= -1 && x <= (double)axis->pixels)) continue;
        x = fmin(fmax(x, 0), (double)(axis->pixels - 1));
        int64_t low = (int64_t)x;
        axis->taps[axis->tap_count++] = (Tap){low, 1 - (x - (double)low)};
        axis->taps[axis->tap_count++] = (Tap){min64(low + 1, axis->pixels - 1), x - (double)low};
    }
}

/* ONNX's maximum is over the weighted pixels, not over the interpolated samples. */
static double pool_bin(const RoiAlign *roi, const Tensor *image, int64_t plane) {
    const RoiAxis *y = &roi->y, *x = &roi->x;
    int64_t samples = y->samples * x->samples;
    if (samples == 0) return 0;
    double sum = 0, maximum = y->tap_count * x->tap_count < 4 * samples ? 0 : -INFINITY;
    for (const Tap *row = y->taps; row < y->taps + y->tap_count; row++) {
        int64_t first = (plane * y->pixels + row->offset) * x->pixels;
        for (const Tap *column = x->taps; column < x->taps + x->tap_count; column++) {
            double term = row->weight * column->weight * real_at(image, first + column->offset);
            sum += term;
            maximum = term > maximum ? term : maximum;
        }
    }
    return roi->takes_maximum ? maximum : sum / (double)samples;
}

static Status align_box(const OpCall *call, RoiAlign *roi, int64_t box) {
    const Tensor *image = &call->inputs[0], *boxes = &call->inputs[1];
    int64_t batch_index = index_at(&call->inputs[2], box), channels = image->shape.dims[1],
            bins = roi->y.bins * roi->x.bins;
    if (batch_index < 0 || batch_index >= image->shape.dims[0])
        return FAIL(INGOT_BAD_INPUT, "the batch index %" PRId64 " is out of range for %s", batch_index,
                    SHAPE_TEXT(&image->shape));
    TRY(place_box(roi, &roi->x, real_at(boxes, box * 4), real_at(boxes, box * 4 + 2)));
    TRY(place_box(roi, &roi->y, real_at(boxes, box * 4 + 1), real_at(boxes, box * 4 + 3)));
    for (int64_t bin = 0; bin < bins && !cancelled_after(1); bin++) {
        find_bin_taps(&roi->y, bin / roi->x.bins);
        find_bin_taps(&roi->x, bin % roi->x.bins);
        for (int64_t channel = 0;
             channel < channels && !cancelled_after(roi->y.tap_count * roi->x.tap_count + 1); channel++)
            set_real_at(&call->outputs[0], (box * channels + channel) * bins + bin,
                        pool_bin(roi, image, batch_index * channels + channel));
    }
    return INGOT_OK;
}

static Status run_roi_align(const OpCall *call) {
    RoiAlign roi;
    TRY(read_roi_align(call, &roi));
    roi.y.taps = call->scratch;
    roi.x.taps = roi.y.taps + roi.y.tap_room;
    for (int64_t box = 0; box < call->outputs[0].shape.dims[0]; box++)
        TRY_IN(align_box(call, &roi, box), "box %" PRId64, box);
    return INGOT_OK;
}

OP_FAMILY(sampling) = {
    {"GridSample", 2, 2, 1, "align_corners:int mode:string padding_mode:string", infer_grid_sample,
     run_grid_sample},
    {"AffineGrid", 2, 2, 1, "align_corners:int", infer_affine_grid, run_affine_grid, READS(1)},
    {"RoiAlign", 3, 3, 1,
     "coordinate_transformation_mode:string mode:string output_height:int output_width:int "
     "sampling_ratio:int spatial_scale:float",
     infer_roi_align, run_roi_align},
    {0},
};
