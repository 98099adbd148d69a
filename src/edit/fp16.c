#include "edit/fp16.h"

#include "base/half.h"
#include "graph/elements.h"
#include "passes/pipeline.h"
#include "passes/rewrite/match.h"

enum {
    SMALLEST_NARROWED = 256 /* elements; a Cast node takes room too */
};

/* Rounding to 11 bits gives a relative error of about 2e-4. More means that values have left the range. */
#define LARGEST_ERROR 1e-3

/* Other graphs may share the old data. */
static Status retype_constant(Value *value, Type type) {
    Tensor tensor = {type, value->tensor.shape};
    SCOPED_POINTER(blob_release) Blob *blob = blob_create(tensor_bytes(&tensor));
    TRY_ALLOC(blob);
    tensor.data = blob_data(blob);
    for (int64_t i = 0, count = shape_count(&tensor.shape); i < count; i++)
        set_real_at(&tensor, i, real_at(&value->tensor, i));
    value_set_constant(value, &tensor, blob);
    return INGOT_OK;
}

/* Its readers, and the outputs, get a float32 Cast of it instead. */
static Status read_through_cast(Graph *model, Value *value) {
    Node *cast;
    TRY(graph_add_cast(model, model->first, NULL, INGOT_FLOAT32, &cast));
    graph_replace_uses(model, value, cast->outputs[0]);
    use_set(&cast->inputs[0], value);
    return INGOT_OK;
}

/* ---- Narrowing ---- */

static bool survives_fp16(const Tensor *weights) {
    const float *values = weights->data;
    double error = 0, energy = 0;
    for (int64_t i = 0, count = shape_count(&weights->shape); i < count; i++) {
        double difference = half_to_float(half_from_float(values[i])) - values[i];
        error += difference * difference;
        energy += (double)values[i] * values[i];
    }
    return error <= LARGEST_ERROR * LARGEST_ERROR * energy;
}

Status fp16_narrow_weights(Graph *model, size_t *count) {
    *count = 0;
    FOR_EACH_NODE (node, model) {
        if (!NODE_IS_ANY(node, "Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU")) continue;
        for (int i = 0; i < node->input_count; i++) {
            Value *weights = node_input(node, i);
            if (!is_float_constant(weights) || rank_of(weights) < 2 ||
                shape_count(shape_of(weights)) < SMALLEST_NARROWED || !survives_fp16(&weights->tensor))
                continue;
            TRY(read_through_cast(model, weights));
            TRY(retype_constant(weights, INGOT_FLOAT16));
            ++*count;
        }
    }
    return INGOT_OK;
}

/* ---- Widening ---- */

static Status widen_ports(Graph *model) {
    for (size_t i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i]->tensor.type == INGOT_FLOAT16)
            TRY(read_through_cast(model, model->inputs.items[i]));
    for (size_t i = 0; i < model->outputs.count; i++) {
        Value *value = model->outputs.items[i].value;
        if (model->outputs.items[i].type != INGOT_FLOAT16) continue;
        if (value->tensor.type == INGOT_FLOAT16) value->tensor.type = INGOT_FLOAT32;
        Node *cast;
        TRY(graph_add_cast(model, NULL, value, INGOT_FLOAT16, &cast));
        graph_set_output(model, i, cast->outputs[0]);
    }
    return INGOT_OK;
}

Status fp16_widen_model(Graph *model) {
    bool any = false;
    for (size_t id = 0; id < model->values.count; id++) {
        Value *value = model->values.items[id];
        if (!value_is_constant(value) || value->tensor.type != INGOT_FLOAT16) continue;
        TRY(retype_constant(value, INGOT_FLOAT32));
        any = true;
    }
    if (!any) return INGOT_OK;
    FOR_EACH_NODE (node, model)
        if (node_is(node, "Cast") && attribute_int(node, "to", 0) == INGOT_FLOAT16)
            TRY(attribute_set_int(model, node, "to", INGOT_FLOAT32));
    TRY(widen_ports(model));
    return passes_simplify_model(model);
}
