/* The options that say how outputs become predictions: --conf, --iou, --max-det, --top-k and --classes. */
#pragma once

#include "tools/tool.h"

/* Sets those members of `decoding`. The classes lie in the call's region. */
Status decoding_from_options(ToolCall *call, const Engine *engine, ingot_predict_options *decoding);
