#include "accuracy/reference_model.h"

#include <string.h>

#include "edit/raw_ports.h"

static Status is_another_model(const char *side, const char *name) {
    return FAIL(INGOT_BAD_INPUT, "it has no %s like the engine's '%s', so it is not the engine's source",
                side, name);
}

static bool fits(const Graph *model, const Value *input, const Tensor *declared) {
    const Tensor *fixed = &input->tensor;
    bool is_raw = raw_port_quantization(model, input->name, fixed->type).scale > 0;
    return (fixed->type == declared->type || (is_raw && type_is_float(declared->type))) &&
           (declared->shape.rank == UNKNOWN || declared->shape.rank == fixed->shape.rank);
}

/* A lone input or output may have any name. */
static Status order_inputs(const Graph *model, Graph *source) {
    for (size_t i = 0, count = model->inputs.count; i < count; i++) {
        const Value *wanted = model->inputs.items[i];
        size_t j = 0;
        if ((count > 1 && input_find(source, wanted->name, &j) != INGOT_OK) ||
            !fits(model, wanted, &source->inputs.items[j]->tensor))
            return is_another_model("input", wanted->name);
        Value *found = source->inputs.items[j];
        source->inputs.items[j] = source->inputs.items[i];
        source->inputs.items[i] = found;
        found->tensor.shape = wanted->tensor.shape;
    }
    return INGOT_OK;
}

static Status order_outputs(const Graph *model, Graph *source) {
    for (size_t i = 0, count = model->outputs.count; i < count; i++) {
        const char *wanted = model->outputs.items[i].name;
        size_t j = i;
        while (count > 1 && j < count && strcmp(source->outputs.items[j].name, wanted) != 0)
            j++;
        if (j == count) return is_another_model("output", wanted);
        GraphOutput found = source->outputs.items[j];
        source->outputs.items[j] = source->outputs.items[i];
        source->outputs.items[i] = found;
    }
    return INGOT_OK;
}

/* Where the engine's callers see integers, so must the source's. */
static Status match_raw_ports(const Engine *engine, Graph *source) {
    for (size_t i = 0; i < source->inputs.count; i++) {
        const ingot_port *port = ingot_engine_input(engine, i);
        if (port->quantization.scale > 0 && type_is_float(source->inputs.items[i]->tensor.type))
            TRY(raw_make_input(source, i, port->type, port->quantization));
    }
    for (size_t i = 0; i < source->outputs.count; i++) {
        const ingot_port *port = ingot_engine_output(engine, i);
        if (port->quantization.scale > 0 && source->outputs.items[i].type != port->type)
            TRY(raw_make_output(source, i, port->type, port->quantization));
    }
    return INGOT_OK;
}

Status reference_model_read(const Engine *engine, const char *path, const EditConfig *edits,
                            const InputConfigs *inputs, Graph **source) {
    SCOPED(edits_free) Edits applied = {0};
    Status status = edits_read_model(path, edits, inputs, source, &applied);
    /* The options are the engine's, not the caller's. */
    if (status == INGOT_BAD_OPTION) return FAIL_IN(INGOT_BAD_INPUT, "the engine's edits do not apply");
    TRY(status);
    const Graph *model = engine_def(engine)->model, *found = *source;
    if (found->inputs.count != model->inputs.count || found->outputs.count != model->outputs.count)
        return FAIL(
            INGOT_BAD_INPUT,
            "%s: it has %zu inputs and %zu outputs where the engine has %zu and %zu, so it is not the "
            "engine's source",
            path, found->inputs.count, found->outputs.count, model->inputs.count, model->outputs.count);
    TRY_IN(order_inputs(model, *source), "%s", path);
    TRY_IN(order_outputs(model, *source), "%s", path);
    return match_raw_ports(engine, *source);
}
