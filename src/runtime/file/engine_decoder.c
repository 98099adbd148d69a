#include "runtime/file/engine_decoder.h"

#include "edit/raw_ports.h"
#include "passes/specialize.h"
#include "vision/identify/identify.h"

/* NULL where the outputs' shapes depend on data. */
static Status specialize_for_opt_shapes(EngineDef *def, Graph **specialized) {
    const Graph *model = def->model;
    if (graph_has_dynamic_nodes(model)) return INGOT_OK;
    Tensor *inputs = REGION_NEW(&def->region, Tensor, model->inputs.count);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < model->inputs.count; i++)
        inputs[i] = (Tensor){model->inputs.items[i]->tensor.type, def->inputs[i].opt};
    SCOPED_POINTER(graph_destroy) Graph *segment = NULL, *rest = NULL;
    TRY(specialize(model, inputs, &segment, &rest));
    if (!rest) *specialized = TAKE(segment);
    return INGOT_OK;
}

Status engine_def_identify_decoder(EngineDef *def, int64_t height, int64_t width) {
    const Graph *model = def->model;
    SCOPED_POINTER(graph_destroy) Graph *specialized = NULL;
    TRY(specialize_for_opt_shapes(def, &specialized));
    Tensor *outputs = REGION_NEW(&def->region, Tensor, model->outputs.count);
    TRY_ALLOC(outputs);
    for (size_t i = 0; i < model->outputs.count; i++) {
        const GraphOutput *declared = &model->outputs.items[i];
        const Tensor *found = specialized ? &specialized->outputs.items[i].value->tensor : NULL;
        outputs[i] = (Tensor){found ? found->type : declared->type, found ? found->shape : declared->shape};
        if (raw_port_quantization(model, declared->name, declared->type).scale > 0)
            outputs[i].type = INGOT_FLOAT32;
        if (outputs[i].shape.rank > 2 && outputs[i].shape.dims[0] == UNKNOWN) outputs[i].shape.dims[0] = 1;
    }
    UltralyticsFacts facts = ultralytics_facts(model);
    return decoder_identify(&def->decoder, specialized ? specialized : model, &facts, outputs, height, width);
}

Status engine_def_migrate_decoder(EngineDef *def) {
    Decoder stored = def->decoder;
    size_t input = 0;
    while (input < def->model->inputs.count && !def->inputs[input].has_recipe)
        input++;
    if (stored.task == INGOT_TASK_NONE || stored.scores || input == def->model->inputs.count) return INGOT_OK;
    const InputSpec *spec = &def->inputs[input];
    ImageAxes axes = recipe_axes(&spec->recipe, spec->opt.rank);
    def->decoder = (Decoder){stored.task, .names = stored.names, .name_count = stored.name_count};
    def->decoder.head.nms = NMS_NOT_NEEDED; /* after a TopK, where a build would ask */
    Status status = engine_def_identify_decoder(def, spec->opt.dims[axes.height], spec->opt.dims[axes.width]);
    if (status != INGOT_OK) def->decoder = stored;
    return status_is_fatal(status) ? status : INGOT_OK;
}
