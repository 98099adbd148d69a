#include "vision/recipe.h"

#include <math.h>
#include <string.h>

#include "base/json.h"

enum {
    MAX_STRIDE = 1024
};

Recipe recipe_default(void) {
    return (Recipe){.yuv = INGOT_COLOR_BT601_LIMITED,
                    .color = MODEL_RGB,
                    .layout = LAYOUT_NCHW,
                    .resize = RESIZE_STRETCH,
                    .interpolation = INTERPOLATION_BILINEAR,
                    .crop_ratio = 1,
                    .pad_color = {114, 114, 114},
                    .pad_align = PAD_CENTER,
                    .scale = 255,
                    .std = {1, 1, 1}};
}

Recipe recipe_ultralytics(ingot_task task) {
    Recipe recipe = recipe_default();
    recipe.resize = task == INGOT_TASK_CLASSIFY ? RESIZE_CROP : RESIZE_LETTERBOX;
    if (task == INGOT_TASK_CLASSIFY) recipe.interpolation = INTERPOLATION_ANTIALIAS;
    return recipe;
}

static bool is_divisor(float x) {
    return isfinite(x) && x > 0;
}

static Status check_side(const char *option, int side, int multiple) {
    if (side == 0 || side >= multiple) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s must be at least %s%d, not %d", option,
                multiple > 1 ? "the --multiple, " : "", multiple, side);
}

static Status check_fit(const Recipe *recipe) {
    if (recipe->multiple < 0)
        return FAIL(INGOT_BAD_OPTION, "--multiple must be above 0, not %d", recipe->multiple);
    int multiple = recipe->multiple ? recipe->multiple : 1;
    TRY(check_side("--shorter-side", recipe->shorter_side, multiple));
    TRY(check_side("--longer-side", recipe->longer_side, multiple));
    TRY(check_side("--closer-side", recipe->closer_side, multiple));
    if (recipe->longer_side && recipe->shorter_side > recipe->longer_side)
        return FAIL(INGOT_BAD_OPTION, "--shorter-side %d is above --longer-side %d", recipe->shorter_side,
                    recipe->longer_side);
    if (recipe->closer_side && (recipe->shorter_side || recipe->longer_side))
        return FAIL(INGOT_BAD_OPTION, "--closer-side stands in place of --shorter-side and --longer-side");
    return INGOT_OK;
}

Status recipe_check(const Recipe *recipe) {
    if (!(recipe->crop_ratio >= 0.01f && recipe->crop_ratio <= 1))
        return FAIL(INGOT_BAD_OPTION, "--crop-ratio must be between 0.01 and 1, not %g", recipe->crop_ratio);
    if (recipe->stride < 0 || recipe->stride > MAX_STRIDE)
        return FAIL(INGOT_BAD_OPTION, "the stride must be between 0 and %d, not %d", MAX_STRIDE,
                    recipe->stride);
    if (!is_divisor(recipe->scale))
        return FAIL(INGOT_BAD_OPTION, "--scale divides the pixels, so it must be above 0, not %g",
                    recipe->scale);
    for (int c = 0; c < 3; c++) {
        if (!(recipe->pad_color[c] >= 0 && recipe->pad_color[c] <= 255))
            return FAIL(INGOT_BAD_OPTION, "--pad-value must be between 0 and 255, not %g",
                        recipe->pad_color[c]);
        if (!isfinite(recipe->mean[c])) return FAIL(INGOT_BAD_OPTION, "--mean must be finite");
        if (!is_divisor(recipe->std[c]))
            return FAIL(INGOT_BAD_OPTION, "--std must be above 0, not %g", recipe->std[c]);
    }
    if (recipe->color == MODEL_GRAY && (channels_differ(recipe->mean) || channels_differ(recipe->std)))
        return FAIL(INGOT_BAD_OPTION, "a grey model takes one value for --mean and one for --std");
    return check_fit(recipe);
}

void recipe_extent(const Recipe *recipe, float *low, float *high) {
    *low = INFINITY, *high = -INFINITY;
    for (int c = 0; c < (recipe->color == MODEL_GRAY ? 1 : 3); c++) {
        *low = fminf(*low, -recipe->mean[c] / recipe->std[c]);
        *high = fmaxf(*high, (255 / recipe->scale - recipe->mean[c]) / recipe->std[c]);
    }
}

