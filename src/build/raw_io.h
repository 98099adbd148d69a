/* From --raw-io to ports that take and give integers. */
#pragma once

#include "build/config.h"
#include "runtime/file/engine_def.h"

/* The recipe of an input that takes frames absorbs its quantization even without the option. */
Status raw_io_apply(const BuildConfig *config, EngineDef *def);
