#include "edit/raw_ports.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "edit/graph_edits.h"
#include "ops/op.h"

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
    json_auto_t *entry = text ? json_loads(text, 0, NULL) : NULL;
    double scale;
    int zero_point;
    bool is_valid = json_unpack(entry, "{sF si}", "scale", &scale, "zero_point", &zero_point) == 0 &&
                    (float)scale > 0 && isfinite((float)scale);
    return is_valid ? (ingot_quantization){(float)scale, zero_point} : (ingot_quantization){0};
}

static Status record(Graph *model, const char *name, const QuantParams *params) {
    char text[128] = "";
    json_auto_t *entry =
        json_pack("{sf si}", "scale", (double)params->scale, "zero_point", params->zero_point);
    TRY_FOREIGN_ALLOC(entry && json_dumpb(entry, text, sizeof text - 1, JSON_REAL_PRECISION(9)));
    const char *key = region_format(&model->region, "%s%s", key_prefix, name);
    TRY_ALLOC(key);
    for (size_t i = 0; i < model->metadata.count; i++)
        if (!strcmp(model->metadata.items[i].key, key))
            model->metadata.items[i] = model->metadata.items[--model->metadata.count];
    return graph_set_metadata(model, key, text);
}

/* ---- Finding conversions ---- */

static bool same_params(const QuantParams *a, const QuantParams *b) {
    return a->type == b->type && a->scale == b->scale && a->zero_point == b->zero_point;
}

static bool has_params(const Node *node, const char *op, const QuantParams *wanted) {
    QuantParams params;
    return node_is(node, op) && qdq_read_params(node, &params) == INGOT_OK && same_params(&params, wanted);
}

static bool rearranges(const Node *node) {
    return node && (op_find(node->op)->flags & OP_RESHAPES || node_is(node, "Transpose") ||
                    node_is(node, "Slice") || node_is(node, "Split") ||
                    (node_is(node, "Cast") && type_is_float((Type)attribute_int(node, "to", 0))));
}

static Status follow_readers(const Value *value, Values *pending, QuantParams *params) {
    if (value->output_count > 0)
        return FAIL(INGOT_BAD_OPTION, "it reaches an output without being quantized");
    FOR_EACH_USE (use, value) {
        const Node *node = use->node;
        bool is_data = use == node->inputs || node_is(node, "Concat");
        QuantParams found;
        if (is_data && node_is(node, "QuantizeLinear")) {
            TRY(qdq_read_params(node, &found));
            if (params->type && !same_params(params, &found))
                return FAIL(INGOT_BAD_OPTION, "it is quantized with several scales");
            *params = found;
        } else if (is_data && (rearranges(node) || node_is(node, "Concat") || node_is(node, "Pad"))) {
            for (int i = 0; i < node->output_count; i++)
                TRY(LIST_PUSH(pending, node->outputs[i]));
        } else if (!(op_find(node->op)->flags & OP_SHAPE_ONLY)) {
            return FAIL(INGOT_BAD_OPTION, "node '%s' (%s) reads it as float", node_label(node), node->op);
        }
    }
    return INGOT_OK;
}

Status raw_find_input(const Graph *model, size_t index, QuantParams *params) {
    Value *input = model->inputs.items[index];
    if (!type_is_float(input->tensor.type))
        return FAIL(INGOT_BAD_OPTION, "it is %s already", ingot_type_name(input->tensor.type));
    *params = (QuantParams){0};
    SCOPED_POINTER(memory_free) bool *seen = memory_alloc_zeroed(model->values.count, sizeof(bool));
    TRY_ALLOC(seen);
    SCOPED(list_free) Values pending = {0};
    TRY(LIST_PUSH(&pending, input));
    while (pending.count > 0) {
        const Value *value = pending.items[--pending.count];
        if (!seen[value->id]) TRY(follow_readers(value, &pending, params));
        seen[value->id] = true;
    }
    return params->type ? INGOT_OK : FAIL(INGOT_BAD_OPTION, "nothing quantizes it");
}

Status raw_find_output(const Graph *model, size_t index, QuantParams *params) {
    const Value *value = model->outputs.items[index].value;
    while (rearranges(value->producer))
        value = node_input(value->producer, 0);
    const Node *producer = value->producer;
    if (node_is(producer, "DequantizeLinear")) return qdq_read_params(producer, params);
    if (node_is(producer, "QuantizeLinear")) return FAIL(INGOT_BAD_OPTION, "it is an integer already");
    return producer ? FAIL(INGOT_BAD_OPTION, "node '%s' (%s) computes it, not a DequantizeLinear",
                           node_label(producer), producer->op)
                    : FAIL(INGOT_BAD_OPTION, "it is an input or a constant");
}

/* ---- Edits ---- */

/* The former input becomes the result of converting the new one. */
static Status retype_input(Graph *model, size_t index, Type type, const char *op, const QuantParams *params) {
    Value *former = model->inputs.items[index], *input;
    TRY(edit_replace_input(model, index, &input));
    input->tensor = (Tensor){type, former->tensor.shape};
    memcpy((void *)input->dim_names, (const void *)former->dim_names, sizeof input->dim_names);
    Value *converted;
    TRY(qdq_add_node(model, model->first, op, *params, input, &converted));
    Node *node = converted->producer;
    if (former->tensor.type == INGOT_FLOAT16)
        TRY(graph_add_cast(model, node->next, converted, INGOT_FLOAT16, &node));
    node_set_output(node, 0, former);
    return INGOT_OK;
}

Status raw_make_input(Graph *model, size_t index, Type type, ingot_quantization quantization) {
    const QuantParams *params = &(QuantParams){type, quantization.scale, quantization.zero_point};
    const Value *former = model->inputs.items[index];
    TRY(retype_input(model, index, params->type, "DequantizeLinear", params));
    Value *input = model->inputs.items[index];
    FOR_EACH_USE (use, former)
        if (has_params(use->node, "QuantizeLinear", params))
            graph_replace_uses(model, use->node->outputs[0], input);
    graph_remove_dead(model);
    return record(model, input->name, params);
}

Status raw_undo_input(Graph *model, size_t index) {
    const Value *input = model->inputs.items[index];
    ingot_quantization raw = raw_port_quantization(model, input->name, input->tensor.type);
    QuantParams params = {input->tensor.type, raw.scale, raw.zero_point};
    return retype_input(model, index, INGOT_FLOAT32, "QuantizeLinear", &params);
}

Status raw_make_output(Graph *model, size_t index, Type type, ingot_quantization quantization) {
    const QuantParams *params = &(QuantParams){type, quantization.scale, quantization.zero_point};
    GraphOutput *output = &model->outputs.items[index];
    Value *value = output->value;
    Node *node = value->producer;
    if (has_params(node, "DequantizeLinear", params)) {
        graph_set_output(model, index, node_input(node, 0));
    } else {
        if (output->type == INGOT_FLOAT16) {
            TRY(graph_add_cast(model, NULL, value, INGOT_FLOAT32, &node));
            value = node->outputs[0];
        }
        TRY(qdq_add_node(model, NULL, "QuantizeLinear", *params, value, &value));
        graph_set_output(model, index, value);
    }
    output->type = params->type;
    graph_remove_dead(model);
    return record(model, output->name, params);
}
