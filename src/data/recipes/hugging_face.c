/* A preprocessor_config.json, as transformers reads it: resize, crop, rescale, normalize, pad. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "data/recipes/processors.h"
#include "data/recipes/reader.h"
#include "vision/placement.h"

/* ---- Keys ---- */

static const char followed_keys[] =
    " do_resize size max_size default_to_square resample size_divisor size_divisibility keep_aspect_ratio"
    " ensure_multiple_of do_center_crop crop_size crop_pct do_rescale rescale_factor rescale_offset offset"
    " do_normalize image_mean image_std include_top do_flip_channel_order do_flip_channels do_pad pad_size"
    " pad_and_return_pixel_mask ";

/* These concern labels, or what every frame is already. */
static const char harmless_keys[] =
    " do_convert_rgb do_convert_annotations do_reduce_labels mask_size mask_pad_size prompt_scale_to_meter ";

/* A key with one of these in it is taken to change pixels. */
static const char *const telling_parts[] = {"do_",      "size",  "crop",    "pad",    "scale", "mean",
                                            "std",      "pixel", "patch",   "tile",   "resol", "resampl",
                                            "interpol", "color", "cluster", "grid",   "split", "norm",
                                            "flip",     "rotat", "gamma",   "channel"};

static bool is_listed(const char *list, const char *key) {
    char word[64];
    snprintf(word, sizeof word, " %.60s ", key);
    return strstr(list, word);
}

static bool changes_pixels(const char *key, const json_t *value) {
    if (json_is_null(value) || json_is_false(value) || *key == '_' || is_listed(harmless_keys, key))
        return false;
    for (size_t i = 0; i < COUNT_OF(telling_parts); i++)
        if (strstr(key, telling_parts[i])) return true;
    return false;
}

static void find_other_keys(RecipeReader *reader) {
    const char *key;
    json_t *value;
    json_object_foreach(reader->settings, key, value) {
        if (!is_listed(followed_keys, key) && changes_pixels(key, value))
            cannot_follow(reader, &reader->source->unmet_resize,
                          "Ingot does not follow %.60s, which changes the pixels", key);
    }
}

