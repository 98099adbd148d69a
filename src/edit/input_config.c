#include "edit/input_config.h"

#include <stdio.h>
#include <string.h>

InputConfig input_config_merge(InputConfig config, const InputConfig *fallback) {
#define FILL(member) config.member = config.member ? config.member : fallback->member
    FILL(shape), FILL(min_shape), FILL(max_shape), FILL(layout), FILL(source_size), FILL(bit_depth);
    FILL(recipe_origin), FILL(pixel_format), FILL(color), FILL(model_color), FILL(model_layout);
    FILL(resize), FILL(interpolation), FILL(pad_align), FILL(crop_ratio), FILL(pad_value);
    FILL(scale), FILL(mean), FILL(std);
#undef FILL
    return config;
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
    return is_channel_count(channels) || (channels == UNKNOWN && shape->rank == 4);
}
