#include "build/gpu.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "accuracy/difference.h"
#include "backend/gpu/gpu.h"
#include "base/arith.h"
#include "base/report.h"
#include "runtime/plan/device.h"
#include "runtime/streams/stream.h"

/* As shares of a channel's range. */
#define FLOAT_LIMIT 1e-3
#define COARSE_LIMIT 2e-2

/* A sample is noise, which a model may amplify more than it does real data. So a build only warns, unless the
 * error is this many times its limit. */
#define GROSS_FACTOR 10

/* For a model whose outputs can jump: the norm of the error over that of the output. */
#define JUMPY_NOISE_LIMIT 0.1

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

static Status run_on(Device *device, PlanCache *stage, const EngineDef *def, const Tensor *samples,
                     TensorList *outputs) {
    Stream *stream;
    TRY(stream_create(device, def->tuned_threads, &stream));
    Status status = stream_run(stream, stage, def, samples, NULL, outputs);
    stream_destroy(stream);
    return status;
}

/* The filter names the GPU's tactics, and would leave the CPU too few. */
static Status run_on_cpu(const EngineDef *def, const Tensor *samples, TensorList *outputs) {
    EngineDef unfiltered = *def;
    unfiltered.policy = (TacticPolicy){NULL, SIZE_MAX};
    Device *cpu;
    TRY(device_open(NULL, &cpu));
    PlanCache stage;
    plan_cache_init(&stage, def->model);
    Status status = run_on(cpu, &stage, &unfiltered, samples, outputs);
    plan_cache_destroy(&stage);
    cpu->calls->destroy(cpu);
    return status;
}

/* Whether the last bit of one value can change an output by much. */
static bool can_jump(const Graph *model) {
    static const char *const ops[] = {"QuantizeLinear",
                                      "DynamicQuantizeLinear",
                                      "TopK",
                                      "ArgMax",
                                      "ArgMin",
                                      "Hardmax",
                                      "NonMaxSuppression",
                                      "NonZero",
                                      "Greater",
                                      "GreaterOrEqual",
                                      "Less",
                                      "LessOrEqual",
                                      "Round",
                                      "Floor",
                                      "Ceil",
                                      "Sign",
                                      "If"};
    FOR_EACH_NODE (node, model)
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            if (node_is(node, ops[i])) return true;
    return false;
}

static bool is_finite(const Tensor *tensor) {
    for (int64_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
        if (!isfinite(tensor_get_real(tensor, i))) return false;
    return true;
}

static Status judge(const EngineDef *def, const Device *device, const char *output,
                    const Difference *difference) {
    const char *remedy = device->tolerance > 0 ? "; --precision fp32 --no-tf32 is more exact" : "";
    double share = difference_worst(difference, RANGE_FLOOR).share,
           limit = device->tolerance > 0 ? COARSE_LIMIT : FLOAT_LIMIT;
    if (difference->flaw == FLAW_NOT_FINITE)
        return FAIL(INGOT_LIMIT_MISSED, "on a sample input, output '%s' overflows on %s but not on the CPU%s",
                    output, device->name, remedy);
    bool jumps = can_jump(def->model);
    if (share <= limit ||
        (jumps && difference->flaw == FLAW_NONE && difference_relative_l2(difference) <= JUMPY_NOISE_LIMIT)) {
        report_info("on a sample input, output '%s' is within %.2g of a channel's range of the CPU's", output,
                    share);
        return INGOT_OK;
    }
    set_message("on a sample input, output '%s' differs between %s and the CPU by %.2g of a channel's range "
                "(the limit is %g)%s",
                output, device->name, share, limit, remedy);
    if (!jumps && share > GROSS_FACTOR * limit) return INGOT_LIMIT_MISSED;
    report_warning("%s. Check the engine on real data with `ingot verify`", ingot_error_message());
    return INGOT_OK;
}

static Status compare(const EngineDef *def, const Device *device, const TensorList *actual,
                      const TensorList *expected) {
    for (size_t i = 0; i < expected->count; i++) {
        const char *output = def->model->outputs.items[i].name;
        if (!is_finite(&expected->items[i])) {
            report_warning(
                "output '%s' is not finite on a sample input, so it was not compared with the CPU's", output);
            continue;
        }
        Difference difference = {0};
        Status status = difference_add(&difference, &actual->items[i], &expected->items[i]);
        if (status == INGOT_OK) status = judge(def, device, output, &difference);
        difference_free(&difference);
        TRY(status);
    }
    return INGOT_OK;
}

static Status check_against_cpu(const EngineDef *def, Device *device, PlanCache *stage,
                                const Tensor *samples) {
    TensorList actual = {0}, expected = {0};
    Status status = run_on_cpu(def, samples, &expected);
    if (status == INGOT_OK) status = run_on(device, stage, def, samples, &actual);
    if (status == INGOT_OK) status = compare(def, device, &actual, &expected);
    tensor_list_free(&actual);
    tensor_list_free(&expected);
    if (status != INGOT_BAD_INPUT) return status;
    report_warning("the model does not run on sample data, so the engine was not compared with the CPU (%s)",
                   ingot_error_message());
    return INGOT_OK;
}

/* Kernels differ between a batch of one and larger ones, but hardly among those, so the two ends of a range
 * cover it. The stage keeps the plan. */
static Status plan_for_batch(const EngineDef *def, Device *device, PlanCache *stage, bool largest,
                             Region *region) {
    size_t count = def->model->inputs.count;
    Tensor *inputs = REGION_NEW(region, Tensor, count);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < count; i++) {
        const InputSpec *spec = &def->inputs[i];
        inputs[i] = (Tensor){def->model->inputs.items[i]->tensor.type, spec->opt};
        if (spec->opt.rank > 0 && spec->max.dims[0] != NO_MAXIMUM)
            inputs[i].shape.dims[0] = largest ? spec->max.dims[0] : max64(spec->min.dims[0], 1);
    }
    ShapeKey key = {0};
    Plan *plan = NULL;
    Status status = plan_cache_get(stage, device, def, inputs, &key, &plan);
    plan_release(plan);
    LIST_FREE(&key);
    return status;
}

Status gpu_build_finish(EngineDef *def, Device *device, const Tensor *samples) {
    if (gpu_info(device)->capability) report_warning("%s", CUDA_IS_EXPERIMENTAL);
    Region region = {0};
    PlanCache stage;
    plan_cache_init(&stage, def->model);
    Status status = check_against_cpu(def, device, &stage, samples);
    for (int largest = 0; status == INGOT_OK && !stage.has_dynamic_nodes && largest < 2; largest++)
        status = plan_for_batch(def, device, &stage, largest, &region);
    if (status == INGOT_OK) status = gpu_save_kernels(device, &def->device.kernels);
    plan_cache_destroy(&stage);
    region_free(&region);
    return status;
}