ImageAxes recipe_axes(const Recipe *recipe, int rank) {
    if (recipe->layout == LAYOUT_NHWC) return (ImageAxes){rank - 1, rank - 3, rank - 2};
    return (ImageAxes){rank - 3, rank - 2, rank - 1};
}

/* Whole-number inputs cannot hold pixels that have been scaled to about 0..1. */
static Status check_uint8_range(const Recipe *recipe) {
    for (int c = 0; c < 3; c++) {
        float low = -recipe->mean[c] / recipe->std[c];
        float high = (255 / recipe->scale - recipe->mean[c]) / recipe->std[c];
        if (low < -0.5f || high > 255.5f || high - low < 16)
            return FAIL(INGOT_BAD_OPTION,
                        "the input is uint8, but the recipe gives values from %g to %g; for plain pixels use "
                        "--scale 1 --mean 0 --std 1",
                        low + 0.0f, high);
    }
    return INGOT_OK;
}

Status recipe_check_input(const Recipe *recipe, Type type, const Shape *shape) {
    bool quantizes = recipe->quantization.scale > 0 && (type == INGOT_UINT8 || type == INGOT_INT8 ||
                                                        type == INGOT_UINT16 || type == INGOT_INT16);
    if (type != INGOT_FLOAT32 && type != INGOT_FLOAT16 && type != INGOT_UINT8 && !quantizes)
        return FAIL(INGOT_BAD_OPTION, "a recipe gives float32, float16 or uint8, but the input is %s",
                    ingot_type_name(type));
    if (shape->rank != 3 && shape->rank != 4)
        return FAIL(INGOT_BAD_OPTION, "a recipe gives an image of 3 or 4 dimensions, but the input is %s",
                    SHAPE_TEXT(shape));
    int64_t channels = shape->dims[recipe_axes(recipe, shape->rank).channel];
    int needed = recipe->color == MODEL_GRAY ? 1 : 3;
    if (channels != UNKNOWN && channels != needed)
        return FAIL(INGOT_BAD_OPTION,
                    "the input is %s, which is not %s with the %d channel%s of %s; check --model-layout and "
                    "--model-color",
                    SHAPE_TEXT(shape), name_of(&layout_names, recipe->layout), needed, needed == 1 ? "" : "s",
                    name_of(&model_color_names, recipe->color));
    return type == INGOT_UINT8 && !quantizes ? check_uint8_range(recipe) : INGOT_OK;
}

/* ---- JSON ---- */

typedef enum MemberKind {
    MEMBER_NAME,
    MEMBER_INTEGER,
    MEMBER_NUMBER,
    MEMBER_CHANNELS,
    MEMBER_PIXEL /* channels that are written as one number if they agree */
} MemberKind;

typedef struct Member {
    MemberKind kind;
    size_t offset;
    const NameTable *names;
    bool is_optional; /* it is not written while it is 0, so that releases without it read the recipe */
} Member;

#define RECIPE_MEMBERS(X)                                                                                    \
    X("color", MEMBER_NAME, yuv, &color_names)                                                               \
    X("model_color", MEMBER_NAME, color, &model_color_names)                                                 \
    X("model_layout", MEMBER_NAME, layout, &layout_names)                                                    \
    X("resize", MEMBER_NAME, resize, &resize_names)                                                          \
    X("interpolation", MEMBER_NAME, interpolation, &interpolation_names)                                     \
    X("crop_ratio", MEMBER_NUMBER, crop_ratio, NULL)                                                         \
    X("pad_value", MEMBER_PIXEL, pad_color, NULL)                                                            \
    X("pad_align", MEMBER_NAME, pad_align, &pad_align_names)                                                 \
    X("stride", MEMBER_INTEGER, stride, NULL)                                                                \
    X("scale", MEMBER_NUMBER, scale, NULL)                                                                   \
    X("mean", MEMBER_CHANNELS, mean, NULL)                                                                   \
    X("std", MEMBER_CHANNELS, std, NULL)                                                                     \
    X("shorter_side", MEMBER_INTEGER, shorter_side, NULL, true)                                              \
    X("longer_side", MEMBER_INTEGER, longer_side, NULL, true)                                                \
    X("closer_side", MEMBER_INTEGER, closer_side, NULL, true)                                                \
    X("multiple", MEMBER_INTEGER, multiple, NULL, true)                                                      \
    X("rounding", MEMBER_NAME, rounding, &rounding_names, true)

