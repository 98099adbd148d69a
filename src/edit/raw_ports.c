#include "edit/raw_ports.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "edit/graph_edits.h"
#include "passes/rewrite/match.h"

static const char key_prefix[] = "ingot.quantization.";

/* ---- The metadata ---- */

static const char *entry_for(const Graph *model, const char *name) {
    for (size_t i = model->metadata.count; i-- > 0;) {
        const Metadata *entry = &model->metadata.items[i];
        if (!strncmp(entry->key, key_prefix, strlen(key_prefix)) &&
            !strcmp(entry->key + strlen(key_prefix), name))
            return entry->value;
    }
    return NULL;
}

ingot_quantization raw_port_quantization(const Graph *model, const char *name, Type type) {
    const char *text = type_is_float(type) ? NULL : entry_for(model, name);
    json_t *entry = text ? json_loads(text, 0, NULL) : NULL;
    double scale;
    int zero_point;
    bool is_valid = json_unpack(entry, "{sF si}", "scale", &scale, "zero_point", &zero_point) == 0 &&
                    (float)scale > 0 && isfinite((float)scale);
    json_decref(entry);
    return is_valid ? (ingot_quantization){(float)scale, zero_point} : (ingot_quantization){0};
}

static Status record(Graph *model, const char *name, ingot_quantization quantization) {
    char text[128] = "";
    json_t *entry =
        json_pack("{sf si}", "scale", (double)quantization.scale, "zero_point", quantization.zero_point);
    size_t length = entry ? json_dumpb(entry, text, sizeof text - 1, JSON_REAL_PRECISION(9)) : 0;
    json_decref(entry);
    if (length == 0) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    const char *key = region_format(&model->region, "%s%s", key_prefix, name);
    TRY_ALLOC(key);
    for (size_t i = 0; i < model->metadata.count; i++)
        if (!strcmp(model->metadata.items[i].key, key))
            model->metadata.items[i] = model->metadata.items[--model->metadata.count];
    return graph_set_metadata(model, key, text);
}

/* ---- Finding conversions ---- */

/* Of a QuantizeLinear or DequantizeLinear. */
static Status read_form(const Node *node, RawForm *form) {
    const Value *scale = node_input(node, 1), *zero = node_input(node, 2), *integers = node_input(node, 0);
    if (!value_is_constant(scale) || (zero && !value_is_constant(zero)))
        return FAIL(INGOT_BAD_OPTION, "the scale of node '%s' is computed in each run", node_label(node));
    if (shape_count(shape_of(scale)) != 1 || (zero && shape_count(shape_of(zero)) != 1))
        return FAIL(INGOT_BAD_OPTION, "node '%s' has a scale for each channel, not one for the tensor",
                    node_label(node));
    const Node *source = node_is(node, "QuantizeLinear") ? node : integers->producer;
    Type type = zero                                 ? zero->tensor.type
                : !node_is(source, "QuantizeLinear") ? integers->tensor.type
                : node_input(source, 2)              ? node_input(source, 2)->tensor.type
                                        : (Type)attribute_int(source, "output_dtype", INGOT_UINT8);
    *form = (RawForm){type,
                      {(float)tensor_get_real(&scale->tensor, 0),
                       zero ? (int32_t)tensor_get_integer(&zero->tensor, 0) : 0}};
    if (type_is_float(type) || ingot_type_size(type) == 0 || ingot_type_size(type) > 2 ||
        !(form->quantization.scale > 0 && isfinite(form->quantization.scale)))
        return FAIL(INGOT_BAD_OPTION, "node '%s' does not use 8 or 16 bits with a positive scale",
                    node_label(node));
    return INGOT_OK;
}

static bool same_form(const RawForm *a, const RawForm *b) {
    return a->type == b->type && a->quantization.scale == b->quantization.scale &&
           a->quantization.zero_point == b->quantization.zero_point;
}

static bool has_form(const Node *node, const char *op, const RawForm *wanted) {
    RawForm form;
    return node_is(node, op) && read_form(node, &form) == INGOT_OK && same_form(&form, wanted);
}

static bool rearranges(const Node *node) {
    return node && (op_find(node->op)->flags & OP_RESHAPES || node_is(node, "Transpose") ||
                    node_is(node, "Slice") || node_is(node, "Split") ||
                    (node_is(node, "Cast") && type_is_float((Type)attribute_int(node, "to", 0))));
}

static Status follow_readers(const Value *value, Values *pending, RawForm *form) {
    if (value->output_count > 0)
        return FAIL(INGOT_BAD_OPTION, "it reaches an output without being quantized");
    FOR_EACH_USE (use, value) {
        const Node *node = use->node;
        bool is_data = use == node->inputs || node_is(node, "Concat");
        RawForm found;
        if (is_data && node_is(node, "QuantizeLinear")) {
            TRY(read_form(node, &found));
            if (form->type && !same_form(form, &found))
                return FAIL(INGOT_BAD_OPTION, "it is quantized with several scales");
            *form = found;
        } else if (is_data && (rearranges(node) || node_is(node, "Concat") || node_is(node, "Pad"))) {
            for (int i = 0; i < node->output_count; i++)
                TRY(LIST_PUSH(pending, node->outputs[i]));
        } else if (!(op_find(node->op)->flags & OP_SHAPE_ONLY)) {
            return FAIL(INGOT_BAD_OPTION, "node '%s' (%s) reads it as float", node_label(node), node->op);
        }
    }
    return INGOT_OK;
}

