/* Ranges of reals, the integers that stand for them, and the nodes that convert between the two. */
#pragma once

#include "graph/graph.h"

/* It always includes 0. */
typedef struct Range {
    float low, high;
} Range;

static inline Range range_union(Range a, Range b) {
    return (Range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

/* The type has 8 or 16 bits. */
typedef struct Grid {
    Type type;
    float scale;
    int32_t zero_point;
} Grid;

/* Signed types are symmetric. */
Grid grid_for_range(Range range, Type type);

/* The reals of its lowest and highest codes. */
Range grid_reach(Grid grid);

int32_t grid_code(Grid grid, double real); /* the nearest, within the type */

/* The grid of a QuantizeLinear or DequantizeLinear with one constant scale. False for other nodes, or NULL.
 */
bool grid_of_node(const Node *node, Grid *grid);

/* Both insert their nodes before `position`. The first adds a QuantizeLinear and a DequantizeLinear, and the
 * second a DequantizeLinear for the codes of `constant`, which is float32. */
Status grid_add_pair(Graph *graph, Node *position, Grid grid, Value *value, Value **rounded);
Status grid_add_constant(Graph *graph, Node *position, Grid grid, const Tensor *constant, Value **rounded);
