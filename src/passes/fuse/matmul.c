/* MatMul and Gemm become FusedMatMul. */
#include "ops/fused.h"
#include "passes/fuse/rules.h"

static Value *emit_row(Rewrite *rewrite, Value *vector) {
    return emit_reshape(rewrite, vector, &(Shape){2, {1, shape_of(vector)->dims[0]}});
}

/* A vector is a row on the left and a column on the right. */
static void lower_matmul(Rewrite *rewrite, Node *node) {
    Value *a = node_input(node, 0), *b = node_input(node, 1);
    if (!holds_floats(a) || !holds_floats(b)) return;
    if (rank_of(a) == 1) a = emit_row(rewrite, a);
    if (rank_of(b) == 1) b = emit_reshape(rewrite, b, &(Shape){2, {shape_of(b)->dims[0], 1}});
    Value *y = emit_binary(rewrite, FUSED_MATMUL, a, b);
    replace_node(rewrite, node, emit_reshape(rewrite, y, shape_of(node->outputs[0])));
}

static void lower_gemm(Rewrite *rewrite, Node *node) {
    Value *a = node_input(node, 0), *b = node_input(node, 1);
    if (!holds_floats(a) || !holds_floats(b)) return;
    if (rank_of(a) == 1)
        a = emit_row(rewrite, a);
    else if (attribute_int(node, "transA", 0))
        a = emit_swap(rewrite, a);
    if (attribute_int(node, "transB", 0)) b = emit_swap(rewrite, b);
    replace_node(rewrite, node, emit_gemm_tail(rewrite, node, emit_binary(rewrite, FUSED_MATMUL, a, b)));
}

const Rule matmul_rules[] = {
    {"MatMul", lower_matmul},
    {"Gemm", lower_gemm},
    {0},
};
