#include "data/recipes/source.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "data/recipes/reader.h"
#include "data/text_file.h"

const PixelStatistics imagenet_statistics = {{0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}},
                      signed_statistics = {{0.5f, 0.5f, 0.5f}, {0.5f, 0.5f, 0.5f}};

void recipe_set_statistics(Recipe *recipe, const PixelStatistics *statistics) {
    memcpy(recipe->mean, statistics->mean, sizeof recipe->mean);
    memcpy(recipe->std, statistics->std, sizeof recipe->std);
}

static bool find_preset(const char *name, RecipeSource *source) {
    static const struct {
        const char *name;
        float scale;
        const PixelStatistics *statistics;
    } presets[] = {{"imagenet", 255, &imagenet_statistics},
                   {"unit", 255},
                   {"signed", 255, &signed_statistics},
                   {"raw", 1}};
    for (size_t i = 0; i < COUNT_OF(presets); i++) {
        if (strcasecmp(name, presets[i].name) != 0) continue;
        source->recipe.scale = presets[i].scale;
        if (presets[i].statistics) recipe_set_statistics(&source->recipe, presets[i].statistics);
        return true;
    }
    return source->is_none = !strcasecmp(name, "none");
}

/* A model's folder stands for the first of these that it has. */
static Status find_file(const char *name, Region *region, const char **path) {
    static const char *const names[] = {"preprocessor_config.json", "processor_config.json", "config.json"};
    *path = name;
    if (access(name, F_OK) != 0)
        return FAIL(
            INGOT_BAD_OPTION,
            "--recipe takes imagenet, unit, signed, raw, none or a file, and there is no file '%.200s'",
            name);
    if (!path_is_folder(name)) return INGOT_OK;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        TRY_ALLOC(*path = region_format(region, "%s/%s", name, names[i]));
        if (access(*path, F_OK) == 0) return INGOT_OK;
    }
    return FAIL(INGOT_BAD_OPTION, "--recipe %s: the folder has no preprocessor_config.json or config.json",
                name);
}

/* Newer files nest the settings. Older ones of timm have them beside the architecture. */
static Status read_settings(json_t *file, Region *region, RecipeSource *source) {
    json_t *timm = json_object_get(file, "pretrained_cfg"),
           *processor = json_object_get(file, "image_processor");
    if (!timm) timm = json_object_get(file, "data_config");
    if (!timm && json_object_get(file, "input_size") && json_object_get(file, "mean")) timm = file;
    RecipeReader reader = {timm ? timm : processor ? processor : file, region, source};
    if (timm) {
        read_timm_settings(&reader);
    } else if (is_image_processor(reader.settings)) {
        read_image_processor(&reader);
    } else {
        return FAIL(INGOT_BAD_FILE,
                    "it does not describe preprocessing; give a Hugging Face preprocessor_config.json, "
                    "or a timm config.json that has pretrained_cfg");
    }
    TRY(reader.status);
    return recipe_check(&source->recipe);
}

Status recipe_source_read(const char *name, Region *region, RecipeSource *source) {
    *source = (RecipeSource){name, .recipe = recipe_default()};
    if (find_preset(name, source)) return INGOT_OK;
    source->is_file = true;
    TRY(find_file(name, region, &source->name));
    json_auto_t *file = NULL;
    TRY(json_read(source->name, &file));
    TRY_IN(read_settings(file, region, source), "%s", source->name);
    return INGOT_OK;
}

Status recipe_source_check(const InputConfig *config) {
    const RecipeSource *source = config->recipe;
    if (!source) return INGOT_OK;
    if (source->unmet_resize && !config->resize)
        return FAIL(INGOT_BAD_OPTION,
                    "%s: %s; say how pictures are resized, with --resize stretch|letterbox|crop|squash|fit",
                    source->name, source->unmet_resize);
    if (source->unmet_interpolation && !config->interpolation)
        return FAIL(INGOT_BAD_OPTION, "%s: %s; add --interpolation bicubic, or another that is close enough",
                    source->name, source->unmet_interpolation);
    if (source->unmet_normalization && !(config->mean && config->std))
        return FAIL(INGOT_BAD_OPTION, "%s: %s; add --mean and --std", source->name,
                    source->unmet_normalization);
    return INGOT_OK;
}
