/* From frames to predictions. */
#pragma once

#include "runtime/engine.h"
#include "vision/decode/decode.h"

/* Fails unless this many frames, and nothing else, can run the engine. */
Status predict_check_frames(const Engine *engine, size_t frame_count);

/* Decodes into a result that has no predictions yet. */
Status decode_into_result(const DecodeJob *job, ingot_result *result);
