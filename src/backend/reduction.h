/* The axes and strides of ReduceSum and its kin, as both back ends walk them. */
#pragma once

#include "backend/walk.h"
#include "graph/graph.h"

/* Sets an AXIS_BIT for each reduced axis. False if those are not known yet. */
bool reduction_axes(const Node *node, unsigned *axes);

/* The output in the input's shape, with strides of 0 on the reduced axes. */
View reduction_output(const View *output, const Shape *input, unsigned axes);
