/* Between float16 and float32 models. Both edits keep the types of the inputs and outputs. */
#pragma once

#include "graph/graph.h"

/* Stores the large weights of convolutions and matmuls as float16, behind a Cast that planning folds.
 * Weights that float16 would overflow or blur stay as they are. `*count` is how many tensors were changed. */
Status fp16_narrow_weights(Graph *model, size_t *count);

/* Makes a float16 model compute in float32, as its plans would, so that it can be quantized. */
Status fp16_widen_model(Graph *model);
