#include "runtime/plan/loaded_model.h"

#include <unistd.h>

#include "runtime/plan/device.h"

Status model_first_plan(LoadedModel *model, const Tensor *inputs, Plan **plan) {
    *plan = NULL;
    if (model->plans.has_dynamic_nodes) return INGOT_OK;
    SCOPED(list_free) ShapeKey key = {0};
    return plan_cache_get(&model->plans, model->device, model->def, inputs, &key, plan);
}

/* Packs the weights now rather than in the first call. A guessed size may not suit the model, which only
 * matters if a caller really uses it. */
static Status plan_for_opt_shapes(LoadedModel *model) {
    Ports *ports = &model->ports;
    Tensor *inputs = REGION_NEW(&model->region, Tensor, ports->input_count);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < ports->input_count; i++)
        inputs[i] = (Tensor){ports->inputs[i].type, ports->inputs[i].opt_shape};
    SCOPED_POINTER(plan_release) Plan *plan = NULL;
    Status status = model_first_plan(model, inputs, &plan);
    for (size_t i = 0; plan && !plan->rest && i < ports->output_count; i++)
        ports_refine_output(ports, i, plan_output(plan, i));
    return ports_are_fixed(ports) || status_is_fatal(status) ? status : INGOT_OK;
}

Status model_load(LoadedModel *model, const char *device) {
    TRY(device_open_for(model->def, device, &model->device));
    TRY(ports_create(&model->region, model->def, &model->ports));
    return plan_for_opt_shapes(model);
}

void model_init(LoadedModel *model, EngineDef *def) {
    *model = (LoadedModel){def, .process = getpid()};
    plan_cache_init(&model->plans, def->model);
}

void model_destroy(LoadedModel *model) {
    plan_cache_destroy(&model->plans);
    if (model->device) model->device->calls->destroy(model->device);
    engine_def_destroy(model->def);
    region_free(&model->region);
}

Status model_check_process(const LoadedModel *model) {
    if (model->process == getpid()) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "this engine was loaded before the process forked; load it again in the child");
}
