/* The operators of integer.h. */
#include "ops/integer.h"

#include <string.h>

#include "base/arith.h"
#include "ops/formulas.h"
#include "ops/operands.h"
#include "ops/window.h"

QuantParams quant_params_from_node(const Node *node, const char *attribute) {
    const Attribute *found = attribute_find(node, attribute);
    return found ? (QuantParams){INGOT_UINT8, found->floats[0], (int32_t)found->floats[1]} : (QuantParams){0};
}

Attribute quant_params_attribute(const char *name, QuantParams params, float numbers[2]) {
    numbers[0] = params.scale;
    numbers[1] = (float)params.zero_point;
    return (Attribute){name, ATTRIBUTE_FLOATS, 2, .floats = numbers};
}

static Type type_of(QuantParams params) {
    return is_quantized(params) ? INGOT_UINT8 : INGOT_FLOAT32;
}

static float load_dequantized(const Tensor *tensor, int64_t i, QuantParams params) {
    return is_quantized(params)
               ? (float)(((const uint8_t *)tensor->data)[i] - params.zero_point) * params.scale
               : ((const float *)tensor->data)[i];
}

static void store_quantized(const Tensor *tensor, int64_t i, QuantParams params, float real) {
    if (!is_quantized(params)) {
        ((float *)tensor->data)[i] = real;
        return;
    }
    double quantized = real_clamp(real_round_small(real / params.scale) + params.zero_point, 0, UINT8_MAX);
    ((uint8_t *)tensor->data)[i] = isnan(quantized) ? 0 : (uint8_t)quantized;
}

/* ---- IntegerConv is ConvInteger, and then element by element ---- */

static Status call_conv_integer(const OpCall *call, Tensor *accumulators, size_t *scratch_bytes,
                                void *scratch) {
    Node node = *call->node;
    node.op = "ConvInteger";
    node.input_count = 4;
    const Tensor *in = call->inputs,
                 inputs[] = {in[0], in[1], in[DATA_ZERO_POINT_INPUT], in[WEIGHT_ZERO_POINT_INPUT]};
    OpCall inner = {&node, inputs, accumulators, .scratch = scratch};
    if (!scratch_bytes) return op_find(node.op)->run(&inner);
    TRY(op_find(node.op)->infer(&inner));
    *scratch_bytes = inner.scratch_bytes;
    return shape_check(&accumulators->shape);
}

static size_t accumulator_bytes(const Shape *shape) {
    return (size_t)round_up(shape_count(shape) * (int64_t)sizeof(int32_t), MEMORY_ALIGNMENT);
}

static Status infer_conv(OpCall *call) {
    Tensor accumulators;
    TRY(call_conv_integer(call, &accumulators, &call->scratch_bytes, NULL));
    Type type = type_of(quant_params_from_node(call->node, RESULT_QUANT));
    declare_output(call, 0, attribute_int(call->node, "raw", 0) ? INGOT_INT32 : type, accumulators.shape);
    call->scratch_bytes += accumulator_bytes(&accumulators.shape);
    return expect_shape(call, RESIDUAL_INPUT, accumulators.shape);
}

static Status run_conv(const OpCall *call) {
    const Tensor *output = &call->outputs[0], *residual = op_input(call, RESIDUAL_INPUT),
                 *bias = op_input(call, BIAS_INPUT);
    Tensor accumulators = {INGOT_INT32, output->shape,
                           output->type == INGOT_INT32 ? output->data : call->scratch};
    TRY(call_conv_integer(call, &accumulators, NULL,
                          (char *)call->scratch + accumulator_bytes(&accumulators.shape)));
    if (output->type == INGOT_INT32) return INGOT_OK;
    Epilogue epilogue = epilogue_from_node(call->node);
    QuantParams result = quant_params_from_node(call->node, RESULT_QUANT),
                added = quant_params_from_node(call->node, RESIDUAL_QUANT);
    int64_t filters = accumulators.shape.dims[1],
            pixels = shape_product(&accumulators.shape, 2, accumulators.shape.rank);
    for (int64_t map = 0; map < accumulators.shape.dims[0] * filters && !cancelled_after(pixels); map++) {
        double scale = tensor_get_real(&call->inputs[DATA_SCALE_INPUT], 0) *
                       tensor_get_real(&call->inputs[WEIGHT_SCALE_INPUT], map % filters);
        double shift = bias ? tensor_get_real(bias, map % filters) : 0;
        for (int64_t i = map * pixels; i < (map + 1) * pixels; i++) {
            float real = (float)(((const int32_t *)accumulators.data)[i] * scale + shift);
            float other = residual ? load_dequantized(residual, i, added) : 0;
            real = epilogue.residual_first ? activation_apply(&epilogue.activation, real + other)
                                           : activation_apply(&epilogue.activation, real) + other;
            store_quantized(output, i, result, real);
        }
    }
    return INGOT_OK;
}

