/* Choosing each input's preprocessing: from the options and, where they are silent, from the metadata. */
#include "base/arith.h"
#include "base/report.h"
#include "build/front.h"
#include "build/normalization.h"
#include "build/recipe_record.h"
#include "build/shape_trial.h"
#include "data/recipes/source.h"
#include "vision/frame.h"
#include "vision/ultralytics.h"

#define WAYS_TO_NORMALIZE                                                                                    \
    "--recipe imagenet|unit|signed|raw, --recipe with the model's preprocessor_config.json or timm "         \
    "config.json, or --scale, --mean and --std (--scale 255 alone gives 0 to 1)"

Status recipes_pick_source_size(const InputConfigs *configs, const char *input, InputSpec *spec) {
    const FrameSize *size = input_config(configs, input, spec->has_recipe).source_size;
    if (!size) return INGOT_OK;
    if (!spec->has_recipe) return FAIL(INGOT_BAD_OPTION, "--source-size needs --pixel-format");
    spec->source = *size;
    TRY_IN(frame_check_tensor_size(spec->pixel_format, size->height, size->width), "--source-size");
    return INGOT_OK;
}

/* ---- One input ---- */

/* An input, and all that is known of how it takes a picture. */
typedef struct RecipeRequest {
    const Value *input;
    InputConfig config;
    bool is_image;
    bool has_metadata; /* which states a whole recipe */
    bool may_guess;    /* see BuildConfig.fills_gaps */
} RecipeRequest;

static Recipe metadata_recipe(const UltralyticsFacts *facts) {
    ingot_task task = facts->task;
    Recipe recipe = recipe_ultralytics(task == INGOT_TASK_NONE ? INGOT_TASK_DETECT : task);
    if (task != INGOT_TASK_CLASSIFY) recipe.stride = facts->stride;
    if (facts->is_detr) recipe.resize = RESIZE_STRETCH;
    if (task == INGOT_TASK_CLASSIFY &&
        facts->is_yolov5) { /* YOLOv5's classifiers keep ImageNet's statistics */
        recipe.interpolation = INTERPOLATION_BILINEAR;
        recipe_set_statistics(&recipe, &imagenet_statistics);
    }
    return recipe;
}

static void apply_request(const RecipeRequest *request, const UltralyticsFacts *facts, Layout layout,
                          InputSpec *spec) {
    const InputConfig *config = &request->config;
    Recipe *recipe = &spec->recipe;
    *recipe = request->has_metadata ? metadata_recipe(facts) : recipe_default();
    recipe->layout = layout;
    if (request->is_image && spec->opt.dims[recipe_axes(recipe, spec->opt.rank).channel] == 1)
        recipe->color = MODEL_GRAY;
    if (!type_is_float(request->input->tensor.type)) recipe->scale = 1;
    input_config_apply(config, recipe);
    bool interpolation_is_stated =
        request->has_metadata || config->interpolation || (config->recipe && config->recipe->is_file);
    if (!interpolation_is_stated && (recipe_crops(recipe) || recipe->resize == RESIZE_FIT))
        recipe->interpolation = INTERPOLATION_ANTIALIAS;
    if (recipe->resize == RESIZE_FIT && !recipe->multiple) recipe->multiple = recipe->stride;
    if (config->color) spec->video_color = *config->color;
    if (config->bit_depth) spec->bit_depth = *config->bit_depth;
    if (config->pixel_format) spec->pixel_format = *config->pixel_format;
}

/* The input's height and width are stated, or they follow the picture. */
static Status check_size(const RecipeRequest *request, const InputSpec *spec) {
    ImageAxes axes = recipe_axes(&spec->recipe, spec->opt.rank);
    const Shape *shape = &request->input->tensor.shape;
    if (spec->recipe.resize == RESIZE_FIT) {
        if (shape->dims[axes.height] == UNKNOWN || shape->dims[axes.width] == UNKNOWN) return INGOT_OK;
        return FAIL(
            INGOT_BAD_OPTION,
            "%s lets the size follow the picture, but the model or an option fixes it at %s; leave the "
            "size free, or give --resize letterbox, crop or stretch",
            request->config.resize ? "--resize fit" : request->config.recipe->name, SHAPE_TEXT(shape));
    }
    bool is_guess = spec->guessed_axes & (1u << axes.height | 1u << axes.width);
    if (!is_guess || request->has_metadata || request->may_guess) return INGOT_OK;
    return FAIL(
        INGOT_BAD_OPTION,
        "it is %s, and nothing says how large a picture should become. Give the size that the model was "
        "trained at, as in --imgsz 224 or --imgsz 480x640; or --resize fit to keep each picture's "
        "proportions, with --shorter-side, --longer-side and --multiple as the model needs",
        SHAPE_TEXT(shape));
}

