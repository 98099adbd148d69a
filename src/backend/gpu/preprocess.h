/* Recipes on the device, so that a frame's own bytes are all that is uploaded. */
#pragma once

#include "backend/gpu/spec.h"

/* The operands of the kernel. */
enum {
    RECIPE_OUT,
    RECIPE_ORDER,
    RECIPE_FRAME
};

/* Requests the one kernel that runs all recipes, as the first launch of `state`. Release that either way. */
Status preprocess_kernel_prepare(GpuDevice *gpu, GpuStep *state);

/* Rows of a plane, and their place on the device. */
typedef struct PlaneCopy {
    const uint8_t *from;
    size_t from_pitch, row_bytes, rows;
    size_t offset, pitch;
} PlaneCopy;

/* What goes to the device for one frame: the order, and then the planes. */
typedef struct Shipment {
    const void *order;
    size_t order_bytes, bytes;
    PlaneCopy planes[3];
    int plane_count;
} Shipment;

/* The order is in `region`, which must last until the stream is idle. */
Status shipment_pack(const Preprocess *job, Region *region, Shipment *shipment);
Status shipment_send(const Shipment *shipment, const DriverCalls *calls, GpuStream *stream, GpuMemory *to);
