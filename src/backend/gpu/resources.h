/* What all plans and streams of one GPU share: its driver, constants and compiled kernels. */
#pragma once

#include <stdatomic.h>

#include "backend/gpu/gpu.h"

/* Whether one of NVIDIA's libraries has run a delegation, by its hash. */
typedef struct DelegationTrial {
    uint64_t key;
    bool works;
    size_t workspace_bytes;
} DelegationTrial;

typedef struct GpuDevice {
    Device device;
    Driver *driver;
    DeviceSettings settings; /* but for the name, which is the device's id */
    ContentCache programs, constants;
    atomic_uint_fast64_t preparations;
    pthread_mutex_t upload_lock;
    GpuStream *upload_stream; /* for constants, and for trying delegations out */
    LIST(DelegationTrial) trials;
    pthread_mutex_t warning_lock;
    LIST(uint64_t) warnings; /* hashes of those that have been given */
} GpuDevice;

typedef struct GpuConstant {
    ContentKey key;
    GpuMemory *memory;
} GpuConstant;

/* Uploads the bytes unless the device has them, and adds a user in its cache of constants. */
Status gpu_get_constant(GpuDevice *gpu, const void *data, size_t bytes, GpuConstant *constant);

/* Once for each message, since the plan for each new shape would repeat it. */
void gpu_warn_once(GpuDevice *gpu, const char *message);
