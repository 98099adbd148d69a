/* Proves that a graph treats the samples of its batch independently, and makes the graph for one of them.
 *
 * Lowering the model again for a batch of one would not do: a model may compute with its batch size. */
#pragma once

#include "graph/graph.h"

/* `graph` is optimized. If all of its inputs start with the same size above 1, and each sample of each output
 * depends only on that sample of the inputs and on constants that are the same for all, `*sample` is a graph
 * for one sample and `*count` their number. Otherwise `*sample` is NULL. */
Status graph_for_one_sample(const Graph *graph, Graph **sample, int64_t *count);
