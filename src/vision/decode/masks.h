/* An object's mask: its weighted sum of the head's prototypes, at the frame's pixels, inside its box. */
#pragma once

#include "vision/decode/outputs.h"
#include "vision/decode/upsample.h"

/* What the masks of one frame share. A zeroed MaskMaker can be freed. */
typedef struct MaskMaker {
    OutputMap prototypes;
    int64_t frame_height, frame_width;
    UpsampleTaps *rows, *columns;
    float *logits; /* the grid, and one more row */
} MaskMaker;

Status mask_maker_init(MaskMaker *maker, const OutputMap *prototypes, const Placement *placement);
void mask_maker_free(MaskMaker *maker);

/* The box is inside the frame. The mask is allocated in `region`, and is NULL if no pixel is set. */
Status mask_make(const MaskMaker *maker, const OutputMatrix *weights, int64_t anchor, const float box[4],
                 Region *region, const ingot_mask **made);