Status raw_find_input(const Graph *model, size_t index, RawForm *form) {
    Value *input = model->inputs.items[index];
    if (!type_is_float(input->tensor.type))
        return FAIL(INGOT_BAD_OPTION, "it is %s already", ingot_type_name(input->tensor.type));
    *form = (RawForm){0};
    bool *seen = memory_alloc_zeroed(model->values.count, sizeof(bool));
    TRY_ALLOC(seen);
    Values pending = {0};
    Status status = LIST_PUSH(&pending, input);
    while (status == INGOT_OK && pending.count > 0) {
        const Value *value = pending.items[--pending.count];
        if (!seen[value->id]) status = follow_readers(value, &pending, form);
        seen[value->id] = true;
    }
    LIST_FREE(&pending);
    memory_free(seen);
    return status == INGOT_OK && !form->type ? FAIL(INGOT_BAD_OPTION, "nothing quantizes it") : status;
}

Status raw_find_output(const Graph *model, size_t index, RawForm *form) {
    const Value *value = model->outputs.items[index].value;
    while (rearranges(value->producer))
        value = node_input(value->producer, 0);
    const Node *producer = value->producer;
    if (node_is(producer, "DequantizeLinear")) return read_form(producer, form);
    if (node_is(producer, "QuantizeLinear")) return FAIL(INGOT_BAD_OPTION, "it is an integer already");
    return producer ? FAIL(INGOT_BAD_OPTION, "node '%s' (%s) computes it, not a DequantizeLinear",
                           node_label(producer), producer->op)
                    : FAIL(INGOT_BAD_OPTION, "it is an input or a constant");
}

/* ---- Edits ---- */

static Status add_conversion(Graph *model, Node *position, const char *op, Value *value, const RawForm *form,
                             Node **node) {
    Value *scale = graph_add_float(model, form->quantization.scale),
          *zero = graph_add_constant(model, &(Tensor){form->type});
    TRY_ALLOC(scale && zero);
    tensor_set_integer(&zero->tensor, 0, form->quantization.zero_point);
    TRY_ALLOC(*node = graph_add_node(model, position, op, "", (Value *[]){value, scale, zero}, 3, 1));
    return INGOT_OK;
}

/* The former input becomes the result of converting the new one. */
static Status retype_input(Graph *model, size_t index, Type type, const char *op, const RawForm *form) {
    Value *former = model->inputs.items[index], *input;
    TRY(edit_replace_input(model, index, &input));
    input->tensor = (Tensor){type, former->tensor.shape};
    memcpy((void *)input->dim_names, (const void *)former->dim_names, sizeof input->dim_names);
    Node *node;
    TRY(add_conversion(model, model->first, op, input, form, &node));
    if (former->tensor.type == INGOT_FLOAT16) {
        TRY_ALLOC(node = graph_add_node(model, node->next, "Cast", "", node->outputs, 1, 1));
        TRY(attribute_set_int(model, node, "to", INGOT_FLOAT16));
    }
    node_set_output(node, 0, former);
    return INGOT_OK;
}

Status raw_make_input(Graph *model, size_t index, const RawForm *form) {
    const Value *former = model->inputs.items[index];
    TRY(retype_input(model, index, form->type, "DequantizeLinear", form));
    Value *input = model->inputs.items[index];
    FOR_EACH_USE (use, former)
        if (has_form(use->node, "QuantizeLinear", form))
            graph_replace_uses(model, use->node->outputs[0], input);
    graph_remove_dead(model);
    return record(model, input->name, form->quantization);
}

Status raw_undo_input(Graph *model, size_t index) {
    const Value *input = model->inputs.items[index];
    RawForm form = {input->tensor.type, raw_port_quantization(model, input->name, input->tensor.type)};
    return retype_input(model, index, INGOT_FLOAT32, "QuantizeLinear", &form);
}

Status raw_make_output(Graph *model, size_t index, const RawForm *form) {
    GraphOutput *output = &model->outputs.items[index];
    Value *value = output->value;
    Node *node = value->producer;
    if (has_form(node, "DequantizeLinear", form)) {
        graph_set_output(model, index, node_input(node, 0));
    } else {
        if (output->type == INGOT_FLOAT16) {
            TRY_ALLOC(node = graph_add_node(model, NULL, "Cast", "", &value, 1, 1));
            TRY(attribute_set_int(model, node, "to", INGOT_FLOAT32));
            value = node->outputs[0];
        }
        TRY(add_conversion(model, NULL, "QuantizeLinear", value, form, &node));
        graph_set_output(model, index, node->outputs[0]);
    }
    output->type = form->type;
    graph_remove_dead(model);
    return record(model, output->name, form->quantization);
}
