/* The compute side of the roofline estimate: what a prepared step asks of the vector units. A method that
 * multiplies has its own model, Method.step_cycles. All counts are in the unit of Cost: the time of one
 * vector multiply-add at the processor's peak. */
#include <math.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/methods/methods.h"
#include "backend/describe.h"
#include "ops/fused.h"

enum {
    PER_MOVED_VECTOR = 3,      /* a load or a store with its addressing */
    PER_EXPONENTIAL = 20,      /* range reduction, a polynomial and a division */
    PER_REFERENCE_ELEMENT = 16 /* scalar code with index arithmetic, for each element and each multiply-add */
};

static bool has_exponential(const Node *node) {
    Activation activation = epilogue_from_node(node).activation;
    if (activation.kind == ACTIVATION_NONE && !activation_from_node(node, &activation))
        return node_is(node, "Softmax") || node_is(node, "Exp");
    return activation.kind > ACTIVATION_LEAKY && activation.kind != ACTIVATION_HARD_SIGMOID &&
           activation.kind != ACTIVATION_HARD_SWISH;
}

/* A pool loads a whole window for each result. */
static double moved_elements(const Step *step) {
    size_t axes;
    const int64_t *window = attribute_ints(step->node, "kernel_shape", &axes);
    double loads = (double)shape_count(&step->outputs[0].shape);
    for (size_t i = 0; window && i < axes; i++)
        loads *= (double)window[i];
    return fmax(loads, step_bytes(step) / sizeof(float));
}

double cpu_step_cost(const Step *step) {
    double lanes = KERNELS(gemm_kernels, step->tactic)->lanes, multiply_adds = step_flops(step) / 2;
    const Method *method = step->tactic->method;
    double cycles = method->is_reference  ? PER_REFERENCE_ELEMENT * (multiply_adds + moved_elements(step))
                    : method->step_cycles ? method->step_cycles(step, multiply_adds / lanes)
                                          : PER_MOVED_VECTOR * moved_elements(step) / lanes;
    if (has_exponential(step->node))
        cycles += PER_EXPONENTIAL * (double)shape_count(&step->outputs[0].shape) / lanes;
    return 2 * lanes * cycles;
}
