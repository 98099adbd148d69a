#include "tools/synthetic_inputs.h"

#include "build/front.h"
#include "build/shapes.h"
#include "runtime/io/ports.h"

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

Status input_fill_sample(Tensor *input, uint64_t seed, Region *region) {
    /* A region aligns less than a caller's buffers usually are, which would show in the timings. */
    char *block = region_alloc(region, tensor_bytes(input) + MEMORY_ALIGNMENT, 1);
    TRY_ALLOC(block);
    input->data = block + -(uintptr_t)block % MEMORY_ALIGNMENT;
    tensor_fill_sample(input, seed);
    return INGOT_OK;
}

Status inputs_from_shapes(ToolCall *call, const BuildConfig *config, const Engine *engine, bool filled,
                          Tensor **inputs) {
    const EngineDef *def = engine_def(engine);
    TRY_ALLOC(*inputs = REGION_NEW(&call->region, Tensor, def->model->inputs.count));
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        Tensor *input = &(*inputs)[i];
        input->type = ingot_engine_input(engine, i)->type;
        TRY(shapes_pick(config, def, i, &call->region, &input->shape));
        if (def->inputs[i].takes_frames)
            TRY(pick_frames(&config->inputs, def->model->inputs.items[i], def->inputs[i], &input->shape));
        if (filled) TRY(input_fill_sample(input, i + 1, &call->region));
    }
    return INGOT_OK;
}
