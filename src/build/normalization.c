#include "build/normalization.h"

#include <math.h>
#include <stdio.h>

/* ---- What can be meant ---- */

/* From black to white, in the model's units. */
static double channel_span(const Recipe *recipe, int c) {
    return 255 / ((double)recipe->scale * recipe->std[c]);
}

/* A mean lies between black and white, and a share of 1 is no mean of 0 to 255. */
static bool mean_is_plausible(const Recipe *recipe, int c) {
    double white = 255 / (double)recipe->scale, mean = recipe->mean[c];
    bool is_share = mean > 0 && mean < 1 && white > 100;
    return mean >= -0.05 * white && mean <= 1.05 * white && !is_share;
}

/* Most models take spans from 1 to 255. */
static bool channel_is_plausible(const Recipe *recipe, int c) {
    double span = channel_span(recipe, c);
    return mean_is_plausible(recipe, c) && span > 0.75 && span < 300;
}

/* A mix of units spoils every channel. */
static bool is_plausible(const Recipe *recipe) {
    return channel_is_plausible(recipe, 0) || channel_is_plausible(recipe, 1) ||
           channel_is_plausible(recipe, 2);
}

/* Nearly every model takes either a few units or whole pixels. */
static bool is_usual(const Recipe *recipe) {
    double span = channel_span(recipe, 0);
    return is_plausible(recipe) && (span < 20 || span > 250);
}

bool normalization_is_stated(const InputConfig *config) {
    if (config->scale || config->recipe) return true;
    Recipe in_pixels = recipe_default();
    input_config_apply(config, &in_pixels);
    Recipe in_shares = in_pixels;
    in_pixels.scale = 1;
    return !is_plausible(&in_pixels) || !is_plausible(&in_shares);
}

/* ---- What was meant ---- */

/* The usual slips, the likeliest first. */
typedef enum Slip {
    SLIP_MEAN_IS_ADDED,
    SLIP_SCALE_MULTIPLIES,
    SLIP_SCALE_FOLLOWS_MEAN, /* as in OpenCV and Caffe: (pixel - mean) * scale */
    SLIP_SCALE_OF_DEEP_FILE, /* 65535, although every frame is brought to 8 bits first */
    SLIP_IN_PIXELS,
    SLIP_STD_MULTIPLIES,
    SLIP_IN_SHARES,
    SLIP_MEAN_IN_PIXELS,
    SLIP_STD_IN_PIXELS,
    SLIP_IN_PIXELS_STD_MULTIPLIES, /* as in ncnn */
    SLIP_COUNT
} Slip;

/* 0.0039 stands for 1 / 255. */
static float reciprocal(float x) {
    static const float usual[] = {256, 128, 255, 127.5f};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (fabsf(x * usual[i] - 1) < (i < 2 ? 1e-3f : 2e-2f)) return usual[i];
    return 1 / x;
}

static Recipe without_slip(Recipe recipe, Slip slip) {
    float scale = recipe.scale;
    if (slip == SLIP_SCALE_MULTIPLIES) recipe.scale = reciprocal(scale);
    if (slip == SLIP_IN_SHARES || (slip == SLIP_SCALE_OF_DEEP_FILE && scale > 256)) recipe.scale = 255;
    if (slip == SLIP_IN_PIXELS || slip == SLIP_SCALE_FOLLOWS_MEAN || slip == SLIP_IN_PIXELS_STD_MULTIPLIES)
        recipe.scale = 1;
    for (int c = 0; c < 3; c++) {
        float *mean = &recipe.mean[c], *std = &recipe.std[c];
        if (slip == SLIP_STD_MULTIPLIES || slip == SLIP_IN_PIXELS_STD_MULTIPLIES) *std = reciprocal(*std);
        if (slip == SLIP_SCALE_FOLLOWS_MEAN) *std *= reciprocal(scale);
        if (slip == SLIP_MEAN_IN_PIXELS) *mean /= scale;
        if (slip == SLIP_STD_IN_PIXELS) *std /= scale;
        if (slip == SLIP_MEAN_IS_ADDED) *mean = -*mean;
    }
    return recipe;
}

static bool find_slip(const Recipe *recipe, Recipe *meant) {
    for (Slip slip = 0; slip < SLIP_COUNT; slip++) {
        if ((slip == SLIP_SCALE_MULTIPLIES || slip == SLIP_SCALE_FOLLOWS_MEAN) && recipe->scale >= 1)
            continue;
        *meant = without_slip(*recipe, slip);
        if (is_usual(meant)) return true;
    }
    return false;
}

typedef struct OptionsText {
    char text[160];
} OptionsText;

static OptionsText spell_channels(const char *option, const float values[3], float unless) {
    OptionsText spelled = {""};
    if (channels_differ(values))
        snprintf(spelled.text, sizeof spelled.text, " %s %g,%g,%g", option, values[0], values[1], values[2]);
    else if (values[0] != unless)
        snprintf(spelled.text, sizeof spelled.text, " %s %g", option, values[0]);
    return spelled;
}

static OptionsText spell(const Recipe *recipe) {
    OptionsText spelled;
    snprintf(spelled.text, sizeof spelled.text, "--scale %g%.60s%.60s", recipe->scale,
             spell_channels("--mean", recipe->mean, 0).text, spell_channels("--std", recipe->std, 1).text);
    return spelled;
}

/* An odd span that no slip explains is the model's own, as -1024 to 1024 is for X-rays. */
Status normalization_check(const Recipe *recipe) {
    if (is_plausible(recipe)) return INGOT_OK;
    Recipe meant;
    bool is_slip = find_slip(recipe, &meant);
    if (!is_slip && mean_is_plausible(recipe, 0)) return INGOT_OK;
    float low, high;
    recipe_extent(recipe, &low, &high);
    return FAIL(
        INGOT_BAD_OPTION,
        "a model gets (pixel / scale - mean) / std, so %s would give it %.4g to %.4g, which cannot be "
        "meant; %s %s",
        spell(recipe).text, low + 0.0f, high, is_slip ? "write" : "give all three in the same units, or",
        is_slip ? spell(&meant).text : "--recipe imagenet|unit|signed|raw");
}
