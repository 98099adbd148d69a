/* Weights for products in float16 or TF32, which keep 11 bits of each factor. */
#pragma once

#include <stdint.h>

/* Rounds one filter's weights, [channel][tap], to 11 bits, and returns the scale that its sums then need.
 * Weights that have no more bits than that stay as they are. */
float round_filter(float *weights, int64_t channels, int64_t taps);
