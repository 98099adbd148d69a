/* What users call the values of the vision enums, in options, JSON and messages. */
#pragma once

#include "base/name_table.h"

extern const NameTable pixel_format_names, color_names, model_color_names, layout_names, resize_names,
    rounding_names, interpolation_names, pad_align_names, task_names;
