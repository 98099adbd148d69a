/* What the attributes and operands of some operators amount to, for passes and back ends that implement them
 * in their own way. Each is defined beside its operator and needs the data that the operator's shape rule
 * reads. */
#pragma once

#include "ops/op.h"

/* Slice: along each axis, output i is input starts[axis] + i * steps[axis]. */
typedef struct SliceGeometry {
    Shape shape;
    int64_t starts[MAX_RANK], steps[MAX_RANK];
} SliceGeometry;
Status slice_geometry(const OpCall *call, SliceGeometry *slice);

/* Transpose: output axis i is input axis permutation[i]. */
Status transpose_permutation(const Node *node, int rank, int permutation[MAX_RANK]);

/* Pad: the elements added before and after each axis; negative amounts crop. */
Status pad_amounts(const OpCall *call, int64_t before[MAX_RANK], int64_t after[MAX_RANK]);

/* Reduce*: which of the input's axes are reduced. */
Status reduce_axes(const OpCall *call, bool reduced[MAX_RANK]);

enum {
    RESIZE_ROI_INPUT = 1,
    RESIZE_SCALES_INPUT,
    RESIZE_SIZES_INPUT
};

/* Its coordinate_transformation_mode is tf_crop_and_resize, whose outputs may lie outside the input. */
bool resize_crops(const Node *node);

/* Resize is separable: along one axis, output i is the sum over t < taps of
 * weights[i * taps + t] * input[indices[i * taps + t]], with every index in range.
 * Not for one that crops. The tables live in `region`. */
typedef struct ResizeTaps {
    int64_t taps; /* 1 for nearest-neighbour, and for an axis that does not change */
    const int64_t *indices;
    const float *weights;
} ResizeTaps;
Status resize_taps(const OpCall *call, int axis, Region *region, ResizeTaps *taps);

/* For a Resize of rank 4: sets `*found` if it changes only the height and width, and the tables for those. */
Status resize_image_taps(Region *region, const Node *node, ResizeTaps taps[2], bool *found);
