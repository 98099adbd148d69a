#include "build/ends.h"

#include <string.h>

#include "base/report.h"
#include "build/shapes.h"
#include "build/ultralytics.h"
#include "data/class_names.h"
#include "passes/specialize.h"
#include "vision/frame.h"

/* What the metadata says; INGOT_TASK_NONE if it names no task that is known here. */
static ingot_task stated_task(const Graph *model, const UltralyticsFacts *facts) {
    int task = INGOT_TASK_NONE;
    if (!facts->present || model->outputs.count == 0) return INGOT_TASK_NONE;
    if (facts->task)
        return name_find(&task_names, facts->task, &task) == INGOT_OK ? (ingot_task)task : INGOT_TASK_NONE;
    if (model->outputs.items[0].shape.rank == 2) return INGOT_TASK_CLASSIFY;
    return model->outputs.count == 2 ? INGOT_TASK_SEGMENT : INGOT_TASK_DETECT;
}

/* ---- Recipes ---- */

static const char *recipe_option(const Options *options, const char *key, const char *input, bool is_image) {
    const char *aimed = option_aimed_at(options, key, input);
    return aimed || !is_image ? aimed : option_aimed_at(options, key, NULL);
}

static json_t *recipe_value(const OptionSpec *spec, const char *text) {
    if (spec->kind == OPTION_CHOICE) return json_string(value_word(spec, text).text);
    Numbers numbers = value_numbers(text);
    if (numbers.count == 1) return json_real(numbers.items[0]);
    if (numbers.count == 2) return json_pack("[ff]", numbers.items[0], numbers.items[1]);
    return json_pack("[fff]", numbers.items[0], numbers.items[1], numbers.items[2]);
}

static Status apply_options(const Options *options, const char *input, bool is_image, InputSpec *spec) {
    for (int i = 0; i < RECIPE_KEY_COUNT; i++) {
        const char *text = recipe_option(options, recipe_keys[i], input, is_image);
        if (!text) continue;
        json_t *value = recipe_value(option_spec_find(TOOL_BUILD, recipe_keys[i]), text);
        Status status = value ? recipe_set(&spec->recipe, recipe_keys[i], value)
                              : FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
        json_decref(value);
        TRY(status);
        spec->has_recipe = true;
    }
    return INGOT_OK;
}

static Status apply_pixel_format(const Options *options, const char *input, bool is_image, InputSpec *spec) {
    const char *text = recipe_option(options, "pixel_format", input, is_image);
    if (!text) return INGOT_OK;
    int format;
    TRY(name_find(&pixel_format_names, value_word(option_spec_find(TOOL_BUILD, "pixel_format"), text).text,
                  &format));
    spec->pixel_format = (ingot_pixel_format)format;
    spec->takes_frames = spec->has_recipe = true;
    return INGOT_OK;
}

Status ends_pick_source_size(const Options *options, const char *input, InputSpec *spec) {
    const char *text = recipe_option(options, "source_size", input, spec->has_recipe);
    if (!text) return INGOT_OK;
    if (!spec->has_recipe) return FAIL(INGOT_BAD_OPTION, "--source-size needs --pixel-format");
    Numbers size = value_numbers(text);
    spec->source = (FrameSize){(int32_t)size.items[0], (int32_t)size.items[size.count - 1]};
    TRY_IN(frame_check_tensor_size(spec->pixel_format, spec->source.height, spec->source.width),
           "--source-size");
    return INGOT_OK;
}

static Recipe stated_recipe(const Graph *model, const UltralyticsFacts *facts) {
    ingot_task task = stated_task(model, facts);
    Recipe recipe = recipe_ultralytics(task == INGOT_TASK_NONE ? INGOT_TASK_DETECT : task);
    if (task != INGOT_TASK_CLASSIFY) recipe.stride = facts->stride;
    if (facts->is_detr) recipe.resize = RESIZE_STRETCH;
    if (task == INGOT_TASK_CLASSIFY && !facts->task) { /* YOLOv5's classifiers keep ImageNet's statistics */
        recipe.interpolation = INTERPOLATION_BILINEAR;
        memcpy(recipe.mean, (float[]){0.485f, 0.456f, 0.406f}, sizeof recipe.mean);
        memcpy(recipe.std, (float[]){0.229f, 0.224f, 0.225f}, sizeof recipe.std);
    }
    return recipe;
}

