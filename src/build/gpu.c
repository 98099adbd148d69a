#include "build/gpu.h"

#include <strings.h>

#include "accuracy/compare.h"
#include "accuracy/scratch_engine.h"
#include "backend/gpu/gpu.h"
#include "base/arith.h"
#include "base/report.h"

/* A sample is noise, which a model may amplify more than it does real data. So a build only warns, unless the
 * error is this many times its limit. */
#define GROSS_FACTOR 10

Status gpu_build_choose(const BuildConfig *config, EngineDef *def) {
    const char *name = config->device;
    if (!name || strcasecmp(name, "cpu") == 0) return INGOT_OK;
    const DriverKind *kind;
    int index;
    TRY(gpu_parse_name(name, &kind, &index));

    def->device = (DeviceSettings){region_format(&def->region, "%s", name),
                                   !config->precision || *config->precision == PRECISION_FP16,
                                   config->no_tf32, config->strict};
    TRY_ALLOC(def->device.name);
    return INGOT_OK;
}

/* Whether the last bit of one value can change an output by much. */
static bool is_discontinuous(const Graph *model) {
    FOR_EACH_NODE (node, model)
        if (NODE_IS_ANY(node, "QuantizeLinear", "DynamicQuantizeLinear", "TopK", "ArgMax", "ArgMin",
                        "Hardmax", "NonMaxSuppression", "NonZero", "Greater", "GreaterOrEqual", "Less",
                        "LessOrEqual", "Round", "Floor", "Ceil", "Sign", "If"))
            return true;
    return false;
}

static Status judge(const Device *device, const Comparison *c, size_t index) {
    const char *output = c->model->outputs.items[index].name;
    if (c->outputs[index].expects_non_finite) {
        report_warning("output '%s' is not finite on a sample input, so it was not compared with the CPU's",
                       output);
        return INGOT_OK;
    }
    const Tolerances *limits = device->tolerance > 0 ? &FP16_TOLERANCES : &FP32_TOLERANCES;
    double error = difference_worst(&c->outputs[index], limits->range_floor).share;
    bool jumps = is_discontinuous(c->model);
    if ((jumps && comparison_judge_output(c, index, &DISCONTINUOUS_TOLERANCES) == INGOT_OK) ||
        comparison_judge_output(c, index, limits) == INGOT_OK) {
        report_info("on a sample input, output '%s' is within %.2g of a channel's range of the CPU's", output,
                    error);
        return INGOT_OK;
    }
    set_message("on a sample input, output '%s' differs between %s and the CPU: %s%s", output, device->name,
                ingot_error_message(),
                device->tolerance > 0 ? "; --precision fp32 --no-tf32 is more exact" : "");
    if (c->outputs[index].flaw == FLAW_NOT_FINITE || (!jumps && error > GROSS_FACTOR * limits->max_error))
        return INGOT_LIMIT_MISSED;
    report_warning("%s. Check the engine on real data with `ingot verify`", ingot_error_message());
    return INGOT_OK;
}

static Status check_against_cpu(const EngineDef *def, Device *device, PlanCache *cache,
                                const Tensor *samples) {
    SCOPED_POINTER(ingot_result_free) ingot_result *expected = NULL;
    TRY(scratch_run(def->model, samples, def->tuned_threads, &expected));
    SCOPED(tensor_list_free) TensorList actual = {0};
    TRY(scratch_run_on(device, cache, def, samples, NULL, &actual));
    SCOPED(region_free) Region region = {0};
    Comparison comparison = {def->model, &region};
    TRY(comparison_add(&comparison, actual.items, expected->outputs.items, NULL));
    for (size_t i = 0; i < actual.count; i++)
        TRY(judge(device, &comparison, i));
    return INGOT_OK;
}

/* Kernels differ between a batch of one and larger ones, but hardly among those, so the two ends of a range
 * cover it. The cache keeps the plan, which does not read the inputs' data. */
static Status plan_for_batch(const EngineDef *def, Device *device, PlanCache *cache, bool largest,
                             Tensor *inputs) {
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        const InputSpec *spec = &def->inputs[i];
        if (spec->opt.rank > 0 && spec->max.dims[0] != NO_MAXIMUM)
            inputs[i].shape.dims[0] = largest ? spec->max.dims[0] : max64(spec->min.dims[0], 1);
    }
    SCOPED(list_free) ShapeKey key = {0};
    SCOPED_POINTER(plan_release) Plan *plan = NULL;
    return plan_cache_get(cache, device, def, inputs, &key, &plan);
}

Status gpu_build_finish(EngineDef *def, Device *device, Tensor *samples) {
    if (gpu_info(device)->capability) report_warning("%s", CUDA_IS_EXPERIMENTAL);
    SCOPED(plan_cache_destroy) PlanCache cache;
    plan_cache_init(&cache, def->model);
    Status status = check_against_cpu(def, device, &cache, samples);
    if (status == INGOT_BAD_INPUT)
        report_warning(
            "the model does not run on sample data, so the engine was not compared with the CPU (%s)",
            ingot_error_message());
    else
        TRY(status);
    for (int largest = 0; !cache.has_dynamic_nodes && largest < 2; largest++)
        TRY(plan_for_batch(def, device, &cache, largest, samples));
    return gpu_save_kernels(device, &def->device.kernels);
}
