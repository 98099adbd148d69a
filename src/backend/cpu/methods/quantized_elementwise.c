/* Quantizing, dequantizing, tables and arithmetic on codes, in whatever order the operands already lie. */
#include <string.h>

#include "backend/cpu/methods/plane_loop.h"

typedef struct Codes {
    Pieces pieces;
    int input_count;
    Arithmetic arithmetic;
    Activation activation;
    QuantParams codings[PLANE_OPERANDS];
} Codes;

static void quantize(const Step *step, const Queue *queue, const Plane *piece) {
    QuantParams coding = step_coding(step, queue, 1);
    KERNELS(code_kernels, step->tactic)
        ->quantize(piece, step->outputs[0].type, coding.scale, coding.zero_point);
}

static void dequantize(const Step *step, const Queue *queue, const Plane *piece) {
    QuantParams coding = step_coding(step, queue, 1);
    KERNELS(code_kernels, step->tactic)
        ->dequantize(piece, step->inputs[0].type, coding.scale, coding.zero_point);
}

static void look_up(const Step *step, const Queue *queue, const Plane *piece) {
    KERNELS(code_kernels, step->tactic)->look_up(piece, cpu_data(queue, &step->inputs[1]));
}

static void compute(const Step *step, const Queue *queue, const Plane *piece) {
    (void)queue;
    const Codes *work = step->state;
    KERNELS(code_kernels, step->tactic)->compute(piece, work->arithmetic, &work->activation, work->codings);
}

/* With one float32 scale. */
static bool converts(const Node *node, const Value *reals, const Value *codes) {
    const Tensor *scale = &node_input(node, 1)->tensor;
    Type type = codes->tensor.type;
    return reals->tensor.type == INGOT_FLOAT32 && scale->type == INGOT_FLOAT32 &&
           shape_count(&scale->shape) == 1 &&
           attribute_int(node, "precision", INGOT_FLOAT32) == INGOT_FLOAT32 &&
           (type == INGOT_UINT8 || type == INGOT_UINT16 || type == INGOT_INT16);
}

static bool recognize(const Node *node, Codes *work) {
    *work = (Codes){.input_count = 1};
    if (node_is(node, LOOKUP)) {
        work->pieces.work = look_up;
    } else if (node_is(node, "QuantizeLinear") && converts(node, node_input(node, 0), node->outputs[0])) {
        work->pieces.work = quantize;
    } else if (node_is(node, "DequantizeLinear") && converts(node, node->outputs[0], node_input(node, 0))) {
        work->pieces.work = dequantize;
    } else if (node_is(node, INTEGER_ARITHMETIC)) {
        const char *op = attribute_string(node, "op", "Add");
        *work = (Codes){{compute},
                        2,
                        strcmp(op, "Mul") == 0   ? ARITHMETIC_MUL
                        : strcmp(op, "Sub") == 0 ? ARITHMETIC_SUB
                                                 : ARITHMETIC_ADD,
                        epilogue_from_node(node).activation,
                        {quant_params_from_node(node, RESULT_QUANT),
                         quant_params_from_node(node, OPERAND_QUANT(0)),
                         quant_params_from_node(node, OPERAND_QUANT(1))}};
    }
    return work->pieces.work && shape_count(&node->outputs[0]->tensor.shape) > 0;
}

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    Codes work;
    return recognize(node, &work) && elements_lay_out(node, inputs, work.input_count, wanted);
}

static Status prepare(Step *step) {
    Codes work;
    recognize(step->node, &work);
    TRY(elements_cut(step, work.input_count, &work.pieces));
    return KEEP_STATE(step, &work);
}

const CpuMethod codes_method = {{"codes", applies_if_laid_out, prepare, enqueue_pieces}, lay_out};
