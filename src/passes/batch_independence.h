/* Proves that a graph treats the items of its batch independently, and makes the graph for one of them.
 *
 * Lowering the model again for a batch of one would not do: a model may compute with its batch size. */
#pragma once

#include "graph/graph.h"

/* `graph` is optimized. If all of its inputs start with the same size above 1, and each item of each output
 * depends only on that item of the inputs and on constants that are the same for all, `*item` is a graph for
 * one item and `*count` their number. Otherwise `*item` is NULL. */
Status graph_for_one_sample(const Graph *graph, Graph **item, int64_t *count);
