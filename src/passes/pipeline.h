/* The two pipelines of passes. */
#pragma once

#include "graph/graph.h"

/* Simplifies a model once, at build time. It stays standard ONNX and valid for every input shape: constants
 * are folded (but never made much larger, and never dequantized or widened) and batch norms join their
 * convolutions. */
Status passes_simplify_model(Graph *model);

/* Prepares a specialized graph (see specialize.h) for a back end. Afterwards every value still has its type
 * and shape, and wherever types and constants allow:
 *  - convolutions, transposed ones too, are FusedConv, and MatMul, Gemm and Einsum products are FusedMatMul;
 *  - the same on 8-bit codes are IntegerConv, and the tensors between those stay codes (ops/integer.h);
 *  - activations, normalizations and attention that were spelled out are single nodes;
 *  - whatever only rearranges elements is Reshape, Transpose, Slice, Expand or Concat. */
Status passes_optimize(Graph *graph);
