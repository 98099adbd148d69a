/* Settling what a model's outputs mean, once, before it runs. The user's word comes first, then the graph's
 * structure, then the metadata. A shape alone is no evidence: where two readings fit, this asks. */
#pragma once

#include "vision/decode/decode.h"
#include "vision/ultralytics.h"

/* Completes a decoder that has a task and whatever else the user stated. `model` is specialized where it can
 * be. Of `outputs` only the types and shapes are read, and a size that depends on the data may be UNKNOWN.
 * Questions, and outputs that do not fit, are INGOT_BAD_OPTION. */
Status decoder_identify(Decoder *decoder, const Graph *model, const UltralyticsFacts *facts,
                        const Tensor *outputs, int64_t input_height, int64_t input_width);
