/* Opens a device by name, with the back end that serves it. */
#pragma once

#include "runtime/file/engine_def.h"

/* Opens the device that `def` was built for or, if it is given, the one called `name`. */
Status device_open_for(const EngineDef *def, const char *name, Device **device);
