/* From --start, --end, --split and --layout to an edited model. */
#pragma once

#include "runtime/file/engine_def.h"
#include "tools/options/options.h"

/* Reads the ONNX file and edits it. `aimed` receives the options as they apply to the edited inputs: one that
 * names a split input names each part, and --layout names each input that it has settled. Free those whether
 * or not this succeeds. Failures name the file. */
Status edits_read_model(const char *path, const Options *options, Graph **model, Options *aimed);

/* Declares the type and shape of each output for which the model lacks them, as it does after a cut. With
 * `fix_sizes`, free sizes are fixed too where no input has any. */
Status edits_declare_outputs(EngineDef *def, bool fix_sizes);

/* The N of an input that is called WHOLE_N, as the parts of a split one are; otherwise -1. */
int64_t split_part_number(const char *input, const char *whole);
