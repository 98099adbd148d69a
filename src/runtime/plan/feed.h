/* From frames to the tensors that a model reads. */
#pragma once

#include "runtime/plan/stream.h"
#include "vision/preprocess/preprocess.h"

/* What one input of the model is made from. A zeroed feed leaves its tensor as it is. */
typedef struct Feed {
    Preprocess job;     /* for the first frame */
    size_t frame_count; /* one for each item of the batch, or one for all */
    size_t frame_bytes; /* from each frame to the next */
} Feed;

/* Where a frame of this size lands, and the input's shape for it: the opt shape with the smallest batch, and
 * with less padding where the recipe and the range allow. */
Status feed_place(const InputSpec *spec, int32_t height, int32_t width, Placement *placement, Shape *shape);

/* Plans to make input `index` from one frame. `input` gets its type and shape. */
Status feed_from_frame(const EngineDef *def, size_t index, const ingot_frame *frame, Feed *feed,
                       Tensor *input);

/* The same for each of a caller's tensors, which have passed ports_check_given.
 * Both arrays are in `region`. */
Status feeds_from_tensors(const EngineDef *def, const Tensor *given, Region *region, Feed **feeds,
                          Tensor **inputs);

/* For a FrameSource whose context is the feeds. Items beyond the frames are copies of the first. */
Preprocess feeds_job(const void *feeds, size_t input, size_t item);

/* Runs the recipes into the stream's staging memory, and points the inputs there. */
Status feeds_fill(const Feed *feeds, Tensor *inputs, size_t count, Stream *stream);
