/* Constant folding that does not inflate the model, and removal of Identity and Dropout. Needs no shapes. */
#include "ops/fused.h"
#include "ops/work.h"
#include "passes/canonical/rules.h"

enum {
    FREE_GROWTH_BYTES = 16384, /* what folding one node may add to a model */
    LARGE_BYTES = 16 << 20     /* past this only the largest input counts, or a chain could keep doubling */
};

static void remove_identity(Rewrite *rewrite, Node *node) {
    replace_node(rewrite, node, node_input(node, 0));
}

static bool is_false(const Value *flag) {
    return value_is_constant(flag) && shape_count(shape_of(flag)) == 1 &&
           tensor_get_integer(&flag->tensor, 0) == 0;
}

static void remove_dropout(Rewrite *rewrite, Node *node) {
    const Value *training = node_input(node, 2);
    if (only_first_output_is_used(node) && (!training || is_false(training))) remove_identity(rewrite, node);
}

/* Reference kernels do not compute in float16, and quantized weights must stay recognizable as such. */
static bool may_fold(const Node *node) {
    if (!inputs_are_constant(node) || node_is(node, "If") || node_is(node, "DequantizeLinear")) return false;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && node_input(node, i)->tensor.type == INGOT_FLOAT16) return false;
    return true;
}

static bool is_worth_storing(const OpCall *call) {
    size_t total = 0, largest = LARGE_BYTES;
    for (int i = 0; i < call->node->input_count; i++) {
        size_t bytes = op_input(call, i) ? tensor_bytes(&call->inputs[i]) : 0;
        total += bytes;
        if (bytes > largest) largest = bytes;
    }
    size_t room = FREE_GROWTH_BYTES + (total < largest ? total : largest);
    for (int i = 0; i < call->node->output_count; i++) {
        const Tensor *output = &call->outputs[i];
        if (output->type == INGOT_FLOAT16 && !node_is(call->node, "Cast")) return false;
        if (tensor_bytes(output) > room) return false;
        room -= tensor_bytes(output);
    }
    return true;
}

static void fold_constants(Rewrite *rewrite, Node *node) {
    OpCall call;
    if (!may_fold(node) || !rewrite_call(rewrite, node, &call)) return;
    if (!folding_budget_charge(rewrite->budget, rewrite->graph, node_shape_work(node))) return;
    /* A node that its shape rule refuses is reported by lowering, which may yet widen its types. */
    if (op_infer(op_find(node->op), &call) != INGOT_OK || !is_worth_storing(&call)) return;
    if (folding_budget_charge(rewrite->budget, rewrite->graph, folding_work(node, &call.outputs[0].shape)))
        succeeded(rewrite, node_fold(rewrite->graph, node));
}

const Rule folding_rules[] = {
    {"Identity", remove_identity},
    {"Dropout", remove_dropout},
    {NULL, fold_constants},
    {0},
};

/* Specializing has left such a node to run time. Other rules fold whatever they emit on constants, so its
 * first operand is hidden from them. The second, its weights, can still be packed for a fast kernel. */
static void defer(Rewrite *rewrite, Node *node) {
    if (!inputs_are_constant(node) || node_is(node, "DequantizeLinear")) return;
    if (op_find(node->op)->shape_reads & READS(0)) return;
    if (folding_work(node, shape_of(node->outputs[0])) <= FREE_FOLDING_WORK) return;
    Value *copy = emit_unary(rewrite, DEFERRED, node_input(node, 0));
    if (copy) use_set(&node->inputs[0], copy);
}

const Rule deferring_rules[] = {{NULL, defer}, {0}};
