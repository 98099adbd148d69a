/* The types and shapes of made-up inputs, for timing an engine and listing its layers. */
#include "build/front.h"
#include "build/shapes.h"
#include "runtime/io/ports.h"
#include "tools/tool.h"

/* Turns the model's shape into that of the frames for it. */
static Status pick_frames(const InputConfigs *configs, const Value *input, InputSpec spec, Shape *shape) {
    if (shape->rank == 4) spec.opt.dims[0] = shape->dims[0];
    if (!shape_equal(shape, &spec.opt))
        return FAIL(INGOT_BAD_OPTION, "input '%s' takes frames, whose size is chosen with --source-size",
                    input->name);
    TRY(recipes_pick_source_size(configs, input->name, &spec));
    *shape = ports_given(input, &spec).opt_shape;
    return shape_check(shape);
}

Status inputs_from_shapes(const BuildConfig *config, const Engine *engine, Region *region, Tensor **inputs) {
    const EngineDef *def = engine_def(engine);
    TRY_ALLOC(*inputs = REGION_NEW(region, Tensor, def->model->inputs.count));
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        Tensor *input = &(*inputs)[i];
        input->type = ingot_engine_input(engine, i)->type;
        TRY(shapes_pick(config, def, i, &input->shape));
        if (def->inputs[i].takes_frames)
            TRY(pick_frames(&config->inputs, def->model->inputs.items[i], def->inputs[i], &input->shape));
    }
    return INGOT_OK;
}
