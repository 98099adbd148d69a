/* The two pipelines of passes, which put the rules of canonical/, fuse/ and int8/ in order.
 *
 * "Lowering" is what turns a model into a back end's graph: specialize(), then passes_optimize(). */
#pragma once

#include "graph/graph.h"

/* Simplifies a model once, at build time. It stays standard ONNX and valid for every input shape: constants
 * are folded (but never made much larger, and never dequantized or widened) and batch norms join their
 * convolutions. */
Status passes_simplify_model(Graph *model);

/* Prepares a specialized graph (see specialize.h) for a back end. Afterwards every value still has its type
 * and shape, and wherever types and constants allow:
 *  - convolutions, transposed ones too, are FusedConv, and MatMul, Gemm and a like Einsum are FusedMatMul;
 *  - their quantized forms are IntegerConv, and the tensors between those stay in 8 bits (ops/integer.h);
 *  - activations, normalizations and attention that were spelled out are single nodes;
 *  - whatever only rearranges elements is Reshape, Transpose, Slice, Expand or Concat. */
Status passes_optimize(Graph *graph);

/* Folds what optimizing has left on constants, such as views, but for what is deferred to run time. */
Status passes_fold_leftovers(Graph *graph);
