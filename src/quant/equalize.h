/* Cross-layer equalization. Channels share one scale when they are quantized, so a weak one gets few levels.
 * Where only ReLUs, sums and pools lie between layers, a channel can be made stronger in the weights that
 * write it and weaker in those that read it, and the model computes the same. */
#pragma once

#include "quant/observe.h"

/* Edits the model's weights, and the extents to match. Values that change lose their names. */
Status equalize_layers(const Observations *observations);
