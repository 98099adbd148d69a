/* QuantizeLinear, DequantizeLinear, lookup tables and quantized arithmetic, in whatever order the operands
 * already lie. The tactic is called `codes`. */
#include <string.h>

#include "backend/cpu/methods/plane_loop.h"

typedef struct QuantizedElementwise {
    PlaneLoop loop;
    int input_count;
    Arithmetic arithmetic;
    Activation activation;
    QuantParams quants[PLANE_OPERANDS];
} QuantizedElementwise;

static void quantize(const Step *step, const Queue *queue, const Plane *chunk) {
    QuantParams quant = step_quant_params(step, queue, 1);
    KERNELS(quantized_kernels, step->tactic)
        ->quantize(chunk, step->outputs[0].type, quant.scale, quant.zero_point);
}

static void dequantize(const Step *step, const Queue *queue, const Plane *chunk) {
    QuantParams quant = step_quant_params(step, queue, 1);
    KERNELS(quantized_kernels, step->tactic)
        ->dequantize(chunk, step->inputs[0].type, quant.scale, quant.zero_point);
}

static void look_up(const Step *step, const Queue *queue, const Plane *chunk) {
    KERNELS(quantized_kernels, step->tactic)->look_up(chunk, cpu_data(queue, &step->inputs[1]));
}

static void compute(const Step *step, const Queue *queue, const Plane *chunk) {
    (void)queue;
    const QuantizedElementwise *work = step->state;
    KERNELS(quantized_kernels, step->tactic)
        ->compute(chunk, work->arithmetic, &work->activation, work->quants);
}

/* With one float32 scale. */
static bool converts(const Node *node, const Value *floats, const Value *quantized) {
    const Tensor *scale = &node_input(node, 1)->tensor;
    Type type = quantized->tensor.type;
    return floats->tensor.type == INGOT_FLOAT32 && scale->type == INGOT_FLOAT32 &&
           shape_count(&scale->shape) == 1 &&
           attribute_int(node, "precision", INGOT_FLOAT32) == INGOT_FLOAT32 &&
           (type == INGOT_UINT8 || type == INGOT_UINT16 || type == INGOT_INT16);
}

static bool recognize(const Node *node, QuantizedElementwise *work) {
    *work = (QuantizedElementwise){.input_count = 1};
    if (node_is(node, LOOKUP)) {
        work->loop.work = look_up;
    } else if (node_is(node, "QuantizeLinear") && converts(node, node_input(node, 0), node->outputs[0])) {
        work->loop.work = quantize;
    } else if (node_is(node, "DequantizeLinear") && converts(node, node->outputs[0], node_input(node, 0))) {
        work->loop.work = dequantize;
    } else if (node_is(node, INTEGER_ARITHMETIC)) {
        const char *op = attribute_string(node, "op", "Add");
        *work = (QuantizedElementwise){{compute},
                                       2,
                                       strcmp(op, "Mul") == 0   ? ARITHMETIC_MUL
                                       : strcmp(op, "Sub") == 0 ? ARITHMETIC_SUB
                                                                : ARITHMETIC_ADD,
                                       epilogue_from_node(node).activation,
                                       {quant_params_from_node(node, RESULT_QUANT),
                                        quant_params_from_node(node, OPERAND_QUANT(0)),
                                        quant_params_from_node(node, OPERAND_QUANT(1))}};
    }
    return work->loop.work && shape_count(&node->outputs[0]->tensor.shape) > 0;
}

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    QuantizedElementwise work;
    return recognize(node, &work) && elements_lay_out(node, inputs, work.input_count, wanted);
}

static Status prepare(Step *step) {
    QuantizedElementwise work;
    recognize(step->node, &work);
    TRY(elements_cut(step, work.input_count, &work.loop));
    return KEEP_STATE(step, &work);
}

const CpuMethod quantized_elementwise_method = {{"codes", applies_if_laid_out, prepare, enqueue_plane_loop},
                                                lay_out};
