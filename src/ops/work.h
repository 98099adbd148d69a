/* About how much a node has to do: the elements that it reads and writes, and the terms of its sums. That
 * bounds constant folding, and says how often a running layer looks for a cancellation. */
#pragma once

#include "ops/op.h"

/* For a node whose inputs have their shapes, and whose first output has the shape `result`. */
double node_work(const Node *node, const Shape *result);

/* The part of that which the shape rule does too. It needs only the inputs. */
double node_shape_work(const Node *node);
