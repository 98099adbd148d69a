/* timm's pretrained_cfg, as its transforms for evaluation read it. */
#include <math.h>
#include <string.h>

#include "data/recipes/reader.h"

/* Channels, height and width. */
static FrameSize read_input_size(RecipeReader *reader) {
    const json_t *size = setting(reader, "input_size");
    if (size && json_array_size(size) != 3)
        refuse_setting(reader, "input_size", "channels, height and width");
    return (FrameSize){setting_length(reader, "input_size", json_array_get(size, 1)),
                       setting_length(reader, "input_size", json_array_get(size, 2))};
}

/* The whole picture, between bars of the mean colour. */
static void follow_border(Recipe *recipe) {
    recipe->resize = RESIZE_LETTERBOX;
    for (int c = 0; c < 3; c++)
        recipe->pad_color[c] = rintf(255 * recipe->mean[c]);
}

static void read_geometry(RecipeReader *reader) {
    Recipe *recipe = &reader->source->recipe;
    const char **unmet = &reader->source->unmet_resize, *mode = setting_text(reader, "crop_mode", "center");
    double share = setting_number(reader, "crop_pct", 0.875);
    if (share > 1 || share < 0.01) {
        cannot_follow(reader, unmet, "crop_pct is %g, and a crop keeps 0.01 to 1 of a picture", share);
    } else if (!strcmp(mode, "center") || !strcmp(mode, "squash")) {
        recipe->resize = !strcmp(mode, "center") ? RESIZE_CROP : RESIZE_SQUASH;
        recipe->crop_ratio = (float)share;
    } else if (!strcmp(mode, "border") && share == 1) {
        follow_border(recipe);
    } else {
        cannot_follow(reader, unmet, "Ingot does not follow crop_mode '%.40s' with crop_pct %g", mode, share);
    }
    if (json_number_value(setting(reader, "crop_border_pixels")) > 0)
        cannot_follow(reader, unmet, "Ingot does not follow crop_border_pixels");
}

void read_timm_settings(RecipeReader *reader) {
    RecipeSource *source = reader->source;
    bool has_mean = setting_channels(reader, "mean", "mean"),
         has_std = setting_channels(reader, "std", "std");
    if (!has_mean || !has_std)
        cannot_follow(reader, &source->unmet_normalization, "it has no %s", has_mean ? "std" : "mean");
    source->size = read_input_size(reader);
    follow_filter(reader, "interpolation", setting_text(reader, "interpolation", "bicubic"));
    read_geometry(reader);
}
