/* Decoders that no graph has settled: those of ingot_decode without `scores`, and of version 1 engines whose
 * graph does not tell. The values are then the only evidence, and count only where they prove something. */
#pragma once

#include "vision/decode/decode.h"

/* Sets what the scores are, or asks. Fails if the best object shows that the head is not the model's.
 * `decoder` is the job's own. */
Status settle_by_values(Decoder *decoder, const DecodeJob *job);
