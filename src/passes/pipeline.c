#include "passes/pipeline.h"

#include "passes/canonical/rules.h"
#include "passes/fuse/rules.h"
#include "passes/int8/rules.h"

Status passes_simplify_model(Graph *model) {
    graph_remove_dead(model);
    TRY(rewrite_graph(model, false, folding_rules));
    TRY(rewrite_graph(model, false, affine_rules));
    graph_remove_dead(model);
    return INGOT_OK;
}

#define SWEEP(graph, ...) sweep(graph, (const Rule *const[]){__VA_ARGS__, NULL})

static Status sweep(Graph *graph, const Rule *const *tables) {
    for (; *tables; tables++)
        TRY(rewrite_graph(graph, true, *tables));
    return INGOT_OK;
}

static Status propagate_qdq(Graph *graph) {
    TRY(rewrite_graph_backwards(graph, quantize_hoisting_rules));
    TRY(SWEEP(graph, dequantize_sinking_rules));
    return merge_duplicates(graph);
}

Status passes_optimize(Graph *graph) {
    graph_remove_dead(graph);

    /* One spelling for each thing, so that the patterns below have few forms to know. */
    TRY(SWEEP(graph, deferring_rules, folding_rules, noop_rules, einsum_rules, gather_and_tile_rules,
              view_rules, arithmetic_rules, broadcast_rules, pooling_rules));
    TRY(merge_duplicates(graph));

    TRY(SWEEP(graph, explicit_integer_rules, unsigned_rules));
    TRY(propagate_qdq(graph));
    TRY(SWEEP(graph, dequantized_layer_rules, leftover_weight_rules, deferring_rules));

    TRY(SWEEP(graph, activation_rules, normalization_rules, attention_rules, small_operand_rules));

    /* Scales join weights while a transposed convolution still has its own channels, and before an
     * epilogue comes between the two. */
    TRY(SWEEP(graph, convolution_rules, matmul_rules, affine_rules, lone_batch_norm_rules));
    TRY(SWEEP(graph, conv_before_resize_rules, pointwise_merge_rules));
    TRY(SWEEP(graph, transposed_convolution_rules, view_rules, epilogue_rules));
    TRY(rewrite_graph_backwards(graph, slice_pushdown_rules));

    /* By now, windows have taken the padding that they can. */
    TRY(SWEEP(graph, pad_rules, separable_max_pool_rules));
    TRY(propagate_qdq(graph));
    TRY(SWEEP(graph, integer_epilogue_rules, concat_rules, view_rules));
    graph_remove_dead(graph);
    return INGOT_OK;
}

Status passes_fold_leftovers(Graph *graph) {
    FOR_EACH_NODE (node, graph)
        if (inputs_are_constant(node)) TRY(node_fold(graph, node));
    return INGOT_OK;
}
