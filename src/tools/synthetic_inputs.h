/* Made-up input tensors, for timing an engine and listing its layers. */
#pragma once

#include "tools/tool.h"

/* One for each input, in the call's region and in the shapes that `config` picks; with sample data if
 * `filled`, and otherwise none. */
Status inputs_from_shapes(ToolCall *call, const BuildConfig *config, const Engine *engine, bool filled,
                          Tensor **inputs);

/* Gives a tensor that has its type and shape some sample data. */
Status input_fill_sample(Tensor *input, uint64_t seed, Region *region);
