/* What the user says about a model's inputs: shapes, layouts and recipes. A value is given either for one
 * input (--mean left=0.5) or for all that it suits. */
#pragma once

#include "graph/graph.h"
#include "vision/recipe.h"

typedef struct ChannelValues {
    float items[3];
} ChannelValues;

/* What --recipe names: a preset, which is only a normalization, or a model's own file. */
typedef struct RecipeSource {
    const char *name;
    bool is_none; /* the caller prepares the tensors */
    bool is_file;
    Recipe recipe;  /* its channels are in RGB order, whatever its colour */
    FrameSize size; /* of the input; zeros if it does not say */
    /* Why a part of a file cannot be followed, which options must then replace; or NULL. */
    const char *unmet_resize, *unmet_interpolation, *unmet_normalization;
} RecipeSource;

/* NULL is "not given". */
typedef struct InputConfig {
    const char *input;  /* NULL in the config that all inputs share */
    const char *origin; /* for messages: the first option that named the input, as it was typed */

    const Shape *shape, *min_shape, *max_shape; /* UNKNOWN where they say nothing */
    const Layout *layout;                       /* of the caller's tensors */
    const FrameSize *source_size;
    const int *bit_depth;

    const Layout *model_layout;

    const char *recipe_origin; /* for messages: the first of the options below that is given */
    const RecipeSource *recipe;
    const ingot_pixel_format *pixel_format;
    const ingot_color *color;
    const ModelColor *model_color;
    const ResizeMode *resize;
    const Interpolation *interpolation;
    const PadAlign *pad_align;
    const Rounding *rounding;
    const int *shorter_side, *longer_side, *closer_side, *multiple;
    const double *crop_ratio, *scale;
    const ChannelValues *pad_value, *mean, *std;
} InputConfig;

typedef struct InputConfigs {
    InputConfig shared;
    LIST(InputConfig) named;
} InputConfigs;

/* What is said of this input by name, which may be nothing; and then what is `also_shared` by all. */
InputConfig input_config(const InputConfigs *configs, const char *input, bool also_shared);

/* Fills the gaps in `config` from `fallback`. A --recipe leaves no gap in the normalization. */
InputConfig input_config_merge(InputConfig config, const InputConfig *fallback);

/* Changes a recipe to what --recipe says, and then to what the other options do. */
void input_config_apply(const InputConfig *config, Recipe *recipe);

/* All of them as one, to tell whether an option is given for any input. */
InputConfig input_configs_union(const InputConfigs *configs);

/* Fails if one names an input that the model lacks. */
Status input_configs_check(const InputConfigs *configs, const Graph *model);

/* Whether an input of this shape takes a picture, going by --layout, --model-layout or else by where an axis
 * of 1 or 3 is. Free channels count only where no other input is plainly a picture. `layout` is set either
 * way. */
bool input_is_image(const InputConfigs *configs, const Graph *model, const char *input, const Shape *shape,
                    Layout *layout);

/* For messages: "'a', 'b'". The text lasts until the end of the full expression. */
typedef struct InputNames {
    char text[512];
} InputNames;
InputNames input_names(const Graph *model);

/* Fails unless the model has an input of this name. */
Status input_find(const Graph *model, const char *name, size_t *index);
