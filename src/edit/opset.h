/* Opset downgrading, in two steps. The first leaves a graph that Ingot can still run, and so prove equal. */
#pragma once

#include "passes/rewrite/rewrite.h"

enum {
    LOWEST_OPSET = 11
};

/* In a specialized graph, spells out with older operators what `opset` lacks, as far as that can be done. */
Status opset_replace_operators(Graph *graph, int opset);

/* The first opset, from LOWEST_OPSET on, in which the node can be written. */
int opset_needed_by(const Node *node);

/* Gives each node its form in `opset`, after which the graph is only good for onnx_encode_at. Fails if a node
 * needs a later one. The graph need not be specialized. */
Status opset_respell(Graph *graph, int opset);

/* A LayerNormalization or RMSNormalization over `axes`, without its scale and bias. */
Value *emit_standardized(Rewrite *rewrite, const Node *norm, Value *x, const int64_t *axes, int axis_count);
