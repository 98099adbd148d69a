/* Activations, broadcasting arithmetic and float16 casts, in whatever order the operands already lie. */
#include "backend/cpu/methods/plane_loop.h"

typedef enum Job {
    COMPUTE,
    ACTIVATE,
    WIDEN,
    NARROW
} Job;

typedef struct Elementwise {
    Pieces pieces;
    Job job;
    Activation activation;
    Arithmetic arithmetic;
    int input_count;
} Elementwise;

static bool casts(const Node *node, Type from, Type to) {
    const Tensor *output = &node->outputs[0]->tensor;
    return node_is(node, "Cast") && node_input(node, 0)->tensor.type == from && output->type == to &&
           shape_count(&output->shape) > 0;
}

static bool recognize(const Node *node, Elementwise *work) {
    static const char *const names[] = {"Add",   "Sub",  "Mul", "Div", "Min", "Max",
                                        "PRelu", "Sqrt", "Exp", "Neg", "Abs", "Reciprocal"};
    *work = (Elementwise){.input_count = 1};
    if (casts(node, INGOT_FLOAT16, INGOT_FLOAT32))
        work->job = WIDEN;
    else if (casts(node, INGOT_FLOAT32, INGOT_FLOAT16))
        work->job = NARROW;
    else if (!node_input(node, 0) || !is_float_work(node))
        return false;
    else if (activation_from_node(node, &work->activation))
        work->job = ACTIVATE;
    if (work->job != COMPUTE) return true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!node_is(node, names[i])) continue;
        work->arithmetic = (Arithmetic)i;
        work->input_count = work->arithmetic < ARITHMETIC_SQRT ? 2 : 1;
        return node->input_count == work->input_count;
    }
    return false;
}

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    Elementwise work;
    return recognize(node, &work) && elements_lay_out(node, inputs, work.input_count, wanted);
}

static void compute_piece(const Step *step, const Queue *queue, const Plane *piece) {
    (void)queue;
    const Elementwise *work = step->state;
    const ElementwiseKernels *kernels = KERNELS(elementwise_kernels, step->tactic);
    switch (work->job) {
    case COMPUTE: kernels->compute(piece, work->arithmetic); break;
    case ACTIVATE: kernels->activate(piece, &work->activation); break;
    case WIDEN: kernels->widen(piece); break;
    case NARROW: kernels->narrow(piece); break;
    }
}

static Status prepare(Step *step) {
    Elementwise work;
    recognize(step->node, &work);
    work.pieces.work = compute_piece;
    TRY(elements_cut(step, work.input_count, &work.pieces));
    return KEEP_STATE(step, &work);
}

const CpuMethod elementwise_method = {{"elementwise", applies_if_laid_out, prepare, enqueue_pieces}, lay_out};
