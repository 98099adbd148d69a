/* Assembles a model's inputs, sample by sample, from frames to preprocess and tensors to copy. */
#pragma once

#include "runtime/file/engine_def.h"
#include "vision/preprocess/preprocess.h"

typedef struct FeedSample {
    Preprocess preprocess;
    const void *tensor; /* if not NULL, the sample itself, and there is no frame */
} FeedSample;

/* What one input is assembled from. A zeroed feed means that the caller's tensor is read in place. */
typedef struct Feed {
    FeedSample *samples;
    size_t count;
    size_t batch; /* of the input; samples beyond `count` are copies of the first */
} Feed;

/* Where a frame of this size lands, and the input's shape for it: the opt shape with the smallest batch, and
 * with the size that a fit gives, or less padding where the recipe and the range allow. */
Status feed_place(const InputSpec *spec, int32_t height, int32_t width, Placement *placement, Shape *shape);

/* The feed that makes input `index` from one frame, in `region`. `input` gets its type and shape. */
Status feed_from_frame(const EngineDef *def, size_t index, const ingot_frame *frame, Region *region,
                       Feed *feed, Tensor *input);

/* The same for each of a caller's tensors, which have passed ports_check_given. */
Status feeds_from_tensors(const EngineDef *def, const Tensor *given, Region *region, Feed **feeds,
                          Tensor **inputs);

/* Whether no sample is a tensor. */
bool feeds_are_frames(const Feed *feeds, size_t count);

/* For a FrameSource whose context is the feeds. */
Preprocess feeds_preprocess(const void *feeds, size_t input, size_t sample);

/* Assembled inputs and the scratch memory of preprocessing, kept from call to call. */
typedef LIST(char) StagingBuffer;

/* Assembles each input that has a feed in `staging`, and points the input there. */
Status feeds_fill(const Feed *feeds, Tensor *inputs, size_t count, Pool *pool, StagingBuffer *staging);