/* ---- The elementwise ones ---- */

static Status infer_arithmetic(OpCall *call) {
    Shape shape;
    TRY(shape_broadcast(&call->inputs[0].shape, &call->inputs[1].shape, &shape));
    declare_output(call, 0, type_of(quant_params_from_node(call->node, RESULT_QUANT)), shape);
    return INGOT_OK;
}

static Status run_arithmetic(const OpCall *call) {
    const Tensor *output = &call->outputs[0];
    const char *op = attribute_string(call->node, "op", "Add");
    bool multiplies = strcmp(op, "Mul") == 0, subtracts = strcmp(op, "Sub") == 0;
    Activation activation = epilogue_from_node(call->node).activation;
    QuantParams operand_params[2], result = quant_params_from_node(call->node, RESULT_QUANT);
    int64_t strides[2][MAX_RANK], index[MAX_RANK] = {0}, position = 0;
    for (int i = 0; i < 2; i++) {
        operand_params[i] = quant_params_from_node(call->node, OPERAND_QUANT(i));
        shape_broadcast_strides(&call->inputs[i].shape, output->shape.rank, strides[i]);
    }
    do {
        float x[2];
        for (int i = 0; i < 2; i++) {
            int64_t offset = 0;
            for (int axis = 0; axis < output->shape.rank; axis++)
                offset += index[axis] * strides[i][axis];
            x[i] = load_dequantized(&call->inputs[i], offset, operand_params[i]);
        }
        float real = multiplies ? x[0] * x[1] : subtracts ? x[0] - x[1] : x[0] + x[1];
        store_quantized(output, position++, result, activation_apply(&activation, real));
    } while (shape_next_index(&output->shape, index));
    return INGOT_OK;
}

static Status infer_lookup(OpCall *call) {
    TRY(expect_type(call, 0, BYTE_TYPES));
    TRY(expect_type(call, 1, BYTE_TYPES));
    declare_output(call, 0, call->inputs[1].type, call->inputs[0].shape);
    return expect_shape(call, 1, (Shape){1, {LOOKUP_ENTRIES}});
}

static Status run_lookup(const OpCall *call) {
    const uint8_t *in = call->inputs[0].data, *table = call->inputs[1].data;
    uint8_t *out = call->outputs[0].data;
    for (int64_t i = 0, count = shape_count(&call->inputs[0].shape); i < count; i++)
        out[i] = table[in[i]];
    return INGOT_OK;
}

#define RESULT_ATTRIBUTES EPILOGUE_ATTRIBUTES " " RESULT_QUANT ":floats"

OP_FAMILY(integer) = {
    {INTEGER_CONV, 2, INTEGER_CONV_INPUTS, 1,
     KERNEL_ATTRIBUTES " raw:int " RESIDUAL_QUANT ":floats " RESULT_ATTRIBUTES, infer_conv, run_conv},
    {INTEGER_ARITHMETIC, 2, 2, 1, "op:string a_quant:floats b_quant:floats " RESULT_ATTRIBUTES,
     infer_arithmetic, run_arithmetic, .flags = OP_ELEMENTWISE},
    {LOOKUP, 2, 2, 1, NULL, infer_lookup, run_lookup},
    {0},
};
