/* Choosing each input's preprocessing: from the options and, where they are silent, from the metadata. */
#include <string.h>

#include "build/front.h"
#include "vision/frame.h"
#include "vision/ultralytics.h"

static void apply_config(const InputConfig *config, InputSpec *spec) {
    Recipe *recipe = &spec->recipe;
    if (config->color) recipe->yuv = spec->video_color = *config->color;
    if (config->bit_depth) spec->bit_depth = *config->bit_depth;
    if (config->model_color) recipe->color = *config->model_color;
    if (config->resize) recipe->resize = *config->resize;
    if (config->interpolation) recipe->interpolation = *config->interpolation;
    if (config->crop_ratio) recipe->crop_ratio = (float)*config->crop_ratio;
    if (config->pad_value) recipe->pad_value = (float)*config->pad_value;
    if (config->pad_align) recipe->pad_align = *config->pad_align;
    if (config->scale) recipe->scale = (float)*config->scale;
    if (config->mean) memcpy(recipe->mean, config->mean->items, sizeof recipe->mean);
    if (config->std) memcpy(recipe->std, config->std->items, sizeof recipe->std);
    if (config->pixel_format) spec->pixel_format = *config->pixel_format;
    spec->takes_frames = config->pixel_format != NULL;
    spec->has_recipe = config->recipe_origin != NULL;
}

Status recipes_pick_source_size(const InputConfigs *configs, const char *input, InputSpec *spec) {
    const FrameSize *size = input_config(configs, input, spec->has_recipe).source_size;
    if (!size) return INGOT_OK;
    if (!spec->has_recipe) return FAIL(INGOT_BAD_OPTION, "--source-size needs --pixel-format");
    spec->source = *size;
    TRY_IN(frame_check_tensor_size(spec->pixel_format, size->height, size->width), "--source-size");
    return INGOT_OK;
}

static Recipe stated_recipe(const UltralyticsFacts *facts) {
    ingot_task task = facts->task;
    Recipe recipe = recipe_ultralytics(task == INGOT_TASK_NONE ? INGOT_TASK_DETECT : task);
    if (task != INGOT_TASK_CLASSIFY) recipe.stride = facts->stride;
    if (facts->is_detr) recipe.resize = RESIZE_STRETCH;
    if (task == INGOT_TASK_CLASSIFY &&
        facts->is_yolov5) { /* YOLOv5's classifiers keep ImageNet's statistics */
        recipe.interpolation = INTERPOLATION_BILINEAR;
        memcpy(recipe.mean, (float[]){0.485f, 0.456f, 0.406f}, sizeof recipe.mean);
        memcpy(recipe.std, (float[]){0.229f, 0.224f, 0.225f}, sizeof recipe.std);
    }
    return recipe;
}

static Status choose_recipe(const InputConfigs *configs, const Graph *model, const Value *input,
                            InputSpec *spec) {
    UltralyticsFacts facts = ultralytics_facts(model);
    Layout layout;
    const Shape *shape = &input->tensor.shape;
    bool is_image = input_is_image(configs, model, input->name, shape, &layout),
         stated = is_image && facts.present;
    Recipe *recipe = &spec->recipe;
    *recipe = stated ? stated_recipe(&facts) : recipe_default();
    recipe->layout = layout;
    if (is_image && spec->opt.dims[recipe_axes(recipe, shape->rank).channel] == 1) recipe->color = MODEL_GRAY;
    if (!type_is_float(input->tensor.type)) recipe->scale = 1;

    InputConfig config = input_config(configs, input->name, is_image);
    apply_config(&config, spec);
    if (!stated && recipe->resize == RESIZE_CROP && !config.interpolation)
        recipe->interpolation = INTERPOLATION_ANTIALIAS;
    if (!spec->has_recipe && !stated) return INGOT_OK;
    Status status = recipe_check(recipe);
    if (status == INGOT_OK) status = recipe_check_input(recipe, input->tensor.type, shape);
    if (spec->has_recipe) return status;
    spec->has_recipe = status == INGOT_OK; /* metadata that does not fit is no reason to refuse a model */
    return INGOT_OK;
}

/* An option that would have no effect is a mistake. */
static Status check_options_apply(const InputConfigs *configs, const EngineDef *def) {
    bool any_image = false, any_recipe = false, any_crop = false, any_letterbox = false;
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        const Value *input = def->model->inputs.items[i];
        const InputSpec *spec = &def->inputs[i];
        Layout layout;
        any_image |= input_is_image(configs, def->model, input->name, &input->tensor.shape, &layout);
        any_recipe |= spec->has_recipe;
        any_crop |= spec->has_recipe && spec->recipe.resize == RESIZE_CROP;
        any_letterbox |= spec->has_recipe && spec->recipe.resize == RESIZE_LETTERBOX;
    }
    if (!any_image && configs->shared.recipe_origin)
        return FAIL(INGOT_BAD_OPTION,
                    "%s is for image inputs, with four axes and 1 or 3 channels, and none of %s is one",
                    configs->shared.recipe_origin, input_names(def->model).text);
    InputConfig given = input_configs_union(configs);
    if (!any_recipe && given.source_size) return FAIL(INGOT_BAD_OPTION, "--source-size needs --pixel-format");
    if (!any_crop && given.crop_ratio) return FAIL(INGOT_BAD_OPTION, "--crop-ratio needs --resize crop");
    if (!any_letterbox && (given.pad_value || given.pad_align))
        return FAIL(INGOT_BAD_OPTION, "--pad-value and --pad-align need --resize letterbox");
    return INGOT_OK;
}

Status recipes_choose(const InputConfigs *configs, EngineDef *def) {
    const Graph *model = def->model;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        TRY_IN(choose_recipe(configs, model, input, &def->inputs[i]), "input '%s'", input->name);
        TRY_IN(recipes_pick_source_size(configs, input->name, &def->inputs[i]), "input '%s'", input->name);
    }
    return check_options_apply(configs, def);
}
