#include "tools/options/first_release.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "tools/options/table.h"

static const char keys_in_order[] =
    " threads streams device strict shape min_shape max_shape imgsz batch start end split raw_io pixel_format"
    " color source_size layout resize interpolation crop_ratio pad_value pad_align scale mean std model_color"
    " model_layout task names precision no_tf32 calib calib_method keep_float labels images max_loss min_snr"
    " effort tactics workspace timing_cache target route vendor_arg vendor_script drop_scales preview"
    " dla_core no_gpu_fallback no_vpu debug ";

/* Only options that take a whole number have one. All else is text, or a list of texts. */
static bool is_spelled_as_recorded(const char *key, const json_t *value) {
    if (json_is_integer(value)) return option_find(TOOL_BUILD, key)->kind == KIND_INTEGER;
    FOR_EACH_ITEM (item, value)
        if (!json_is_string(item)) return false;
    return json_is_string(value) || json_is_array(value);
}

bool config_is_from_first_release(json_t *config) {
    const char *key, *rest = keys_in_order;
    json_t *value;
    json_object_foreach(config, key, value) {
        char word[32];
        snprintf(word, sizeof word, " %.28s ", key);
        if (!strcmp(key, "model")) continue;
        if (strchr(key, ' ') || !(rest = strstr(rest, word)) || !is_spelled_as_recorded(key, value))
            return false;
    }
    return json_string_at(config, "model");
}