static Status choose_recipe(const Options *options, const Graph *model, const Value *input, InputSpec *spec) {
    UltralyticsFacts facts = ultralytics_facts(model);
    Layout layout;
    const Shape *shape = &input->tensor.shape;
    bool is_image = input_is_image(options, model, input->name, shape, &layout),
         stated = is_image && facts.present;
    Recipe *recipe = &spec->recipe;
    *recipe = stated ? stated_recipe(model, &facts) : recipe_default();
    recipe->layout = layout;
    if (is_image && spec->opt.dims[recipe_axes(recipe, shape->rank).channel] == 1) recipe->color = MODEL_GRAY;
    if (!type_is_float(input->tensor.type)) recipe->scale = 1;

    TRY(apply_options(options, input->name, is_image, spec));
    TRY(apply_pixel_format(options, input->name, is_image, spec));
    recipe->layout = layout; /* after --layout, it is no longer what --model-layout says */
    if (!stated && recipe->resize == RESIZE_CROP &&
        !recipe_option(options, "interpolation", input->name, is_image))
        recipe->interpolation = INTERPOLATION_ANTIALIAS;
    if (!spec->has_recipe && !stated) return INGOT_OK;
    Status status = recipe_check(recipe);
    if (status == INGOT_OK) status = recipe_check_input(recipe, input->tensor.type, shape);
    if (spec->has_recipe) return status;
    spec->has_recipe = status == INGOT_OK; /* metadata that does not fit is no reason to refuse a model */
    return INGOT_OK;
}

/* An option that would have no effect is a mistake. */
static Status check_options_apply(const Options *options, const EngineDef *def) {
    bool any_image = false, any_recipe = false, any_crop = false, any_letterbox = false;
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        const Value *input = def->model->inputs.items[i];
        const InputSpec *spec = &def->inputs[i];
        Layout layout;
        any_image |= input_is_image(options, def->model, input->name, &input->tensor.shape, &layout);
        any_recipe |= spec->has_recipe;
        any_crop |= spec->has_recipe && spec->recipe.resize == RESIZE_CROP;
        any_letterbox |= spec->has_recipe && spec->recipe.resize == RESIZE_LETTERBOX;
    }
    for (int i = 0; i <= RECIPE_KEY_COUNT && !any_image; i++) {
        const char *key = i < RECIPE_KEY_COUNT ? recipe_keys[i] : "pixel_format";
        if (option_aimed_at(options, key, NULL))
            return FAIL(INGOT_BAD_OPTION,
                        "%s is for image inputs, with four axes and 1 or 3 channels, and none of %s is one",
                        FLAG(key), input_names(def->model).text);
    }
    if (!any_recipe && option_count(options, "source_size"))
        return FAIL(INGOT_BAD_OPTION, "--source-size needs --pixel-format");
    if (!any_crop && option_count(options, "crop_ratio"))
        return FAIL(INGOT_BAD_OPTION, "--crop-ratio needs --resize crop");
    if (!any_letterbox && (option_count(options, "pad_value") || option_count(options, "pad_align")))
        return FAIL(INGOT_BAD_OPTION, "--pad-value and --pad-align need --resize letterbox");
    return INGOT_OK;
}

Status ends_choose_recipes(const Options *options, EngineDef *def) {
    const Graph *model = def->model;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        TRY_IN(choose_recipe(options, model, input, &def->inputs[i]), "input '%s'", input->name);
        TRY_IN(ends_pick_source_size(options, input->name, &def->inputs[i]), "input '%s'", input->name);
    }
    return check_options_apply(options, def);
}

/* ---- The decoder ---- */

static Status choose_names(const Options *options, const UltralyticsFacts *facts, EngineDef *def) {
    Names names = {0};
    if (option_text(options, "names")) {
        TRY(names_read(option_text(options, "names"), &def->region, &names));
    } else if (option_count(options, "names")) {
        TRY(names_from_json(json_object_get(options->values, "names"), &def->region, &names));
    } else if (facts->names) {
        Status status = names_from_python(facts->names, &def->region, &names);
        if (status == INGOT_OUT_OF_MEMORY) return status;
        if (status != INGOT_OK)
            report_warning("the class names in the model's metadata are left out (%s); give --names",
                           ingot_error_message());
    }
    def->decoder.names = names.items;
    def->decoder.name_count = names.count;
    return INGOT_OK;
}

