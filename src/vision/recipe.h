/* A recipe turns a frame into a model's input: resize, colour, then (pixel / scale - mean) / std. */
#pragma once

#include "graph/tensor.h"
#include "vision/names.h"

typedef enum ModelColor {
    MODEL_RGB,
    MODEL_BGR,
    MODEL_GRAY
} ModelColor;
typedef enum Layout {
    LAYOUT_NCHW,
    LAYOUT_NHWC
} Layout;
typedef enum ResizeMode {
    RESIZE_STRETCH,
    RESIZE_LETTERBOX,
    RESIZE_CROP,
    RESIZE_SQUASH, /* stretches, and then crops */
    RESIZE_FIT     /* the input's size follows the frame's */
} ResizeMode;

/* Of a crop's margin, a letterbox's picture and a fit's multiples. Libraries differ in it. */
typedef enum Rounding {
    ROUND_NEAREST,
    ROUND_DOWN,
    ROUND_UP
} Rounding;

typedef enum Interpolation {
    INTERPOLATION_BILINEAR,     /* as OpenCV's INTER_LINEAR */
    INTERPOLATION_ANTIALIAS,    /* as Pillow's BILINEAR, which torchvision uses */
    INTERPOLATION_BICUBIC,      /* as Pillow's BICUBIC */
    INTERPOLATION_NEAREST,      /* as OpenCV's INTER_NEAREST */
    INTERPOLATION_NEAREST_EXACT /* as Pillow's NEAREST, which measures from the pixels' centres */
} Interpolation;

typedef enum PadAlign {
    PAD_CENTER,
    PAD_TOP_LEFT
} PadAlign;

typedef struct FrameSize {
    int32_t height, width;
} FrameSize;

typedef struct Recipe {
    ingot_color yuv; /* of frames that do not say */
    ModelColor color;
    Layout layout;
    ResizeMode resize;
    Interpolation interpolation;
    float crop_ratio;   /* the share of the resized picture that a centre crop keeps */
    float pad_color[3]; /* in pixel units, in the model's channel order */
    PadAlign pad_align;
    int stride;                   /* if not 0, a letterbox into free sizes pads only to a multiple of this */
    float scale, mean[3], std[3]; /* in the model's channel order */
    /* The limits of a fit, each of which may be 0 for none. The side that is closer to `closer_side`, as a
     * ratio, gets that length. */
    int shorter_side, longer_side, closer_side, multiple;
    Rounding rounding;
    /* With a scale, an integer input gets the integers that stand for the results. It is not in the JSON. */
    ingot_quantization quantization;
} Recipe;

static inline bool recipe_crops(const Recipe *recipe) {
    return recipe->resize == RESIZE_CROP || recipe->resize == RESIZE_SQUASH;
}

static inline bool channels_differ(const float values[3]) {
    return values[0] != values[1] || values[0] != values[2];
}

/* BT.601 limited range to RGB in NCHW, stretched bilinearly and divided by 255. Padding is 114, centred. */
Recipe recipe_default(void);

/* What Ultralytics' predict does for a task. Set the stride from the model's metadata. */
Recipe recipe_ultralytics(ingot_task task);

/* Every member is in range. A failure is INGOT_BAD_OPTION and names the option. */
Status recipe_check(const Recipe *recipe);

/* The recipe can fill an input of this type and shape, whose sizes may be UNKNOWN: float32, float16, uint8 or
 * quantized, [N,]C,H,W or [N,]H,W,C, with the channels of the model's colour. A failure is
 * INGOT_BAD_OPTION. */
Status recipe_check_input(const Recipe *recipe, Type type, const Shape *shape);

/* Which axes of such an input are which. */
typedef struct ImageAxes {
    int channel, height, width;
} ImageAxes;

ImageAxes recipe_axes(const Recipe *recipe, int rank);

/* The lowest and highest values that a recipe can give. */
void recipe_extent(const Recipe *recipe, float *low, float *high);

/* In JSON a recipe is an object with these keys, which are the build options' names:
 *   color, model_color, model_layout, resize, interpolation, pad_align, rounding    a name from names.h
 *   crop_ratio, scale                                            a number
 *   stride, shorter_side, longer_side, closer_side, multiple     a whole number
 *   mean, std, pad_value                                         a number, or an array of 1 or 3
 * The sides, the multiple and the rounding are left out where they are not set. */
enum {
    RECIPE_KEY_COUNT = 17
};
extern const char *const recipe_keys[RECIPE_KEY_COUNT];

/* Sets one member. An unknown key or a wrong value is INGOT_BAD_OPTION. Call recipe_check after the last. */
Status recipe_set(Recipe *recipe, const char *key, const json_t *value);

/* Starts from the default, sets each key of the object, and checks the result. */
Status recipe_from_json(const json_t *object, Recipe *recipe);
json_t *recipe_to_json(const Recipe *recipe); /* NULL if memory runs out */

/* The short decimal that a member was most likely given as: 0.9, where the float is 0.89999998. */
double recipe_decimal(float number);
