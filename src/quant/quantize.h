/* Post-training quantization: from a float model to a QDQ model that has passed an accuracy check.
 * docs/int8.md describes the steps. */
#pragma once

#include "quant/config.h"
#include "runtime/file/engine_def.h"

/* Whether the model computes with integers already, or says where to. */
bool model_is_quantized(const Graph *model);

/* Replaces the engine definition's model, which needs its shapes, recipes and decoder, and sets its
 * int8_report. If the limit cannot be met, this is INGOT_LIMIT_MISSED. */
Status quantize(const QuantConfig *config, const QuantPolicy *policy, EngineDef *def);
