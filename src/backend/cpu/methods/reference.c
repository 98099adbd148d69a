/* Runs any step with its operator's reference kernel; the tactic is called `plain`. Operands that are not
 * dense pass through the workspace, so this is the oracle for every other tactic, whatever layout that one
 * asked for. */
#include "backend/cpu/methods/methods.h"

typedef struct ReferenceStep {
    const Op *op;          /* NULL for a copy */
    size_t *staged;        /* each operand's offset in the workspace, or 0 if it is used where it lies */
    size_t scratch_offset; /* after the operands' Tensors, which come first */
    size_t scratch_bytes;
} ReferenceStep;

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    (void)tactic, (void)step, (void)cost; /* the workspace is only known once the shape rule has been asked */
    return true;
}

static Status find_scratch_bytes(Step *step, ReferenceStep *reference) {
    reference->scratch_bytes = step->node->scratch_bytes;
    if (!reference->op || !node_can_infer(step->node)) return INGOT_OK;
    OpCall call;
    TRY(op_call_from_node(&step->memory, step->node, &call));
    TRY(op_infer(reference->op, &call));
    reference->scratch_bytes = call.scratch_bytes;
    return call.scratch_bytes < PTRDIFF_MAX / 2
               ? INGOT_OK
               : FAIL(INGOT_OUT_OF_MEMORY, "node '%s' needs too much memory", node_label(step->node));
}

static Status prepare(Step *step) {
    ReferenceStep reference = {op_find(step->node->op),
                               REGION_NEW(&step->memory, size_t, (size_t)step_operand_count(step))};
    TRY_ALLOC(reference.staged);
    TRY(find_scratch_bytes(step, &reference));
    size_t bytes = 0;
    carve(&bytes, step_operand_count(step), sizeof(Tensor));
    reference.scratch_offset = carve(&bytes, (int64_t)reference.scratch_bytes, 1);
    for (int i = 0; i < step_operand_count(step); i++) {
        const View *view = step_operand(step, i);
        if (view_allows(view, (Access){ACCESS_DENSE})) continue;
        if (bytes > PTRDIFF_MAX / 2)
            return FAIL(INGOT_OUT_OF_MEMORY, "node '%s' needs too much memory", node_label(step->node));
        reference.staged[i] = carve(&bytes, shape_count(&view->shape), ingot_type_size(view->type));
    }
    step->cost.shared_bytes = bytes;
    return KEEP_STATE(step, &reference);
}

typedef struct ReferenceCall {
    const Op *op;
    OpCall call;
    Status status;
} ReferenceCall;

static void call_kernel(void *context, int64_t task, int thread) {
    (void)task, (void)thread;
    ReferenceCall *call = context;
    call->status = op_run(call->op, &call->call);
}

static Status enqueue(const Step *step, Queue *queue) {
    const ReferenceStep *reference = step->state;
    char *workspace = cpu_shared_workspace(queue);
    Tensor *tensors = (Tensor *)workspace;
    int inputs = step->node->input_count;
    for (int i = 0; i < step_operand_count(step); i++) {
        const View *view = step_operand(step, i);
        tensors[i] =
            (Tensor){view->type, view->shape,
                     reference->staged[i] ? workspace + reference->staged[i] : cpu_data(queue, view)};
        if (i < inputs && reference->staged[i]) TRY(cpu_queue_read(queue, view, tensors[i].data));
    }
    if (!reference->op) return cpu_queue_write(queue, &step->outputs[0], tensors[0].data);
    ReferenceCall call = {reference->op,
                          {step->node, tensors, tensors + inputs, reference->scratch_bytes,
                           workspace + reference->scratch_offset}};
    /* The pool flushes denormals, as for every other step. A kernel that must agree with what its shape rule
     * made of the data sees them as that did. */
    if (reference->op->shape_reads)
        call_kernel(&call, 0, 0);
    else
        pool_run(NULL, call_kernel, &call, 1);
    TRY(call.status);
    for (int i = inputs; i < step_operand_count(step); i++)
        if (reference->staged[i]) TRY(cpu_queue_write(queue, step_operand(step, i), tensors[i].data));
    return INGOT_OK;
}

const CpuMethod reference_method = {{"plain", applies, prepare, enqueue, .is_reference = true}};
