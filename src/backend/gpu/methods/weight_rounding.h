/* Rounding weights for GEMMs in float16 or TF32, which keep 11 bits of each operand. */
#pragma once

#include <stdint.h>

/* Rounds one filter's weights, [channel][tap], to 11 bits, and returns the scale that its accumulators then
 * need. Weights that have no more bits than that stay as they are. */
float round_filter(float *weights, int64_t channels, int64_t taps);
