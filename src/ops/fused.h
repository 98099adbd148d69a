/* Ingot's own operators, in float32. Lowering makes them; a model never holds one.
 *
 *   FusedConv(X, W, bias?, residual?)    Conv with two spatial axes, constant W and bias, and an epilogue
 *   FusedMatMul(A, B, bias?, residual?)  MatMul of operands of rank 2 or more, a constant bias[N], and an
 *                                        epilogue
 *   FusedAttention(Q, Kt, V, mask?)      softmax(scale * Q Kt + mask) V, for Q [..., M, D], Kt [..., D, N]
 *                                        and V [..., N, E] with equal leading axes; the mask broadcasts to
 *                                        [..., M, N]. `scale` is a float attribute, by default 1
 *   Deferred(X)                          a copy of a constant of any type, made at run time; no pass folds
 * it, and so none folds what reads it
 *
 * A residual has the output's shape. */
#pragma once

#include "ops/activation.h"

#define FUSED_CONV "ingot.FusedConv"
#define FUSED_MATMUL "ingot.FusedMatMul"
#define FUSED_ATTENTION "ingot.FusedAttention"
#define DEFERRED "ingot.Deferred"

enum {
    BIAS_INPUT = 2,
    RESIDUAL_INPUT = 3
};

/* What happens to the accumulator after its bias. */
typedef struct Epilogue {
    Activation activation;
    bool residual_first; /* activation(sum + residual), as in ResNet; otherwise activation(sum) + residual */
} Epilogue;

/* An epilogue is kept in the node's attributes; without them it does nothing. */
#define EPILOGUE_ATTRIBUTES                                                                                  \
    "activation:string activation_alpha:float activation_beta:float residual_first:int"
bool has_epilogue(const Node *node); /* an activation or a residual */
Epilogue epilogue_from_node(const Node *node);
Status epilogue_to_node(Graph *graph, Node *node, const Epilogue *epilogue);
