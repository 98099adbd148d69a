#include "tools/doctor/gpus.h"

#include <stdio.h>

#include "backend/gpu/gpu.h"
#include "base/text.h"
#include "build/gpu.h"
#include "tools/tool.h"

static json_t *describe_gpu(const DriverKind *kind, int index, const GpuInfo *info) {
    char device[32];
    snprintf(device, sizeof device, "%s:%d", kind->name, index);
    return json_pack("{ss so so so}", "device", device, "name", text_to_json(info->name), "memory_mb",
                     json_mib((double)info->memory_bytes), "driver", text_to_json(info->driver));
}

static bool advise(json_t *report, const char *device, const char *text) {
    char line[MESSAGE_CAPACITY];
    snprintf(line, sizeof line, "For --device %s: %s", device, text);
    return json_array_append_new(json_object_get(report, "advice"), text_to_json(line)) == 0;
}

json_t *doctor_with_gpus(json_t *report) {
    json_t *gpus = json_array();
    bool advised = true;
    const DriverKind *kind;
    for (size_t i = 0; (kind = gpu_driver_at(i)); i++) {
        int count = 0;
        GpuInfo info;
        Status status = kind->count(&count);
        for (int index = 0; status == INGOT_OK && index < count; index++)
            if ((status = kind->describe(index, &info)) == INGOT_OK)
                gpus = json_appended(gpus, describe_gpu(kind, index, &info));
        if (status == INGOT_OK && kind->check_compiler) status = kind->check_compiler();
        if (status != INGOT_OK) advised &= advise(report, kind->name, ingot_error_message());
        if (kind == &cuda_driver) advised &= advise(report, kind->name, CUDA_IS_EXPERIMENTAL);
    }
    if (!advised) json_decref(gpus);
    return json_with(report, "gpus", advised ? gpus : NULL);
}
