#include "backend/gpu/methods/methods.h"

/* Kernels index with 32 bits, and may look a little past either end before they check. */
#define MAX_INDEX (INT32_MAX / 2)

static const GpuMethod *method_of(const Tactic *tactic) {
    return (const GpuMethod *)tactic->method;
}

static bool can_be_indexed(const View *view) {
    int64_t lowest, highest;
    view_extent(view, &lowest, &highest);
    return shape_count(&view->shape) <= MAX_INDEX && highest - lowest <= MAX_INDEX;
}

bool gpu_applies(const Tactic *tactic, const Step *step, Cost *cost) {
    const GpuMethod *method = method_of(tactic);
    Access wanted[MAX_OPERANDS + 1];
    if (!node_suits_kernels(step->node) || !method->lay_out(step->node, step->inputs, wanted)) return false;
    for (int i = 0; i < step->node->input_count; i++)
        if (step_input(step, i) && !can_be_indexed(&step->inputs[i])) return false;
    return can_be_indexed(&step->outputs[0]) && (!method->estimate || method->estimate(tactic, step, cost));
}

Status gpu_prepare(Step *step) {
    GpuStep *state = REGION_NEW(&step->memory, GpuStep, 1);
    TRY_ALLOC(step->state = state);
    Spec spec = spec_begin((GpuDevice *)step->tactic->device, step, state);
    method_of(step->tactic)->specify(&spec);
    TRY_IN(spec_end(&spec), "node '%s'", node_label(step->node));
    return INGOT_OK;
}

void gpu_unprepare(Step *step) {
    if (step->state) gpu_step_release((GpuDevice *)step->tactic->device, step->state);
}
