/* How much work one pass may spend on folding constants. A few bytes of a model can describe hours of it. */
#pragma once

#include "graph/graph.h"

/* Work is in the unit of ops/work.h. As little as this, which arithmetic on shapes takes, is not counted. */
#define FREE_FOLDING_WORK 1024

/* Start from zeros. The limit grows with the constants that the graph has at the first charge, so weights of
 * any size can be cast, dequantized and transposed. */
typedef struct FoldingBudget {
    double limit, spent;
} FoldingBudget;

/* False, and nothing is charged, if too little is left. */
bool folding_budget_charge(FoldingBudget *budget, const Graph *graph, double work);

/* What node_fold() would do, if the node's first output has the shape `result`. */
double folding_work(const Node *node, const Shape *result);