/* An integer input takes pixels as they are, which recipe_check_input sees to. */
static Status check_normalization(const RecipeRequest *request, const Recipe *recipe) {
    if (!type_is_float(request->input->tensor.type)) return INGOT_OK;
    if (request->has_metadata || request->may_guess || normalization_is_stated(&request->config))
        return normalization_check(recipe);
    return FAIL(INGOT_BAD_OPTION,
                "the model does not say how its pixels are normalized; add " WAYS_TO_NORMALIZE);
}

static Status check_recipe(const RecipeRequest *request, const InputSpec *spec) {
    TRY(recipe_source_check(&request->config));
    TRY(recipe_check(&spec->recipe));
    TRY(recipe_check_input(&spec->recipe, request->input->tensor.type, &request->input->tensor.shape));
    TRY(check_normalization(request, &spec->recipe));
    return check_size(request, spec);
}

static bool asks_for_predictions(const BuildConfig *build) {
    return build->task && *build->task != INGOT_TASK_NONE;
}

/* `*is_implicit` is set if the options, as they were given, would not give this result again. */
static Status choose_recipe(const BuildConfig *build, const Graph *model, const Value *input, InputSpec *spec,
                            bool *is_implicit) {
    UltralyticsFacts facts = ultralytics_facts(model);
    Layout layout;
    bool is_image = input_is_image(&build->inputs, model, input->name, &input->tensor.shape, &layout);
    RecipeRequest request = {input, input_config(&build->inputs, input->name, is_image), is_image,
                             is_image && facts.present};
    const InputConfig *config = &request.config;
    apply_request(&request, &facts, layout, spec);
    if (config->recipe && config->recipe->is_none) return INGOT_OK;
    spec->takes_frames = config->pixel_format != NULL;
    *is_implicit |=
        (config->recipe && config->recipe->is_file) || (config->model_layout && !config->recipe_origin);
    bool is_asked = config->recipe_origin || (build->fills_gaps && config->model_layout);
    /* Pictures are what a task is for, and an input of bytes needs no more said than that. */
    bool is_implied = is_image && input->tensor.type == INGOT_UINT8 && asks_for_predictions(build);
    if (!is_asked && !is_implied && !request.has_metadata) return INGOT_OK;
    Status status = check_recipe(&request, spec);
    if (status != INGOT_OK && is_asked && build->fills_gaps) {
        *is_implicit = request.may_guess = true;
        status = check_recipe(&request, spec);
        if (status == INGOT_OK)
            report_warning(
                "the config leaves out the normalization or the size of input '%s', so it is read as "
                "release 0.1 read it: --scale %g --shape %s; state them, as in training",
                input->name, spec->recipe.scale, SHAPE_TEXT(&spec->opt));
    }
    spec->has_recipe = status == INGOT_OK;
    /* Metadata that does not fit is no reason to refuse a model. */
    return is_asked || (is_implied && build->is_for_callers && !build->fills_gaps) ? status : INGOT_OK;
}

/* ---- The sizes of a fit ---- */

/* Gives each free side of each fit an odd count of `multiple` near its usual size, which no larger stride
 * divides. Where a range has no such size, nothing is seen. */
static Status try_multiple(const EngineDef *def, int64_t multiple, TrialOutcome *outcome) {
    SCOPED(region_free) Region region = {0};
    InputSpec *specs = region_copy(&region, def->inputs, def->model->inputs.count, sizeof *specs);
    TRY_ALLOC(specs);
    *outcome = TRIAL_UNSEEN;
    for (InputSpec *spec = specs; spec < specs + def->model->inputs.count; spec++) {
        if (!spec->has_recipe || spec->recipe.resize != RESIZE_FIT) continue;
        ImageAxes axes = recipe_axes(&spec->recipe, spec->opt.rank);
        for (int axis = axes.height; axis <= axes.width; axis++) {
            int64_t least = spec->min.dims[axis], most = spec->max.dims[axis], *size = &spec->opt.dims[axis];
            if (least == most) continue;
            *size = (*size / multiple | 1) * multiple;
            if (*size > most) *size -= 2 * multiple;
            if (*size < max64(least, 1)) return INGOT_OK;
        }
    }
    return shape_trial(def->model, specs, outcome);
}

/* A network that halves its maps and doubles them again lines up only at multiples of its stride. Such an
 * engine would otherwise build, and then fail on some pictures. */
