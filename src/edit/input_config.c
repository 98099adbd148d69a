#include "edit/input_config.h"

#include <stdio.h>
#include <string.h>

InputConfig input_config_merge(InputConfig config, const InputConfig *fallback) {
    bool opts_in = config.recipe_origin && fallback->recipe && fallback->recipe->is_none;
#define FILL(member) config.member = config.member ? config.member : fallback->member
    FILL(shape), FILL(min_shape), FILL(max_shape), FILL(layout), FILL(source_size), FILL(bit_depth);
    FILL(recipe_origin), FILL(pixel_format), FILL(color), FILL(model_color), FILL(model_layout);
    FILL(resize), FILL(interpolation), FILL(pad_align), FILL(crop_ratio), FILL(pad_value);
    FILL(rounding), FILL(shorter_side), FILL(longer_side), FILL(closer_side), FILL(multiple);
    if (!config.recipe) FILL(scale), FILL(mean), FILL(std);
    if (!opts_in) FILL(recipe);
#undef FILL
    return config;
}

static void copy_channels(const float from[3], bool reversed, float to[3]) {
    for (int c = 0; c < 3; c++)
        to[c] = from[reversed ? 2 - c : c];
}

/* Another --resize than a file's own replaces all that goes with that. */
static void apply_source(const InputConfig *config, Recipe *recipe) {
    const RecipeSource *source = config->recipe;
    const Recipe *stated = &source->recipe;
    ModelColor color = config->model_color          ? *config->model_color
                       : stated->color == MODEL_BGR ? MODEL_BGR
                                                    : recipe->color;
    if (source->is_file) {
        bool keeps_resize = !source->unmet_resize && (!config->resize || *config->resize == stated->resize);
        Recipe former = *recipe;
        *recipe = keeps_resize ? *stated : recipe_default();
        recipe->layout = former.layout;
        recipe->stride = former.stride;
        recipe->interpolation = stated->interpolation;
        if (keeps_resize) copy_channels(stated->pad_color, color == MODEL_BGR, recipe->pad_color);
    }
    recipe->color = color;
    recipe->scale = stated->scale;
    copy_channels(stated->mean, color == MODEL_BGR, recipe->mean);
    copy_channels(stated->std, color == MODEL_BGR, recipe->std);
}

void input_config_apply(const InputConfig *config, Recipe *recipe) {
    if (config->recipe && !config->recipe->is_none) apply_source(config, recipe);
    if (config->shorter_side || config->longer_side) recipe->closer_side = 0;
    if (config->closer_side) recipe->shorter_side = recipe->longer_side = 0;
#define SET(member) recipe->member = config->member ? *config->member : recipe->member
    SET(resize), SET(interpolation), SET(pad_align), SET(rounding);
    SET(shorter_side), SET(longer_side), SET(closer_side), SET(multiple);
#undef SET
    if (config->color) recipe->yuv = *config->color;
    if (config->model_color) recipe->color = *config->model_color;
    if (config->crop_ratio) recipe->crop_ratio = (float)*config->crop_ratio;
    if (config->scale) recipe->scale = (float)*config->scale;
    if (config->pad_value) copy_channels(config->pad_value->items, false, recipe->pad_color);
    if (config->mean) copy_channels(config->mean->items, false, recipe->mean);
    if (config->std) copy_channels(config->std->items, false, recipe->std);
}

InputConfig input_config(const InputConfigs *configs, const char *input, bool also_shared) {
    InputConfig own = {input};
    for (size_t i = 0; i < configs->named.count; i++)
        if (!strcmp(configs->named.items[i].input, input)) own = configs->named.items[i];
    return also_shared ? input_config_merge(own, &configs->shared) : own;
}

InputConfig input_configs_union(const InputConfigs *configs) {
    InputConfig all = configs->shared;
    for (size_t i = 0; i < configs->named.count; i++)
        all = input_config_merge(all, &configs->named.items[i]);
    return all;
}

InputNames input_names(const Graph *model) {
    InputNames names = {"none"};
    size_t length = 0;
    for (size_t i = 0; i < model->inputs.count && length < sizeof names.text; i++)
        length += (size_t)snprintf(names.text + length, sizeof names.text - length, "%s'%s'", i ? ", " : "",
                                   model->inputs.items[i]->name);
    return names;
}

Status input_find(const Graph *model, const char *name, size_t *index) {
    for (*index = 0; *index < model->inputs.count; ++*index)
        if (!strcmp(model->inputs.items[*index]->name, name)) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "there is no input '%s'; the model has %s%s", name, input_names(model).text,
                strchr(name, '=') ? "; repeat the option for each input" : "");
}

Status input_configs_check(const InputConfigs *configs, const Graph *model) {
    for (size_t i = 0, index; i < configs->named.count; i++)
        TRY_IN(input_find(model, configs->named.items[i].input, &index), "%s",
               configs->named.items[i].origin);
    return INGOT_OK;
}

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3;
}

static bool has_plain_picture(const Graph *model) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Shape *shape = &model->inputs.items[i]->tensor.shape;
        if (shape->rank == 4 && (shape->dims[1] == 3 || shape->dims[3] == 3)) return true;
    }
    return false;
}

bool input_is_image(const InputConfigs *configs, const Graph *model, const char *input, const Shape *shape,
                    Layout *layout) {
    InputConfig own = input_config(configs, input, false);
    const Layout *by_name = own.layout ? own.layout : own.model_layout;
    const Layout *told = by_name ? by_name : configs->shared.model_layout;
    *layout = told ? *told : LAYOUT_NCHW;
    if (shape->rank != 3 && shape->rank != 4) return false;
    int64_t first = shape->dims[shape->rank - 3], last = shape->dims[shape->rank - 1];
    if (!told && is_channel_count(last) && first != 3 && (first != 1 || last == 3)) *layout = LAYOUT_NHWC;
    int64_t channels = *layout == LAYOUT_NHWC ? last : first;
    /* Beside other inputs, three axes are more often a batch of sequences. */
    if (shape->rank == 3 && model->inputs.count > 1 && !by_name) return false;
    if (channels != UNKNOWN) return is_channel_count(channels);
    return shape->rank == 4 &&
           (by_name || own.recipe_origin || model->inputs.count == 1 || !has_plain_picture(model));
}
