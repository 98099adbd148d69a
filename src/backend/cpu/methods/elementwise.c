/* Activations, broadcasting arithmetic and float16 casts, in whatever order the operands already lie. */
#include "backend/cpu/methods/plane_loop.h"

typedef enum ElementwiseKind {
    COMPUTE,
    ACTIVATE,
    WIDEN,
    NARROW
} ElementwiseKind;

typedef struct Elementwise {
    PlaneLoop loop;
    ElementwiseKind kind;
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
        work->kind = WIDEN;
    else if (casts(node, INGOT_FLOAT32, INGOT_FLOAT16))
        work->kind = NARROW;
    else if (!node_input(node, 0) || !is_float_work(node))
        return false;
    else if (activation_from_node(node, &work->activation))
        work->kind = ACTIVATE;
    if (work->kind != COMPUTE) return true;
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

static void compute_chunk(const Step *step, const Queue *queue, const Plane *chunk) {
    (void)queue;
    const Elementwise *work = step->state;
    const ElementwiseKernels *kernels = KERNELS(elementwise_kernels, step->tactic);
    switch (work->kind) {
    case COMPUTE: kernels->compute(chunk, work->arithmetic); break;
    case ACTIVATE: kernels->activate(chunk, &work->activation); break;
    case WIDEN: kernels->widen(chunk); break;
    case NARROW: kernels->narrow(chunk); break;
    }
}

static Status prepare(Step *step) {
    Elementwise work;
    recognize(step->node, &work);
    work.loop.work = compute_chunk;
    TRY(elements_cut(step, work.input_count, &work.loop));
    return KEEP_STATE(step, &work);
}

const CpuMethod elementwise_method = {{"elementwise", applies_if_laid_out, prepare, enqueue_plane_loop},
                                      lay_out};
