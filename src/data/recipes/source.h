/* What --recipe takes: a preset's name, or the file in which a model's publisher states its preprocessing. */
#pragma once

#include "edit/input_config.h"

/* Of pixels from 0 to 1, in RGB order. */
typedef struct PixelStatistics {
    float mean[3], std[3];
} PixelStatistics;

extern const PixelStatistics imagenet_statistics, signed_statistics;

void recipe_set_statistics(Recipe *recipe, const PixelStatistics *statistics);

/* `name` is a preset, "none", a Hugging Face preprocessor_config.json, a timm config.json, or a folder that
 * has one. Failures name the file. */
Status recipe_source_read(const char *name, Region *region, RecipeSource *source);

/* Fails if the options leave a part of their --recipe's file in force that cannot be followed. */
Status recipe_source_check(const InputConfig *config);