static Status check_multiple(const EngineDef *def) {
    static const int strides[] = {2, 4, 8, 14, 16, 32, 64, 128};
    int stated = 1;
    for (size_t i = 0; i < def->model->inputs.count; i++)
        stated = (int)max64(stated, def->inputs[i].recipe.multiple);
    TrialOutcome outcome;
    TRY(try_multiple(def, stated, &outcome));
    if (outcome != TRIAL_FAILS) return INGOT_OK;
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        TRY(try_multiple(def, strides[i], &outcome));
        if (outcome == TRIAL_RUNS)
            return FAIL(INGOT_BAD_OPTION,
                        "the model does not run at every size that a fit may give it; add --multiple %d",
                        strides[i]);
    }
    return INGOT_OK;
}

/* ---- All inputs ---- */

static bool any_image(const InputConfigs *configs, const Graph *model, bool unless_prepared) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        const RecipeSource *source = input_config(configs, input->name, true).recipe;
        if (unless_prepared && source && source->is_none) continue;
        if (input_is_image(configs, model, input->name, &input->tensor.shape, &(Layout){0})) return true;
    }
    return false;
}

/* A bit for the ResizeMode of each recipe. */
static unsigned modes_in_use(const EngineDef *def) {
    unsigned modes = 0;
    for (size_t i = 0; i < def->model->inputs.count; i++)
        if (def->inputs[i].has_recipe) modes |= 1u << def->inputs[i].recipe.resize;
    return modes;
}

/* An option that would have no effect is a mistake. */
static Status check_options_apply(const InputConfigs *configs, const EngineDef *def) {
    const InputConfig *shared = &configs->shared;
    bool says_none = shared->recipe && shared->recipe->is_none;
    if (((shared->recipe_origin && !says_none) || shared->model_layout) &&
        !any_image(configs, def->model, false))
        return FAIL(INGOT_BAD_OPTION,
                    "%s is for image inputs, with four axes and 1 or 3 channels, and none of %s is one",
                    shared->recipe_origin ? shared->recipe_origin : "--model-layout",
                    input_names(def->model).text);
    InputConfig given = input_configs_union(configs);
    unsigned modes = modes_in_use(def);
    if (!modes && (given.pixel_format || given.color || given.model_color || given.resize ||
                   given.interpolation || given.scale || given.mean || given.std))
        return FAIL(INGOT_BAD_OPTION, "--recipe none leaves no recipe for the other options to describe");
    if (!modes && given.source_size) return FAIL(INGOT_BAD_OPTION, "--source-size needs --pixel-format");
    if (!(modes & (1u << RESIZE_CROP | 1u << RESIZE_SQUASH)) && given.crop_ratio)
        return FAIL(INGOT_BAD_OPTION, "--crop-ratio needs --resize crop");
    if (!(modes & 1u << RESIZE_LETTERBOX) && (given.pad_value || given.pad_align))
        return FAIL(INGOT_BAD_OPTION, "--pad-value and --pad-align need --resize letterbox");
    if (!(modes & 1u << RESIZE_FIT) &&
        (given.shorter_side || given.longer_side || given.closer_side || given.multiple))
        return FAIL(INGOT_BAD_OPTION,
                    "--shorter-side, --longer-side, --closer-side and --multiple need --resize fit");
    if (!(modes & ~(1u << RESIZE_STRETCH)) && given.rounding)
        return FAIL(INGOT_BAD_OPTION, "--rounding needs a --resize other than stretch");
    return INGOT_OK;
}

static bool task_lacks_recipe(const BuildConfig *config, const EngineDef *def) {
    return asks_for_predictions(config) && !modes_in_use(def) && any_image(&config->inputs, def->model, true);
}

Status recipes_choose(const BuildConfig *config, EngineDef *def) {
    const Graph *model = def->model;
    bool is_implicit = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        TRY_IN(choose_recipe(config, model, input, &def->inputs[i], &is_implicit), "input '%s'", input->name);
        TRY_IN(recipes_pick_source_size(&config->inputs, input->name, &def->inputs[i]), "input '%s'",
               input->name);
    }
    TRY(check_options_apply(&config->inputs, def));
    if (modes_in_use(def) & 1u << RESIZE_FIT) TRY(check_multiple(def));
    is_implicit |= config->fills_gaps && task_lacks_recipe(config, def);
    return is_implicit ? recipes_record(&config->inputs, def) : INGOT_OK;
}

Status recipes_check_task(const BuildConfig *config, const EngineDef *def) {
    if (!config->is_for_callers || config->fills_gaps || !task_lacks_recipe(config, def)) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION,
                "--task needs a recipe, since the model does not say how pictures are prepared; "
                "add " WAYS_TO_NORMALIZE
                ", and --resize as in training. If you prepare the tensors yourself, add --recipe none");
}