#define AS_KEY(key, ...) key,
#define AS_MEMBER(key, kind, member, ...) {kind, offsetof(Recipe, member), __VA_ARGS__},
const char *const recipe_keys[RECIPE_KEY_COUNT] = {RECIPE_MEMBERS(AS_KEY)};
static const Member members[RECIPE_KEY_COUNT] = {RECIPE_MEMBERS(AS_MEMBER)};

_Static_assert(sizeof(Layout) == sizeof(int), "enum members are read and written as int");

static Status read_number(const json_t *value, float *number) {
    if (!json_is_number(value)) return FAIL(INGOT_BAD_OPTION, "expected a number");
    *number = (float)json_number_value(value);
    return INGOT_OK;
}

static Status read_channels(const json_t *value, float channels[3]) {
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (count != 1 && count != 3) return FAIL(INGOT_BAD_OPTION, "expected 1 or 3 numbers, not %zu", count);
    for (size_t c = 0; c < 3; c++)
        TRY(read_number(json_is_array(value) ? json_array_get(value, c % count) : value, &channels[c]));
    return INGOT_OK;
}

static Status read_member(const Member *member, const json_t *value, void *address) {
    if (member->kind == MEMBER_NAME) return name_from_json(member->names, value, address);
    if (member->kind == MEMBER_NUMBER) return read_number(value, address);
    if (member->kind != MEMBER_INTEGER) return read_channels(value, address);
    json_int_t integer = json_integer_value(value);
    if (!json_is_integer(value) || integer != (int)integer)
        return FAIL(INGOT_BAD_OPTION, "expected a whole number");
    *(int *)address = (int)integer;
    return INGOT_OK;
}

Status recipe_set(Recipe *recipe, const char *key, const json_t *value) {
    for (int i = 0; i < RECIPE_KEY_COUNT; i++) {
        if (strcmp(recipe_keys[i], key) != 0) continue;
        TRY_IN(read_member(&members[i], value, (char *)recipe + members[i].offset), "%s", key);
        return INGOT_OK;
    }
    return FAIL(INGOT_BAD_OPTION, "a recipe has no '%s'", key);
}

Status recipe_from_json(const json_t *object, Recipe *recipe) {
    if (!json_is_object(object)) return FAIL(INGOT_BAD_OPTION, "a recipe must be a JSON object");
    *recipe = recipe_default();
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        TRY(recipe_set(recipe, key, value));
    }
    return recipe_check(recipe);
}

static json_t *write_member(const Member *member, const void *address) {
    const float *numbers = address;
    if (member->kind == MEMBER_NAME) return json_string(name_of(member->names, *(const int *)address));
    if (member->kind == MEMBER_INTEGER) return json_integer(*(const int *)address);
    if (member->kind == MEMBER_NUMBER || (member->kind == MEMBER_PIXEL && !channels_differ(numbers)))
        return json_real(recipe_decimal(numbers[0]));
    return json_pack("[fff]", recipe_decimal(numbers[0]), recipe_decimal(numbers[1]),
                     recipe_decimal(numbers[2]));
}

json_t *recipe_to_json(const Recipe *recipe) {
    json_t *object = json_object();
    for (int i = 0; i < RECIPE_KEY_COUNT; i++) {
        const void *address = (const char *)recipe + members[i].offset;
        if (members[i].is_optional && *(const int *)address == 0) continue;
        object = json_with(object, recipe_keys[i], write_member(&members[i], address));
    }
    if (!object) set_message("out of memory");
    return object;
}

double recipe_decimal(float number) {
    for (int64_t power = 1; power <= 1000000000; power *= 10) {
        double decimal = rint(number * (double)power) / (double)power;
        if ((float)decimal == number) return decimal;
    }
    return number;
}
