/* Choosing the postprocessing (task, head and class names): from the options and, where they are silent, from
 * the metadata. */
#include "base/report.h"
#include "build/front.h"
#include "build/shapes.h"
#include "passes/specialize.h"
#include "vision/ultralytics.h"

static Status copy_names(const Names *given, Region *region, Names *copy) {
    *copy = (Names){REGION_NEW(region, const char *, given->count), given->count};
    TRY_ALLOC(copy->items);
    for (size_t i = 0; i < given->count; i++)
        TRY_ALLOC(copy->items[i] = region_format(region, "%s", given->items[i]));
    return INGOT_OK;
}

static Status find_names(const ClassNameSource *given, const UltralyticsFacts *facts, Region *region,
                         Names *names) {
    if (given)
        return given->file ? names_read(given->file, region, names)
                           : copy_names(&given->listed, region, names);
    Status status = facts->names ? names_from_python(facts->names, region, names) : INGOT_OK;
    if (status == INGOT_OK || status_is_fatal(status)) return status;
    report_warning("the class names in the model's metadata are left out (%s); give --names",
                   ingot_error_message());
    *names = (Names){0};
    return INGOT_OK;
}

/* The outputs' types and shapes for the opt shapes or, where they depend on data, as they are declared. */
static Status find_outputs(EngineDef *def, Tensor **outputs) {
    const Graph *model = def->model;
    Tensor *inputs = REGION_NEW(&def->region, Tensor, model->inputs.count);
    TRY_ALLOC(inputs && (*outputs = REGION_NEW(&def->region, Tensor, model->outputs.count)));
    for (size_t i = 0; i < model->inputs.count; i++)
        inputs[i] = (Tensor){model->inputs.items[i]->tensor.type, def->inputs[i].opt};
    SCOPED_POINTER(graph_destroy) Graph *segment = NULL, *rest = NULL;
    if (!graph_has_dynamic_nodes(model)) TRY(specialize(model, inputs, &segment, &rest));
    for (size_t i = 0; i < model->outputs.count; i++) {
        const GraphOutput *declared = &model->outputs.items[i];
        (*outputs)[i] = segment && !rest ? segment->outputs.items[i].value->tensor
                                         : (Tensor){declared->type, declared->shape};
        (*outputs)[i].data = NULL;
    }
    return INGOT_OK;
}

static Status choose_head(const InputConfigs *configs, EngineDef *def, int guessed) {
    int64_t height = 0, width = 0; /* of the first image input */
    for (size_t i = def->model->inputs.count; i-- > 0;) {
        const InputSpec *spec = &def->inputs[i];
        Layout layout;
        if (!spec->has_recipe &&
            !input_is_image(configs, def->model, def->model->inputs.items[i]->name, &spec->opt, &layout))
            continue;
        ImageAxes axes = recipe_axes(&spec->recipe, spec->opt.rank);
        height = spec->opt.dims[axes.height];
        width = spec->opt.dims[axes.width];
    }
    Tensor *outputs = NULL;
    TRY(shapes_explain(def, guessed, find_outputs(def, &outputs)));
    return decoder_choose_head(&def->decoder, outputs, def->model->outputs.count, height, width);
}

/* Whether the outputs fit a head with so many classes. It leaves the decoder as it was. */
static Status try_names(const BuildConfig *config, EngineDef *def, int guessed, const Names *names,
                        bool *fit) {
    Decoder before = def->decoder;
    def->decoder.names = names->items;
    def->decoder.name_count = names->count;
    Status status = choose_head(&config->inputs, def, guessed);
    def->decoder = before;
    *fit = status == INGOT_OK;
    return status_is_fatal(status) ? status : INGOT_OK;
}

/* Of two readings of the names, the outputs may allow only one. If they allow neither, the head says why. */
static Status choose_names(const BuildConfig *config, const UltralyticsFacts *facts, EngineDef *def,
                           int guessed) {
    Names names = {0}, packed;
    TRY(find_names(config->names, facts, &def->region, &names));
    if (names.count == 0) return INGOT_OK;
    TRY(names_packed(&names, &def->region, &packed));
    bool all_fit = false, packed_fit = false;
    if (packed.count < names.count) TRY(try_names(config, def, guessed, &packed, &packed_fit));
    if (packed_fit) TRY(try_names(config, def, guessed, &names, &all_fit));
    size_t class_count = !packed_fit ? names.count : all_fit ? 0 : packed.count;
    TRY_IN(names_settle(&names, class_count, &def->region), "%s",
           config->names && config->names->file ? config->names->file : "--names");
    def->decoder.names = names.items;
    def->decoder.name_count = names.count;
    return INGOT_OK;
}

Status decoder_choose(const BuildConfig *config, EngineDef *def, int guessed) {
    UltralyticsFacts facts = ultralytics_facts(def->model);
    ingot_task task = config->task ? *config->task : facts.task;
    if (task == INGOT_TASK_NONE && config->names && !config->task)
        return FAIL(INGOT_BAD_OPTION, "--names needs --task, since the model does not say what it returns");
    if (task == INGOT_TASK_NONE) return INGOT_OK;

    Decoder *decoder = &def->decoder;
    *decoder =
        (Decoder){.task = task,
                  .head = facts.end_to_end && task != INGOT_TASK_CLASSIFY ? HEAD_END_TO_END : HEAD_AUTO,
                  .keypoint_count = facts.keypoint_count,
                  .keypoint_size = facts.keypoint_size};
    TRY(choose_names(config, &facts, def, guessed));
    Status status = facts.is_detr ? FAIL(INGOT_UNSUPPORTED, "RT-DETR's boxes have no decoder")
                                  : choose_head(&config->inputs, def, guessed);
    if (status == INGOT_OK || status_is_fatal(status) || config->task || config->names) return status;
    /* A model that was edited after its export keeps metadata that no longer fits. */
    if (status == INGOT_BAD_OPTION || facts.is_detr)
        report_warning("the outputs will not be decoded: %s", ingot_error_message());
    *decoder = (Decoder){0};
    return INGOT_OK;
}
