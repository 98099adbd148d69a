#include "edit/edits.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/report.h"
#include "build/shapes.h"
#include "build/ultralytics.h"
#include "edit/cut_points.h"
#include "onnx/onnx.h"
#include "passes/shape_inference.h"

/* ---- Cutting ---- */

static void declare(Value *value, const ValueInfo *probed) {
    value->tensor.type = probed->type;
    value->tensor.shape = probed->shape;
    memset(value->dim_names, 0, sizeof value->dim_names);
    value->dim_names[0] = probed->batch_name;
}

/* What can be computed is trusted above what the file declares, which earlier edits often leave stale. */
static Status declare_starts(Graph *model, const Values *starts, Region *region) {
    ValueInfo *probed = REGION_NEW(region, ValueInfo, starts->count);
    TRY_ALLOC(probed);
    for (size_t i = 0; i < starts->count; i++)
        probed[i].value = starts->items[i];
    TRY(infer_value_info(model, onnx_supports, NULL, probed, starts->count));
    for (size_t i = 0; i < starts->count; i++) {
        Value *start = starts->items[i];
        if (!start->producer) continue;
        if (probed[i].type != INGOT_NO_TYPE) declare(start, &probed[i]);
        if (start->tensor.type == INGOT_NO_TYPE) {
            report_warning("the model does not tell the type of '%s', so that input takes float32",
                           start->name);
            start->tensor.type = INGOT_FLOAT32;
        }
        TRY(ultralytics_disown_inputs(model));
    }
    return INGOT_OK;
}

/* From here on only inputs and constants have types, as in any model that has been read. */
static void forget_inner_types(Graph *model) {
    FOR_EACH_NODE (node, model)
        for (int i = 0; i < node->output_count; i++)
            node->outputs[i]->tensor = (Tensor){.shape.rank = UNKNOWN};
}

static Status cut_between(const Options *options, Graph *model, Values *starts, Values *ends,
                          Region *region) {
    TRY(cut_points_find(options, model, starts, ends));
    if (starts->count) TRY(declare_starts(model, starts, region));
    TRY(edit_cut(model, starts, ends));
    forget_inner_types(model);
    for (size_t i = 0; i < ends->count; i++) {
        model->outputs.items[i].type = INGOT_NO_TYPE;
        model->outputs.items[i].shape.rank = UNKNOWN;
    }
    return onnx_check_operators(model);
}

static Status cut(const Options *options, Graph *model, Region *region) {
    Values starts = {0}, ends = {0};
    Status status = cut_between(options, model, &starts, &ends, region);
    LIST_FREE(&starts);
    LIST_FREE(&ends);
    return status;
}

static bool is_declared(const GraphOutput *output) {
    return output->type != INGOT_NO_TYPE && output->shape.rank != UNKNOWN;
}

static Status declare_outputs(EngineDef *def, bool fix_sizes, Region *region) {
    Graph *model = def->model;
    Shape *usual = REGION_NEW(region, Shape, model->inputs.count);
    ValueInfo *probed = REGION_NEW(region, ValueInfo, model->outputs.count);
    TRY_ALLOC(usual && probed);
    for (size_t i = 0; i < model->inputs.count; i++) {
        usual[i] = def->inputs[i].opt;
        fix_sizes &= shape_is_known(&model->inputs.items[i]->tensor.shape);
    }
    for (size_t i = 0; i < model->outputs.count; i++)
        probed[i].value = model->outputs.items[i].value;
    TRY(infer_value_info(model, NULL, usual, probed, model->outputs.count));
    for (size_t i = 0; i < model->outputs.count; i++) {
        GraphOutput *output = &model->outputs.items[i];
        if (is_declared(output) && !(fix_sizes && shape_is_known(&probed[i].shape))) continue;
        if (output->type == INGOT_NO_TYPE) output->type = probed[i].type;
        output->shape = probed[i].shape;
        if (!output->value->producer) continue;
        memset(output->value->dim_names, 0, sizeof output->value->dim_names);
        output->value->dim_names[0] = probed[i].batch_name;
    }
    return INGOT_OK;
}

Status edits_declare_outputs(EngineDef *def, bool fix_sizes) {
    Region region = {0};
    Status status = declare_outputs(def, fix_sizes, &region);
    region_free(&region);
    return status;
}

/* ---- Splitting ---- */