/* The outputs' types and shapes for the opt shapes or, where they depend on data,
 * as the model declares them. */
static Status find_outputs(const EngineDef *def, Region *region, Tensor **outputs) {
    const Graph *model = def->model;
    Tensor *inputs = REGION_NEW(region, Tensor, model->inputs.count);
    TRY_ALLOC(inputs && (*outputs = REGION_NEW(region, Tensor, model->outputs.count)));
    for (size_t i = 0; i < model->inputs.count; i++)
        inputs[i] = (Tensor){model->inputs.items[i]->tensor.type, def->inputs[i].opt};
    Graph *segment = NULL, *rest = NULL;
    if (!graph_has_dynamic_nodes(model)) TRY(specialize(model, inputs, &segment, &rest));
    for (size_t i = 0; i < model->outputs.count; i++) {
        const GraphOutput *declared = &model->outputs.items[i];
        (*outputs)[i] = segment && !rest ? segment->outputs.items[i].value->tensor
                                         : (Tensor){declared->type, declared->shape};
        (*outputs)[i].data = NULL;
    }
    graph_destroy(segment);
    graph_destroy(rest);
    return INGOT_OK;
}

/* The height and width of the first image input, or zeros. */
static void find_image_size(const Options *options, const EngineDef *def, int64_t *height, int64_t *width) {
    *height = *width = 0;
    for (size_t i = def->model->inputs.count; i-- > 0;) {
        const InputSpec *spec = &def->inputs[i];
        Layout layout;
        if (!spec->has_recipe &&
            !input_is_image(options, def->model, def->model->inputs.items[i]->name, &spec->opt, &layout))
            continue;
        ImageAxes axes = recipe_axes(&spec->recipe, spec->opt.rank);
        *height = spec->opt.dims[axes.height];
        *width = spec->opt.dims[axes.width];
    }
}

static Status choose_head(const Options *options, EngineDef *def, int guessed) {
    Region region = {0};
    Tensor *outputs = NULL;
    int64_t height, width;
    find_image_size(options, def, &height, &width);
    Status status = shapes_explain(def, guessed, find_outputs(def, &region, &outputs));
    if (status == INGOT_OK)
        status = decoder_choose_head(&def->decoder, outputs, def->model->outputs.count, height, width);
    region_free(&region);
    return status;
}

Status ends_choose_decoder(const Options *options, EngineDef *def, int guessed) {
    UltralyticsFacts facts = ultralytics_facts(def->model);
    bool asked = option_is_set(options, "task"), names_given = option_is_set(options, "names");
    int task = stated_task(def->model, &facts);
    if (asked) TRY(name_find(&task_names, option_word(options, "task").text, &task));
    if (task == INGOT_TASK_NONE && names_given && !asked)
        return FAIL(INGOT_BAD_OPTION, "--names needs --task, since the model does not say what it returns");
    if (task == INGOT_TASK_NONE) return INGOT_OK;

    Decoder *decoder = &def->decoder;
    *decoder =
        (Decoder){.task = (ingot_task)task,
                  .head = facts.end_to_end && task != INGOT_TASK_CLASSIFY ? HEAD_END_TO_END : HEAD_AUTO,
                  .keypoint_count = facts.keypoint_count,
                  .keypoint_size = facts.keypoint_size};
    TRY(choose_names(options, &facts, def));
    Status status = facts.is_detr ? FAIL(INGOT_UNSUPPORTED, "RT-DETR's boxes have no decoder")
                                  : choose_head(options, def, guessed);
    if (status == INGOT_OK || status == INGOT_OUT_OF_MEMORY || status == INGOT_CANCELLED || asked ||
        names_given)
        return status;
    /* A model that was edited after its export keeps metadata that no longer fits. */
    if (status == INGOT_BAD_OPTION || facts.is_detr)
        report_warning("the outputs will not be decoded: %s", ingot_error_message());
    *decoder = (Decoder){0};
    return INGOT_OK;
}
