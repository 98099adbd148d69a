/* The tensors that a tool feeds to an engine: one for each input, in the call's region. */
#pragma once

#include "data/samples/samples.h"
#include "tools/tool.h"

/* From the files in --input and among the sources. Arrays get the inputs' types where no meaning is lost, and
 * a batch axis if they lack it. */
Status inputs_from_files(ToolCall *call, const Engine *engine, Tensor **inputs);

/* From one file for each input, into `region`. Any but a .npy or .npz file is taken to be raw. */
Status inputs_from_list(const Engine *engine, const char *const *files, Region *region, Tensor **inputs);

/* In the shapes that the options pick; with sample data if `filled`, and otherwise none. */
Status inputs_from_shapes(ToolCall *call, const BuildConfig *config, const Engine *engine, bool filled,
                          Tensor **inputs);

/* Gives a tensor that has its type and shape some sample data. */
Status input_fill_sample(Tensor *input, uint64_t seed, Region *region);
