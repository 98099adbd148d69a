#include "vision/placement.h"

#include <math.h>

#include "base/arith.h"

int64_t rounded(double x, Rounding rounding) {
    return (int64_t)(rounding == ROUND_DOWN ? floor(x) : rounding == ROUND_UP ? ceil(x) : rint(x));
}

/* ---- Letterbox ---- */

/* An odd pixel of padding goes after the picture. */
static void align_padding(const Recipe *recipe, AxisPlacement *span) {
    span->offset = recipe->pad_align == PAD_CENTER ? (span->input - span->resized) / 2 : 0;
}

static void fit_inside(const Recipe *recipe, AxisPlacement *span, double gain) {
    span->resized = clamp64(rounded((double)span->frame * gain, recipe->rounding), 1, span->input);
    align_padding(recipe, span);
}

static void letterbox(const Recipe *recipe, AxisPlacement *y, AxisPlacement *x) {
    double gain = fmin((double)y->input / (double)y->frame, (double)x->input / (double)x->frame);
    fit_inside(recipe, y, gain);
    fit_inside(recipe, x, gain);
}

/* ---- Crop ---- */

/* Rounded down as timm does: 224 at 0.9 comes from 248. */
int64_t size_before_crop(int64_t size, float crop_ratio) {
    return (int64_t)floor((double)size / recipe_decimal(crop_ratio));
}

/* Restores the frame's proportions as torchvision's Resize does: the side that grows is rounded down. */
static void cover(AxisPlacement *y, AxisPlacement *x) {
    bool fits_height = (double)y->resized * (double)x->frame >= (double)x->resized * (double)y->frame;
    AxisPlacement *exact = fits_height ? y : x, *other = fits_height ? x : y;
    double longer = (double)exact->resized * (double)other->frame / (double)exact->frame;
    other->resized = max64(other->resized, (int64_t)fmin(longer, (double)MAX_ELEMENTS));
}

static void crop(const Recipe *recipe, AxisPlacement *y, AxisPlacement *x) {
    y->resized = size_before_crop(y->input, recipe->crop_ratio);
    x->resized = size_before_crop(x->input, recipe->crop_ratio);
    if (recipe->resize == RESIZE_CROP) cover(y, x);
    y->offset = -rounded((double)(y->resized - y->input) / 2, recipe->rounding);
    x->offset = -rounded((double)(x->resized - x->input) / 2, recipe->rounding);
}

/* ---- Fit ---- */

/* One side of a frame, the sizes that the input takes there, and the recipe's limit for it or 0. */
typedef struct FitSide {
    double frame, least, most;
    int limit;
} FitSide;

/* What the shorter side becomes, before any rounding. */
static double fitted_shorter_side(const Recipe *recipe, const FitSide *shorter, const FitSide *longer) {
    double size = shorter->limit ? shorter->limit : longer->limit ? INFINITY : shorter->frame;
    if (longer->limit) size = fmin(size, longer->limit * shorter->frame / longer->frame);
    if (recipe->closer_side) {
        double by_shorter = recipe->closer_side / shorter->frame,
               by_longer = recipe->closer_side / longer->frame;
        size = fabs(1 - by_longer) < fabs(1 - by_shorter) ? by_longer * shorter->frame : recipe->closer_side;
    }
    size = fmax(size, fmax(shorter->least, longer->least * shorter->frame / longer->frame));
    return fmin(size, fmin(shorter->most, longer->most * shorter->frame / longer->frame));
}

/* The input's range has the last word. */
static int32_t to_multiple(const Recipe *recipe, const FitSide *side, double size) {
    int64_t step = max64(recipe->multiple, 1), least = (int64_t)side->least, most = (int64_t)side->most;
    double steps = size / (double)step;
    int64_t count = recipe->rounding == ROUND_NEAREST ? llround(steps) : rounded(steps, recipe->rounding);
    return (int32_t)clamp64(clamp64(count, divide_up(least, step), most / step) * step, least, most);
}

/* In whole pixels the shorter side is the nearest and the longer is rounded down, as DETR has them. */
FrameSize fit_frame(const Recipe *recipe, FrameSize frame, SizeRange range) {
    FitSide y = {frame.height, fmax(range.least.height, 1), range.most.height},
            x = {frame.width, fmax(range.least.width, 1), range.most.width};
    bool is_wide = frame.height <= frame.width;
    FitSide *shorter = is_wide ? &y : &x, *longer = is_wide ? &x : &y;
    /* A side that is to stay within its limit can only reach the last multiple below it. */
    int step = recipe->multiple && recipe->rounding == ROUND_NEAREST ? recipe->multiple : 1;
    shorter->limit = recipe->shorter_side / step * step;
    longer->limit = recipe->longer_side / step * step;
    double size = fitted_shorter_side(recipe, shorter, longer);
    /* Transformers lets the error of this division cost a pixel, and a rounding other than ours follows it.
     */
    double other = size * longer->frame / shorter->frame + (recipe->rounding == ROUND_NEAREST ? 1e-6 : 0);
    if (longer->limit) other = fmin(other, longer->limit); /* even where the range has raised the shorter */
    int32_t short_size = to_multiple(recipe, shorter, rint(size)),
            long_size = to_multiple(recipe, longer, floor(other));
    return is_wide ? (FrameSize){short_size, long_size} : (FrameSize){long_size, short_size};
}

SizeRange size_range_of(ImageAxes axes, const Shape *min, const Shape *max) {
    return (SizeRange){
        {(int32_t)min64(min->dims[axes.height], INT32_MAX), (int32_t)min64(min->dims[axes.width], INT32_MAX)},
        {(int32_t)clamp64(max->dims[axes.height], 1, INT32_MAX),
         (int32_t)clamp64(max->dims[axes.width], 1, INT32_MAX)}};
}

/* ---- Any recipe ---- */

Placement place_frame(const Recipe *recipe, int64_t frame_height, int64_t frame_width, int64_t input_height,
                      int64_t input_width) {
    Placement placement = {.y = {.frame = frame_height, .resized = input_height, .input = input_height},
                           .x = {.frame = frame_width, .resized = input_width, .input = input_width}};
    if (recipe->resize == RESIZE_LETTERBOX) letterbox(recipe, &placement.y, &placement.x);
    if (recipe_crops(recipe)) crop(recipe, &placement.y, &placement.x);
    return placement;
}

static void trim(const Recipe *recipe, AxisPlacement *span) {
    span->input = span->resized + (span->input - span->resized) % recipe->stride;
    align_padding(recipe, span);
}

Placement placement_trim(const Recipe *recipe, Placement placement) {
    if (recipe->resize != RESIZE_LETTERBOX || recipe->stride == 0) return placement;
    trim(recipe, &placement.y);
    trim(recipe, &placement.x);
    return placement;
}
