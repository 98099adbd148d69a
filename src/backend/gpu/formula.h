/* Code generation for fused elementwise operators: they become expressions in a kernel's C, in which every
 * value is a float. */
#pragma once

#include "backend/gpu/spec.h"

/* Whether a chain's kernel can compute the node. */
bool node_has_formula(const Node *node);

/* Defines FORMULA(result) for kernels/map.cl. */
void spec_formula(Spec *spec, const Graph *body);