/* A model's own config.json has such keys as image_size, but none of these. */
bool is_image_processor(const json_t *settings) {
    static const char *const signs[] = {"image_processor_type", "image_mean",     "do_resize",
                                        "do_rescale",           "rescale_factor", "size"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (json_object_get(settings, signs[i])) return true;
    return false;
}

/* ---- Values ---- */

static void read_filter(RecipeReader *reader, const ImageProcessor *processor) {
    static const char *const by_number[] = {"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"};
    const json_t *value = setting(reader, "resample");
    double number = json_number_value(value);
    const char *filter = json_is_string(value) ? json_string_value(value) : processor->filter;
    if (json_is_number(value) && number >= 0 && number <= 5)
        filter = by_number[(int)number];
    else if (value && !json_is_string(value))
        refuse_setting(reader, "resample", "the number of one of Pillow's filters, from 0 to 5");
    follow_filter(reader, "resample", filter);
}

static void read_normalization(RecipeReader *reader, const ImageProcessor *processor) {
    Recipe *recipe = &reader->source->recipe;
    bool rescales = setting_flag(reader, "do_rescale", true);
    bool subtracts_one =
        rescales && (setting_flag(reader, "rescale_offset", false) || setting_flag(reader, "offset", false));
    recipe->scale = rescales ? (float)(1 / setting_number(reader, "rescale_factor", 1.0 / 255)) : 1;
    if (setting_flag(reader, "do_normalize", !(processor->traits & SKIPS_NORMALIZING))) {
        if (processor->statistics) recipe_set_statistics(recipe, processor->statistics);
        bool has_mean = setting_channels(reader, "image_mean", "mean"),
             has_std = setting_channels(reader, "image_std", "std");
        if (!processor->statistics && !(has_mean && has_std))
            cannot_follow(reader, &reader->source->unmet_normalization, "it has no %s",
                          has_mean ? "image_std" : "image_mean");
    }
    /* EfficientNet divides by image_std once more, whether or not it has normalized. */
    Recipe second = *recipe;
    bool divides_again = setting_flag(reader, "include_top", processor->traits & DIVIDES_TWICE);
    if (divides_again) {
        recipe_set_statistics(recipe, &signed_statistics);
        setting_channels(reader, "image_std", "std");
    }
    for (int c = 0; c < 3; c++) {
        recipe->mean[c] = second.mean[c] + (subtracts_one ? 1.0f : 0);
        recipe->std[c] = divides_again ? second.std[c] * recipe->std[c] : second.std[c];
    }
    bool flips = setting_flag(reader, "do_flip_channels", processor->traits & FLIPS_CHANNELS);
    if (setting_flag(reader, "do_flip_channel_order", flips)) recipe->color = MODEL_BGR;
}

/* ---- Sizes ---- */

/* The forms of "size". Members that it does not give are 0. */
typedef struct StatedSize {
    FrameSize exact, most;
    int32_t shorter, longer;
    int32_t lone; /* a bare number */
} StatedSize;

static StatedSize read_size(RecipeReader *reader, const char *key) {
    const json_t *value = setting(reader, key);
    StatedSize size = {0};
#define LENGTH(part) setting_length(reader, key, json_object_get(value, part))
    if (json_is_object(value))
        size = (StatedSize){{LENGTH("height"), LENGTH("width")},
                            {LENGTH("max_height"), LENGTH("max_width")},
                            LENGTH("shortest_edge"),
                            LENGTH("longest_edge")};
#undef LENGTH
    else if (json_array_size(value) == 2)
        size.exact = (FrameSize){setting_length(reader, key, json_array_get(value, 0)),
                                 setting_length(reader, key, json_array_get(value, 1))};
    else
        size.lone = setting_length(reader, key, value);
    if (!size.exact.height != !size.exact.width || !size.most.height != !size.most.width)
        refuse_setting(reader, key, "a height together with a width");
    return size;
}

/* A crop_size or a pad_size; zeros if there is none. */
static FrameSize read_frame_size(RecipeReader *reader, const char *key) {
    StatedSize size = read_size(reader, key);
    return size.lone ? (FrameSize){size.lone, size.lone} : size.exact;
}

/* What is done to a picture's shape, in this order. */
typedef struct Steps {
    StatedSize resize;
    FrameSize crop, pad;
    int multiple;
} Steps;

/* Older files have a bare number, whose meaning is the class's. Where there is no class, a lone size is a
 * square, unless something follows for which the two readings differ. */
static void interpret_lone_size(RecipeReader *reader, const ImageProcessor *processor, Steps *steps) {
    StatedSize *size = &steps->resize;
    int32_t longer = setting_length(reader, "max_size", setting(reader, "max_size"));
    bool is_shorter = longer || processor->traits & SIZE_IS_SHORTER || setting(reader, "crop_pct");
    if (!setting_flag(reader, "default_to_square", !is_shorter)) {
        size->shorter = size->lone;
        size->longer = longer ? longer : processor->longer_side;
        return;
    }
    size->exact = (FrameSize){size->lone, size->lone};
    if (steps->crop.height && !(processor->traits & SIZE_IS_SQUARE) && !setting(reader, "default_to_square"))
        cannot_follow(reader, &reader->source->unmet_resize,
                      "size %d may be a square or the shorter side, and no image_processor_type that Ingot "
                      "knows tells which",
                      size->lone);
}

/* With crop_pct, "size" is that of the crop, and the picture is resized to more. */
static void enlarge_for_crop(RecipeReader *reader, const ImageProcessor *processor, Steps *steps) {
    StatedSize *size = &steps->resize;
    double share = setting_number(reader, "crop_pct", processor->crop_share);
    if (share == 0) return;
    if (processor->traits & CROPS_SMALL_SIZES && size->shorter >= 384) {
        *size = (StatedSize){{size->shorter, size->shorter}};
        return;
    }
    if (!steps->crop.height)
        steps->crop = size->shorter ? (FrameSize){size->shorter, size->shorter} : size->exact;
    if (size->exact.height && size->exact.height == size->exact.width)
        *size = (StatedSize){.shorter = size->exact.height};
    share = fmax(share, 0.01);
    size->shorter = (int32_t)(size->shorter / share);
    size->exact = (FrameSize){(int32_t)(size->exact.height / share), (int32_t)(size->exact.width / share)};
}

static int read_multiple(RecipeReader *reader, const ImageProcessor *processor) {
    static const char *const keys[] = {"ensure_multiple_of", "size_divisor", "size_divisibility"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = setting(reader, keys[i]);
        if (value)
            return json_is_number(value) && json_number_value(value) == 0
                       ? 0
                       : setting_length(reader, keys[i], value);
    }
    return processor->multiple;
}

static Steps read_steps(RecipeReader *reader, const ImageProcessor *processor) {
    const char **unmet = &reader->source->unmet_resize;
    Steps steps = {0};
    bool crops_by_default = processor->traits & CROPS || (!*processor->names && setting(reader, "crop_size"));
    if (setting_flag(reader, "do_center_crop", crops_by_default)) {
        steps.crop = read_frame_size(reader, "crop_size");
        if (!steps.crop.height && !setting(reader, "crop_pct"))
            cannot_follow(reader, unmet, "it crops, and has no crop_size");
    }
    if (setting_flag(reader, "do_resize", true)) {
        StatedSize size = steps.resize = read_size(reader, "size");
        steps.multiple = read_multiple(reader, processor);
        if (!(size.lone || size.exact.height || size.most.height || size.shorter || size.longer ||
              processor->traits & KEEPS_OWN_SIZE))
            cannot_follow(reader, unmet, "it resizes, and has no size");
        if (size.lone) interpret_lone_size(reader, processor, &steps);
        enlarge_for_crop(reader, processor, &steps);
    }
    if (setting_flag(reader, "do_pad", processor->traits & PADS)) {
        steps.pad = read_frame_size(reader, "pad_size");
        if (!steps.pad.height && !(processor->traits & PADS_TO_BATCH))
            cannot_follow(reader, unmet, "Ingot does not follow do_pad without a pad_size");
    }
    return steps;
}

/* ---- From steps to a recipe ---- */

static bool same_size(FrameSize a, FrameSize b) {
    return a.height == b.height && a.width == b.width;
}

/* The shortest decimal that cuts `crop` from `whole`; or 0. */
static float ratio_of_crop(FrameSize crop, FrameSize whole) {
    double exact = fmin((double)crop.height / whole.height, (double)crop.width / whole.width);
    for (int digits = 3; digits <= 6 && exact >= 0.01 && exact <= 1; digits++) {
        float ratio = (float)(floor(exact * pow(10, digits)) / pow(10, digits));
        if (size_before_crop(crop.height, ratio) == whole.height &&
            size_before_crop(crop.width, ratio) == whole.width)
            return ratio;
    }
    return 0;
}

static bool follow_crop(const Steps *steps, Recipe *recipe) {
    const StatedSize *size = &steps->resize;
    FrameSize whole = size->shorter ? (FrameSize){size->shorter, size->shorter} : size->exact;
    float ratio = whole.height && !size->longer ? ratio_of_crop(steps->crop, whole) : 0;
    if (ratio == 0) return false;
    if (ratio == 1 && !size->shorter) return true;
    recipe->resize = size->shorter ? RESIZE_CROP : RESIZE_SQUASH;
    recipe->crop_ratio = ratio;
    recipe->rounding = ROUND_DOWN;
    return true;
}

/* Padding comes last, below and to the right, and is 0 in the model's units. */
static bool follow_pad(const Steps *steps, Recipe *recipe) {
    const StatedSize *size = &steps->resize;
    if (same_size(size->exact, steps->pad)) return true;
    bool fills_square = same_size((FrameSize){size->longer, size->longer}, steps->pad) &&
                        (!size->shorter || size->shorter >= size->longer);
    if (steps->multiple > 1 || !(fills_square || same_size(size->most, steps->pad))) return false;
    recipe->resize = RESIZE_LETTERBOX;
    recipe->pad_align = PAD_TOP_LEFT;
    recipe->rounding = size->most.height || size->shorter ? ROUND_DOWN : ROUND_NEAREST;
    for (int c = 0; c < 3; c++)
        recipe->pad_color[c] = fminf(fmaxf(recipe->mean[c] * recipe->scale, 0), 255);
    return true;
}

static void follow_fit(const Steps *steps, Rounding rounding, Recipe *recipe) {
    const StatedSize *size = &steps->resize;
    recipe->resize = RESIZE_FIT;
    recipe->longer_side = size->most.height ? size->most.height : size->longer;
    recipe->shorter_side =
        recipe->longer_side ? (int)min64(size->shorter, recipe->longer_side) : size->shorter;
    recipe->closer_side = size->exact.height;
    recipe->multiple = steps->multiple > 1 ? steps->multiple : 0;
    recipe->rounding = rounding;
}

static int32_t to_multiple(int32_t size, int multiple, Rounding rounding) {
    return multiple ? (int32_t)max64(rounded((double)size / multiple, rounding), 1) * multiple : size;
}

static void read_geometry(RecipeReader *reader, const ImageProcessor *processor) {
    RecipeSource *source = reader->source;
    Steps steps = read_steps(reader, processor);
    FrameSize exact = steps.resize.exact, most = steps.resize.most;
    bool keeps_proportions = setting_flag(reader, "keep_aspect_ratio", false) && exact.height;
    Rounding rounding = setting(reader, "ensure_multiple_of") || keeps_proportions ? ROUND_NEAREST
                        : steps.multiple > 1 && !(processor->traits & ROUNDS_DOWN) ? ROUND_UP
                                                                                   : ROUND_DOWN;
    if (steps.crop.height) {
        source->size = steps.crop;
        if (steps.pad.height || keeps_proportions || !follow_crop(&steps, &source->recipe))
            cannot_follow(reader, &source->unmet_resize,
                          "Ingot does not follow this crop_size with this size");
    } else if (steps.pad.height) {
        source->size = steps.pad;
        if (!follow_pad(&steps, &source->recipe))
            cannot_follow(reader, &source->unmet_resize,
                          "Ingot follows a pad_size only where the picture is resized to touch it");
    } else if (exact.height && !keeps_proportions) {
        int multiple = processor->traits & ROUNDS_DOWN ? 1 : steps.multiple;
        source->size = (FrameSize){to_multiple(exact.height, multiple, rounding),
                                   to_multiple(exact.width, multiple, rounding)};
    } else if (exact.height != exact.width || most.height != most.width) {
        cannot_follow(reader, &source->unmet_resize,
                      "Ingot keeps proportions only within a size that is square");
    } else {
        follow_fit(&steps, rounding, &source->recipe);
    }
}

void read_image_processor(RecipeReader *reader) {
    const char *name =
        setting_text(reader, "image_processor_type", setting_text(reader, "feature_extractor_type", ""));
    const ImageProcessor *processor = image_processor_find(name);
    find_other_keys(reader);
    if (processor->traits & HAS_OWN_GEOMETRY)
        cannot_follow(reader, &reader->source->unmet_resize, "Ingot does not follow how a %.60s resizes",
                      name);
    read_filter(reader, processor);
    read_normalization(reader, processor);
    read_geometry(reader, processor);
}
