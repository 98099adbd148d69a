/* What a graph goes through before it runs on a GPU. */
#pragma once

#include "backend/gpu/spec.h"

enum {
    MAX_CHAIN_INPUTS = WALK_OPERANDS - 1
};

/* Puts every elementwise operator that has a formula into a chain, if only one of its own. */
Status fuse_elementwise(Graph *graph);

/* Makes float16 the type of each value for which that is safe. Kernels convert as they load and store. */
Status convert_to_fp16(Graph *graph);
