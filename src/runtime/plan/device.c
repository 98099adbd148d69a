#include "runtime/plan/device.h"

#include <strings.h>

#include "backend/cpu/cpu.h"
#include "backend/gpu/gpu.h"
#include "backend/tactics.h"

/* A filter is checked only against the device whose tactics it names. */
Status device_open_for(const EngineDef *def, const char *name, Device **device) {
    DeviceSettings settings = def->device;
    const char *own = settings.name ? settings.name : "cpu";
    settings.name = name ? name : own;
    if (strcasecmp(settings.name, "cpu") == 0) {
        Isa isa;
        TRY(isa_select(&isa));
        TRY(cpu_device_create(isa, device));
    } else {
        TRY(gpu_device_open(&settings, device));
    }
    return strcasecmp(settings.name, own) == 0 ? tactics_check_filter(*device, def->policy.filter) : INGOT_OK;
}
