/* Preprocessing on the GPU, so that a frame's own bytes are all that is uploaded. */
#pragma once

#include "backend/gpu/spec.h"

/* The operands of the kernel. */
enum {
    PREPROCESS_OUT,
    PREPROCESS_PARAMS,
    PREPROCESS_FRAME
};

/* Requests the one kernel that runs all recipes, as the first launch of `state`. Release that either way. */
Status preprocess_kernel_prepare(GpuDevice *gpu, GpuStep *state);

/* Rows of a plane, and their place on the device. */
typedef struct PlaneCopy {
    const uint8_t *from;
    size_t from_pitch, row_bytes, rows;
    size_t offset, pitch;
} PlaneCopy;

/* What goes to the device for one frame: its PreprocessParams, and then the planes. */
typedef struct FrameUpload {
    const void *params;
    size_t params_bytes, bytes;
    PlaneCopy planes[3];
    int plane_count;
} FrameUpload;

/* The parameters are in `region`, which must last until the stream is idle. */
Status frame_upload_plan(const Preprocess *job, Region *region, FrameUpload *upload);
Status frame_upload_send(const FrameUpload *upload, const DriverCalls *calls, GpuStream *stream,
                         GpuMemory *to);
