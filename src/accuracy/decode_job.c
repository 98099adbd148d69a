#include "accuracy/decode_job.h"

#include "edit/input_config.h"

static Placement placement_of(const Shape *shape, Layout layout) {
    ImageAxes axes = recipe_axes(&(Recipe){.layout = layout}, shape->rank);
    int64_t height = shape->dims[axes.height], width = shape->dims[axes.width];
    return (Placement){{height, height, 0, height}, {width, width, 0, width}};
}

static Placement own_placement(const EngineDef *def, const Tensor *inputs) {
    const Graph *model = def->model;
    const Shape *first_map = NULL; /* stands in for an image, such as one of four channels */
    for (size_t i = 0; i < model->inputs.count; i++) {
        const InputSpec *spec = &def->inputs[i];
        const Shape *shape = inputs ? &inputs[i].shape : &spec->opt;
        Layout layout = spec->recipe.layout;
        if (spec->has_recipe ||
            input_is_image(&(InputConfigs){0}, model, model->inputs.items[i]->name, shape, &layout))
            return placement_of(shape, layout);
        if (!first_map && shape->rank == 4) first_map = shape;
    }
    return placement_of(first_map ? first_map : &(Shape){3, {1, 1, 1}}, LAYOUT_NCHW);
}

Status engine_def_decode_job(const EngineDef *def, const Tensor *inputs, DecodeJob *job) {
    *job = (DecodeJob){&def->decoder, .output_count = def->model->outputs.count,
                       .placement = own_placement(def, inputs)};
    return decode_resolve_options(job->decoder, NULL, &job->options);
}
