#include "build/recipe_record.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

typedef struct ValueText {
    char text[80];
} ValueText;

/* A member of a recipe's JSON, as the command line has it. */
static ValueText spell_value(const json_t *value) {
    ValueText spelled = {""};
    if (json_is_string(value)) snprintf(spelled.text, sizeof spelled.text, "%s", json_string_value(value));
    if (json_is_number(value)) snprintf(spelled.text, sizeof spelled.text, "%.9g", json_number_value(value));
    if (json_is_array(value))
        snprintf(spelled.text, sizeof spelled.text, "%.9g,%.9g,%.9g",
                 json_number_value(json_array_get(value, 0)), json_number_value(json_array_get(value, 1)),
                 json_number_value(json_array_get(value, 2)));
    return spelled;
}

/* With several inputs, an option has a list of values like INPUT=VALUE, of which the last for an input
 * counts. */
static Status record(EngineDef *def, size_t input, const char *option, const char *value) {
    if (def->model->inputs.count == 1) {
        TRY_FOREIGN_ALLOC(json_object_set_new(def->config, option, text_to_json(value)) == 0);
        return INGOT_OK;
    }
    TRY_ALLOC(value = region_format(&def->region, "%s=%s", def->model->inputs.items[input]->name, value));
    json_t *former = json_object_get(def->config, option);
    json_t *values = json_is_array(former) ? json_copy(former) : json_pack("[O*]", former);
    TRY_FOREIGN_ALLOC(json_object_set_new(def->config, option, json_appended(values, text_to_json(value))) ==
                      0);
    return INGOT_OK;
}

/* Whether a key of the recipe's JSON is an option that has an effect on it. */
static bool is_needed(const Recipe *recipe, const char *key) {
    if (!strcmp(key, "crop_ratio")) return recipe_crops(recipe);
    if (!strcmp(key, "pad_value") || !strcmp(key, "pad_align")) return recipe->resize == RESIZE_LETTERBOX;
    if (!strcmp(key, "rounding")) return recipe->resize != RESIZE_STRETCH;
    if (strstr(key, "_side") || !strcmp(key, "multiple")) return recipe->resize == RESIZE_FIT;
    return strcmp(key, "stride") != 0 && strcmp(key, "color") != 0 && strcmp(key, "model_layout") != 0;
}

static Status record_recipe(EngineDef *def, size_t input) {
    const Recipe *recipe = &def->inputs[input].recipe;
    json_auto_t *members = recipe_to_json(recipe);
    TRY_FOREIGN_ALLOC(members);
    const char *key;
    json_t *value;
    json_object_foreach(members, key, value) {
        if (is_needed(recipe, key)) TRY(record(def, input, key, spell_value(value).text));
    }
    return INGOT_OK;
}

/* The height and width are those of `shape`, and the other sizes as they were `given`. */
static Status record_shape(EngineDef *def, size_t input, const char *option, Shape shape,
                           const Shape *given) {
    ImageAxes axes = recipe_axes(&def->inputs[input].recipe, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++) {
        bool is_size = axis == axes.height || axis == axes.width;
        if (!is_size) shape.dims[axis] = given ? given->dims[axis] : UNKNOWN;
    }
    return record(def, input, option, SHAPE_TEXT(&shape));
}

/* A size that was only tuned for keeps its range. */
static Status record_size(const InputConfig *given, EngineDef *def, size_t input) {
    const InputSpec *spec = &def->inputs[input];
    if (spec->recipe.resize == RESIZE_FIT) return INGOT_OK;
    TRY(record_shape(def, input, "shape", spec->opt, given->shape));
    if (spec->guessed_axes <= 1) return INGOT_OK;
    TRY(record_shape(def, input, "min_shape", spec->min, given->min_shape));
    return record_shape(def, input, "max_shape", spec->max, given->max_shape);
}

Status recipes_record(const InputConfigs *configs, EngineDef *def) {
    if (!def->config) return INGOT_OK;
    json_auto_t *shared = def->config;
    TRY_FOREIGN_ALLOC(def->config = json_copy(shared));
    json_object_del(def->config, "recipe");
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        const Value *input = def->model->inputs.items[i];
        const InputSpec *spec = &def->inputs[i];
        bool is_image = input_is_image(configs, def->model, input->name, &input->tensor.shape, &(Layout){0});
        InputConfig given = input_config(configs, input->name, is_image);
        if (spec->has_recipe) TRY(record_recipe(def, i));
        if (spec->has_recipe) TRY(record_size(&given, def, i));
        if (!spec->has_recipe && is_image) TRY(record(def, i, "recipe", "none"));
    }
    return INGOT_OK;
}