int64_t split_part_number(const char *input, const char *whole) {
    size_t length = strlen(whole);
    if (strncmp(input, whole, length) != 0 || input[length] != '_') return -1;
    const char *digits = input + length + 1;
    return *digits && !digits[strspn(digits, "0123456789")] ? strtoll(digits, NULL, 10) : -1;
}

static Status split(const char *item, Graph *model, Options *aimed) {
    const char *colon = strrchr(item, ':');
    Numbers axis = value_numbers(colon ? colon + 1 : "");
    if (!colon || axis.count != 1 || colon[1 + strspn(colon + 1, "-0123456789")] || strlen(colon) > 4)
        return FAIL(INGOT_BAD_OPTION, "it takes INPUT:AXIS, such as img:0");
    size_t index = 0, length = (size_t)(colon - item), count;
    while (index < model->inputs.count && (strlen(model->inputs.items[index]->name) != length ||
                                           strncmp(model->inputs.items[index]->name, item, length) != 0))
        index++;
    if (index == model->inputs.count)
        return FAIL(INGOT_BAD_OPTION, "there is no input '%.*s'; the model has %s", (int)length, item,
                    input_names(model).text);
    const char *name = model->inputs.items[index]->name;
    TRY(edit_split(model, index, (int64_t)axis.items[0], &count));
    return options_aim_at_parts(aimed, name, model->inputs.items + index, count);
}

/* ---- Layouts ---- */

/* `aimed` has no layout for this input yet, so that it tells the model's own. */
static Status change_layout(const char *wanted, Graph *model, size_t index, Options *aimed) {
    const Value *input = model->inputs.items[index];
    const char *name = input->name;
    Layout own, layout = strcasecmp(wanted, "nhwc") ? LAYOUT_NCHW : LAYOUT_NHWC;
    bool is_image = input_is_image(aimed, model, name, &input->tensor.shape, &own);
    if (option_aimed_at(aimed, "pixel_format", name) ||
        (is_image && option_aimed_at(aimed, "pixel_format", NULL)))
        return layout == LAYOUT_NHWC
                   ? INGOT_OK
                   : FAIL(INGOT_BAD_OPTION, "frames have their channels last, as "
                                            "--pixel-format says; leave out one of the two");
    if (layout != own || input->tensor.shape.rank < 3 || input->tensor.shape.rank > 4)
        TRY(edit_layout(model, index, layout));
    return options_add_aimed(aimed, "layout", name, wanted);
}

static Status change_layouts(const Options *asked, Graph *model, Options *aimed) {
    const char *bare = option_aimed_at(asked, "layout", NULL);
    bool any_image = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        const char *name = input->name, *wanted = option_aimed_at(asked, "layout", name);
        Layout own;
        bool is_image = input_is_image(aimed, model, name, &input->tensor.shape, &own);
        any_image |= is_image;
        if (!wanted && is_image) wanted = bare;
        if (wanted) TRY_IN(change_layout(wanted, model, i, aimed), "--layout %s: input '%s'", wanted, name);
    }
    if (!bare || any_image) return INGOT_OK;
    return FAIL(
        INGOT_BAD_OPTION,
        "--layout is for image inputs, with 1 or 3 channels, and none of %s is one; for another, write "
        "--layout INPUT=%s",
        input_names(model).text, bare);
}

static Status edit(const Options *options, bool cutting, Graph *model, Options *aimed, Region *region) {
    if (cutting) TRY(cut(options, model, region));
    for (size_t i = 0; i < option_count(options, "split"); i++)
        TRY_IN(split(option_item(options, "split", i), model, aimed), "--split %s",
               option_item(options, "split", i));
    if (!option_is_set(aimed, "layout")) return INGOT_OK;
    TRY(options_check_prefixes(aimed, model));
    Options asked;
    Status status = options_copy(aimed, &asked);
    options_unset(aimed, "layout");
    if (status == INGOT_OK) status = change_layouts(&asked, model, aimed);
    options_free(&asked);
    return status;
}

Status edits_read_model(const char *path, const Options *options, Graph **model, Options *aimed) {
    bool cutting = option_count(options, "start") || option_count(options, "end");
    TRY(options_copy(options, aimed));
    TRY(cutting ? onnx_read_for_cutting(path, model) : onnx_read(path, model));
    Region region = {0};
    Status status = edit(options, cutting, *model, aimed, &region);
    region_free(&region);
    return status == INGOT_OK || status == INGOT_CANCELLED ? status : FAIL_IN(status, "%s", path);
}
