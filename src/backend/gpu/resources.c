#include "backend/gpu/resources.h"

#include <string.h>

#include "base/hash.h"
#include "base/os/thread.h"
#include "base/report.h"

typedef struct Upload {
    GpuDevice *gpu;
    const void *data;
    size_t bytes;
} Upload;

static Status make_constant(void *context, void **item) {
    const Upload *upload = context;
    Driver *driver = upload->gpu->driver;
    GpuMemory *memory;
    TRY(driver->calls->allocate(driver, upload->bytes, &memory));
    pthread_mutex_lock(&upload->gpu->upload_lock);
    Status status =
        driver->calls->upload(upload->gpu->upload_stream, (Address){memory}, upload->data, upload->bytes);
    Status finished = driver->calls->finish(upload->gpu->upload_stream);
    pthread_mutex_unlock(&upload->gpu->upload_lock);
    if (status == INGOT_OK) status = finished;
    if (status == INGOT_OK)
        *item = memory;
    else
        driver->calls->free(driver, memory);
    return status;
}

Status gpu_get_constant(GpuDevice *gpu, const void *data, size_t bytes, GpuConstant *constant) {
    ContentKey key = {hash_bytes(data, bytes, 0), bytes};
    void *memory;
    TRY(content_cache_get(&gpu->constants, key, make_constant, &(Upload){gpu, data, bytes}, &memory));
    *constant = (GpuConstant){key, memory};
    return INGOT_OK;
}

void gpu_warn_once(GpuDevice *gpu, const char *message) {
    uint64_t hash = hash_bytes(message, strlen(message), 0);
    SCOPED_LOCK(&gpu->warning_lock);
    bool is_new = true;
    for (size_t i = 0; i < gpu->warnings.count; i++)
        is_new &= gpu->warnings.items[i] != hash;
    if (is_new) report_warning("%s", message);
    if (is_new) (void)LIST_PUSH(&gpu->warnings, hash); /* at worst it is given again */
}
