#include "tools/inputs.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/report.h"
#include "build/recipes.h"
#include "build/shapes.h"
#include "data/input_list.h"
#include "data/raw.h"
#include "runtime/io/ports.h"

static bool is_integer(Type type) {
    return !type_is_float(type) && type != INGOT_BOOL;
}

/* Floats may be rounded, but must stay finite; integers must keep their values. */
static Status convert(const Tensor *from, const Tensor *to) {
    for (int64_t i = 0, count = shape_count(&from->shape); i < count; i++) {
        bool real = type_is_float(to->type);
        if (real)
            tensor_set_real(to, i, tensor_get_real(from, i));
        else
            tensor_set_integer(to, i, tensor_get_integer(from, i));
        double before = tensor_get_real(from, i), after = tensor_get_real(to, i);
        if (real ? isfinite(before) && !isfinite(after) : before != after)
            return FAIL(INGOT_BAD_INPUT, "it holds %g, which does not fit in the input's type, %s", before,
                        ingot_type_name(to->type));
    }
    return INGOT_OK;
}

static Status take_as(Type type, const Tensor *array, Region *region, Tensor *result) {
    *result = (Tensor){type, array->shape, array->data};
    if (array->type == type) return INGOT_OK;
    TRY_ALLOC(result->data = region_alloc(region, tensor_bytes(result), 1));
    return convert(array, result);
}

static Status adapt(const Engine *engine, size_t index, Tensor array, Region *region, Tensor *result) {
    const ingot_port *input = ingot_engine_input(engine, index);
    Type type = input->type;
    if (result->data) return FAIL(INGOT_BAD_OPTION, "input '%s' is given twice", input->name);
    if (array.shape.rank + 1 == input->shape.rank && !engine_def(engine)->inputs[index].takes_frames) {
        memmove(array.shape.dims + 1, array.shape.dims,
                (size_t)array.shape.rank++ * sizeof array.shape.dims[0]);
        array.shape.dims[0] = 1;
    }
    if (type_is_float(type) != type_is_float(array.type) || is_integer(type) != is_integer(array.type))
        return FAIL(INGOT_BAD_INPUT, "it is %s, but input '%s' takes %s; convert and scale it first",
                    ingot_type_name(array.type), input->name, ingot_type_name(type));
    return take_as(type, &array, region, result);
}

/* ---- Raw files ---- */

static Status read_raw(const ingot_port *port, const char *path, Region *region, Tensor *input) {
    if (input->data) return FAIL(INGOT_BAD_OPTION, "%s: input '%s' is given twice", path, port->name);
    Tensor bytes, stored;
    TRY(raw_read(path, region, &bytes));
    TRY_IN(raw_file_form(port, tensor_bytes(&bytes), &stored), "%s", path);
    stored.data = bytes.data;
    TRY_IN(take_as(port->type, &stored, region, input), "%s", path);
    return INGOT_OK;
}

/* ---- Which file is which input ---- */

/* `aim` is the input that the user named, or -1. */
static Status assign(const Engine *engine, const NamedTensors *arrays, int aim, Region *region,
                     Tensor *inputs) {
    const Graph *model = engine_def(engine)->model;
    if (arrays->count == 1 && (aim >= 0 || model->inputs.count == 1))
        return adapt(engine, aim < 0 ? 0 : (size_t)aim, arrays->items[0].tensor, region,
                     &inputs[aim < 0 ? 0 : aim]);
    for (const NamedTensor *array = arrays->items; array < arrays->items + arrays->count; array++) {
        if (!array->name)
            return FAIL(INGOT_BAD_OPTION,
                        "say which input this is, with --input NAME=FILE; the engine has %s",
                        input_names(model).text);
        size_t i = 0;
        while (i < model->inputs.count && strcmp(model->inputs.items[i]->name, array->name) != 0)
            i++;
        if (i == model->inputs.count)
            report_warning("the array '%s' is not used: the engine has no such input", array->name);
        else if (aim < 0 || aim == (int)i)
            TRY_IN(adapt(engine, i, array->tensor, region, &inputs[i]), "array '%s'", array->name);
    }
    return INGOT_OK;
}

static Status read_arrays(const Engine *engine, const char *path, int aim, Region *region, Tensor *inputs) {
    NamedTensors arrays = {0};
    Status status = npy_read(path, region, &arrays);
    if (status == INGOT_OK && (status = assign(engine, &arrays, aim, region, inputs)) != INGOT_OK)
        prefix_message("%s", path);
    LIST_FREE(&arrays);
    return status;
}

static Status take_file(const Engine *engine, const char *item, Region *region, Tensor *inputs) {
    const Graph *model = engine_def(engine)->model;
    int aim = prefixed_input(model, item);
    const char *path = aim < 0 ? item : item + strlen(model->inputs.items[aim]->name) + 1,
               *equals = strchr(item, '=');
    if (aim < 0 && equals && access(item, F_OK) != 0)
        return FAIL(INGOT_BAD_INPUT, "%s: there is no input '%.*s'; the engine has %s", item,
                    (int)(equals - item), item, input_names(model).text);
    if (is_numpy_file(path) || !is_array_file(path)) return read_arrays(engine, path, aim, region, inputs);
    if (aim < 0 && model->inputs.count != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "%s: say which input this is, with --input NAME=FILE; the engine has %s", path,
                    input_names(model).text);
    size_t index = aim < 0 ? 0 : (size_t)aim;
    return read_raw(ingot_engine_input(engine, index), path, region, &inputs[index]);
}

Status inputs_from_list(const Engine *engine, const char *const *files, Region *region, Tensor **inputs) {
    const Graph *model = engine_def(engine)->model;
    TRY_ALLOC(*inputs = REGION_NEW(region, Tensor, model->inputs.count));
    for (size_t i = 0; i < model->inputs.count; i++) {
        TRY(is_numpy_file(files[i])
                ? read_arrays(engine, files[i], (int)i, region, *inputs)
                : read_raw(ingot_engine_input(engine, i), files[i], region, &(*inputs)[i]));
        if (!(*inputs)[i].data)
            return FAIL(INGOT_BAD_INPUT, "%s has no array '%s'", files[i], model->inputs.items[i]->name);
    }
    return INGOT_OK;
}

static Status check_all_given(const Engine *engine, const Tensor *inputs) {
    for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
        const ingot_port *input = ingot_engine_input(engine, i);
        if (!inputs[i].data)
            return FAIL(
                INGOT_BAD_INPUT,
                "input '%s' (%s %s) is missing; give --input %s=FILE.npy, or a .npz file with that key",
                input->name, ingot_type_name(input->type), SHAPE_TEXT(&input->shape), input->name);
    }
    return INGOT_OK;
}

Status inputs_from_files(ToolCall *call, const Engine *engine, Tensor **inputs) {
    TRY_ALLOC(*inputs = REGION_NEW(&call->region, Tensor, ingot_engine_input_count(engine)));
    for (size_t i = 0; i < call->options->inputs.count; i++)
        TRY(take_file(engine, call->options->inputs.items[i], &call->region, *inputs));
    for (size_t i = 0; i < call->options->run.sources.count; i++)
        TRY(take_file(engine, call->options->run.sources.items[i], &call->region, *inputs));
    return check_all_given(engine, *inputs);
}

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
        TRY(shapes_pick(config, def, i, &input->shape));
        if (def->inputs[i].takes_frames)
            TRY(pick_frames(&config->inputs, def->model->inputs.items[i], def->inputs[i], &input->shape));
        if (filled) TRY(input_fill_sample(input, i + 1, &call->region));
    }
    return INGOT_OK;
}
