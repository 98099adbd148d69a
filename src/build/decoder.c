/* Choosing the postprocessing (task, head and class names): from the options and, where they are silent, from
 * the metadata. */
#include "base/report.h"
#include "build/front.h"
#include "build/shapes.h"
#include "runtime/file/engine_decoder.h"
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
    return shapes_explain(def, guessed, engine_def_identify_decoder(def, height, width));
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

/* A head implies its task, or for objects the commonest. */
static ingot_task task_of(const BuildConfig *config, const UltralyticsFacts *facts, const Head *head) {
    if (config->task) return *config->task;
    if (head->kind == HEAD_SCORES) return INGOT_TASK_CLASSIFY;
    if (head->kind == HEAD_PIXELS) return INGOT_TASK_SEMANTIC;
    return head->kind == HEAD_AUTO || facts->task != INGOT_TASK_NONE ? facts->task : INGOT_TASK_DETECT;
}

static Status take_options(const BuildConfig *config, const UltralyticsFacts *facts, const Graph *model,
                           Decoder *decoder) {
    *decoder = (Decoder){.scores = config->scores};
    if (config->head) TRY_IN(head_parse(config->head, model, &decoder->head), "--head %s", config->head);
    decoder->task = task_of(config, facts, &decoder->head);
    if (decoder->task == INGOT_TASK_NONE && !config->task && (config->names || config->scores))
        return FAIL(INGOT_BAD_OPTION, "%s needs --task, since the model does not say what it returns",
                    config->names ? "--names" : "--scores");
    const Numbers *keypoints = &config->keypoint_shape;
    if (keypoints->count == 0 || (decoder->task == INGOT_TASK_NONE && config->task)) return INGOT_OK;
    if (decoder->task != INGOT_TASK_POSE) return FAIL(INGOT_BAD_OPTION, "--kpt-shape needs --task pose");
    decoder->keypoint_count = (int)keypoints->items[0];
    decoder->keypoint_size = keypoints->count == 2 ? (int)keypoints->items[1] : 0;
    if (decoder->keypoint_size == 2 || decoder->keypoint_size == 3) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION,
                "--kpt-shape takes a number of keypoints and then 2, or 3 if each has a score");
}

Status decoder_choose(const BuildConfig *config, EngineDef *def, int guessed) {
    UltralyticsFacts facts = ultralytics_facts(def->model);
    Decoder stated;
    TRY(take_options(config, &facts, def->model, &stated));
    if (stated.task == INGOT_TASK_NONE) return INGOT_OK;

    def->decoder = stated;
    TRY(choose_names(config, &facts, def, guessed));
    Status status = choose_head(&config->inputs, def, guessed);
    bool was_asked_for = config->task || config->names || config->head || config->scores;
    if (status == INGOT_OK || status_is_fatal(status) || was_asked_for) return status;
    /* A model that was edited after its export keeps metadata that no longer fits. */
    if (status == INGOT_BAD_OPTION)
        report_warning("the outputs will not be decoded: %s", ingot_error_message());
    def->decoder = (Decoder){0};
    return INGOT_OK;
}
