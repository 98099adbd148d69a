/* Ranges of reals, the integers that stand for them, and the nodes that convert between the two. */
#pragma once

#include "graph/graph.h"
#include "ops/quant_params.h"

/* It always includes 0. */
typedef struct Range {
    float low, high;
} Range;

static inline Range range_union(Range a, Range b) {
    return (Range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

/* Signed types are symmetric. */
QuantParams params_for_range(Range range, Type type);

/* The reals of its lowest and highest codes. */
Range params_range(QuantParams params);

int32_t params_quantize(QuantParams params, double real); /* the nearest, within the type */

/* The params of a QuantizeLinear or DequantizeLinear with one constant scale. False for other nodes, or NULL.
 */
bool params_of_node(const Node *node, QuantParams *params);

/* Both insert their nodes before `position`. The first adds a QuantizeLinear and a DequantizeLinear, and the
 * second a DequantizeLinear for the codes of `constant`, which is float32. */
Status qdq_add_pair(Graph *graph, Node *position, QuantParams params, Value *value, Value **rounded);
Status qdq_add_constant(Graph *graph, Node *position, QuantParams params, const Tensor *constant,
                        Value **rounded);
