#include "build/precision.h"

#include <string.h>
#include <strings.h>

#include "base/report.h"
#include "quant/half.h"
#include "quant/quantize.h"

static const char *calibration_option(const Options *options) {
    return option_is_set(options, "calib") ? "calib" : quantizer_option(options);
}

static Status choose_int8(const Options *options, EngineDef *def) {
    if (model_is_quantized(def->model)) {
        if (calibration_option(options))
            report_warning("the model is quantized already and keeps its scales, so %s is not used",
                           FLAG(calibration_option(options)));
        return INGOT_OK;
    }
    if (!option_is_set(options, "calib"))
        return FAIL(INGOT_BAD_OPTION,
                    "--precision int8 needs samples to calibrate with; give 64 or more typical "
                    "images or arrays with --calib");
    return quantize(options, &POLICY_INGOT, def);
}

static Status choose_fp16(EngineDef *def) {
    size_t count;
    TRY(half_narrow_weights(def->model, &count));
    report_info("fp16 on a CPU: weights are stored in half precision (%zu tensors converted) and computed in "
                "float32, so the file is smaller but no faster",
                count);
    return INGOT_OK;
}

Status arithmetic_choose(const Options *options, EngineDef *def) {
    FlagText precision = option_word(options, "precision");
    const char *device = option_text(options, "device");
    if (!strcmp(precision.text, "int8")) return choose_int8(options, def);
    if (calibration_option(options))
        return FAIL(INGOT_BAD_OPTION, "%s is for --precision int8", FLAG(calibration_option(options)));
    bool on_cpu = !device || !strcasecmp(device, "cpu");
    return on_cpu && !strcmp(precision.text, "fp16") ? choose_fp16(def) : INGOT_OK;
}
