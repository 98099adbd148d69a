/* From --raw-io to ports that take and give integers. */
#include <string.h>

#include "base/report.h"
#include "build/pipeline.h"
#include "edit/raw_ports.h"

/* Ports are numbered: the inputs, and then the outputs. */
static const char *port_name(const Graph *model, size_t port) {
    size_t inputs = model->inputs.count;
    return port < inputs ? model->inputs.items[port]->name : model->outputs.items[port - inputs].name;
}

/* Marks the ports of this name, or the parts that --split has made of one. */
static Status mark_named(const Splits *splits, const Graph *model, const char *name, bool *named) {
    bool found = false;
    for (size_t port = 0; port < model->inputs.count + model->outputs.count; port++) {
        const Split *split = edits_find_split(splits, port_name(model, port), &(int64_t){0});
        if (!strcmp(port_name(model, port), name) || (split && !strcmp(split->input, name)))
            found = named[port] = true;
    }
    if (found) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION,
                "--raw-io: the model has no input or output '%s'; `ingot inspect` lists them", name);
}

static Status make_raw(EngineDef *def, size_t port, bool is_named, size_t *count) {
    Graph *model = def->model;
    bool is_input = port < model->inputs.count;
    size_t index = is_input ? port : port - model->inputs.count;
    QuantParams params;
    Status status = (is_input ? raw_find_input : raw_find_output)(model, index, &params);
    if (status == INGOT_BAD_OPTION && is_named)
        return FAIL_IN(status, "--raw-io: %s '%s' has no quantization step to remove",
                       is_input ? "input" : "output", port_name(model, port));
    if (status != INGOT_OK) return status == INGOT_BAD_OPTION ? INGOT_OK : status;
    ++*count;
    ingot_quantization quantization = {params.scale, params.zero_point};
    if (is_input) def->inputs[index].recipe.quantization = quantization;
    return (is_input ? raw_make_input : raw_make_output)(model, index, params.type, quantization);
}

Status raw_io_apply(const BuildConfig *config, EngineDef *def) {
    size_t inputs = def->model->inputs.count, ports = inputs + def->model->outputs.count, count = 0;
    RawPorts asked = config->raw_io ? *config->raw_io : (RawPorts){0};
    bool *named = REGION_NEW(&def->region, bool, ports);
    TRY_ALLOC(named);
    for (size_t i = 0; i < asked.names.count; i++)
        TRY(mark_named(&config->edits.splits, def->model, asked.names.items[i], named));
    for (size_t i = 0; i < ports; i++)
        if (asked.all || named[i] || (i < inputs && def->inputs[i].takes_frames))
            TRY(make_raw(def, i, named[i], &count));
    if (config->raw_io && count == 0)
        report_warning("--raw-io changes nothing: no input or output has a quantization step");
    return INGOT_OK;
}
