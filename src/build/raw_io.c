#include "build/raw_io.h"

#include <string.h>

#include "base/report.h"
#include "edit/edits.h"
#include "edit/raw_ports.h"

typedef enum Wish {
    WISH_NONE,
    WISH_IF_POSSIBLE,
    WISH_BY_NAME
} Wish;

/* NAME_0, NAME_1 and so on, from --split NAME:AXIS. */
static bool is_part_of(const Options *options, const char *input, const char *name) {
    size_t length = strlen(name);
    if (split_part_number(input, name) < 0) return false;
    const char *split;
    for (size_t i = 0; (split = option_item(options, "split", i)); i++)
        if (!strncmp(split, name, length) && split[length] == ':') return true;
    return false;
}

/* `wishes` has an entry for each input and then for each output. */
static Status wish_for(const Options *options, const Graph *model, const char *name, Wish *wishes) {
    size_t inputs = model->inputs.count;
    bool found = false, all = !strcmp(name, "true");
    for (size_t i = 0; i < inputs + model->outputs.count; i++) {
        const char *port = i < inputs ? model->inputs.items[i]->name : model->outputs.items[i - inputs].name;
        if (all && wishes[i] == WISH_NONE) wishes[i] = WISH_IF_POSSIBLE;
        if (strcmp(port, name) != 0 && !is_part_of(options, port, name)) continue;
        wishes[i] = WISH_BY_NAME;
        found = true;
    }
    if (found || all || !strcmp(name, "false")) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION,
                "--raw-io: the model has no input or output '%s'; `ingot inspect` lists them", name);
}

static Status read_wishes(const Options *options, EngineDef *def, Wish *wishes) {
    const char *item;
    for (size_t i = 0; (item = option_item(options, "raw_io", i)); i++) {
        char *names = region_format(&def->region, "%s", item), *rest;
        TRY_ALLOC(names);
        for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
            TRY(wish_for(options, def->model, name + strspn(name, " "), wishes));
    }
    return INGOT_OK;
}

static Status make_raw(EngineDef *def, size_t port, Wish wish, size_t *count) {
    Graph *model = def->model;
    bool is_input = port < model->inputs.count;
    size_t index = is_input ? port : port - model->inputs.count;
    RawForm form;
    Status status = (is_input ? raw_find_input : raw_find_output)(model, index, &form);
    if (status == INGOT_BAD_OPTION && wish == WISH_BY_NAME)
        return FAIL_IN(status, "--raw-io: %s '%s' has no quantization step to remove",
                       is_input ? "input" : "output",
                       is_input ? model->inputs.items[index]->name : model->outputs.items[index].name);
    if (status != INGOT_OK) return status == INGOT_BAD_OPTION ? INGOT_OK : status;
    ++*count;
    if (!is_input) return raw_make_output(model, index, &form);
    def->inputs[index].recipe.quantization = form.quantization;
    return raw_make_input(model, index, &form);
}

Status raw_io_apply(const Options *options, EngineDef *def) {
    size_t inputs = def->model->inputs.count, ports = inputs + def->model->outputs.count, count = 0;
    Wish *wishes = REGION_NEW(&def->region, Wish, ports);
    TRY_ALLOC(wishes);
    TRY(read_wishes(options, def, wishes));
    bool asked = false;
    for (size_t i = 0; i < ports; i++) {
        asked |= wishes[i] != WISH_NONE;
        if (wishes[i] != WISH_NONE || (i < inputs && def->inputs[i].takes_frames))
            TRY(make_raw(def, i, wishes[i], &count));
    }
    if (asked && count == 0)
        report_warning("--raw-io changes nothing: no input or output has a quantization step");
    return INGOT_OK;
}
