/* `ingot run`: its options, and which kind of source it has. */
#include "tools/run/run.h"

#include "base/text.h"
#include "build/destinations.h"
#include "tools/commands.h"
#include "tools/run/earlier_results.h"

/* Sorts the sources, and checks what can be before the engine is opened, which may take long. */
static Status check_options(const Options *options, Texts *pictures, Texts *arrays) {
    const RunConfig *config = &options->run;
    if (!options->engine) return FAIL(INGOT_BAD_OPTION, "name the engine or model to run");
    for (size_t i = 0; i < options->inputs.count; i++)
        TRY(LIST_PUSH(arrays, options->inputs.items[i]));
    for (size_t i = 0; i < config->sources.count; i++) {
        Texts *kind = is_array_file(config->sources.items[i]) ? arrays : pictures;
        TRY(LIST_PUSH(kind, config->sources.items[i]));
    }
    if (pictures->count && arrays->count)
        return FAIL(INGOT_BAD_OPTION, "give either images or tensors, not both");
    if ((pictures->count || arrays->count) && options->input_list)
        return FAIL(INGOT_BAD_OPTION, "give either --input-list or other sources, not both");
    if (config->save && config->output_dir)
        return FAIL(INGOT_BAD_OPTION, "give either --save or --output-dir, not both");
    TRY(destination_check_name(&options->used_files, "--save", config->save, &array_format));
    return destination_check_name(&options->used_files, "--save-coco", config->save_coco, &json_format);
}

/* Leaves out the files of the outputs that the list's % line does not name. */
static Status choose_outputs(RunSession *run, const char *path, const Texts *wanted) {
    size_t count = ingot_engine_output_count(run->engine);
    Texts names = {REGION_NEW(&run->call->region, const char *, count), count};
    TRY_ALLOC(names.items);
    for (size_t i = 0; i < count; i++) {
        names.items[i] = ingot_engine_output(run->engine, i)->name;
        if (wanted->count && !texts_find(wanted, names.items[i])) run->result_files[i] = NULL;
    }
    for (size_t i = 0; i < wanted->count; i++)
        if (!texts_find(&names, wanted->items[i]))
            return FAIL(
                INGOT_BAD_INPUT,
                "%s asks for the tensor '%s', which is not an output; build with --end to make it one", path,
                wanted->items[i]);
    return INGOT_OK;
}

/* Its first line tells whether it lists pictures. */
static Status read_list(RunSession *run, const Graph *model, InputList *list, Texts *pictures) {
    const char *path = run->call->options->input_list;
    TRY(input_list_read(path, model, &run->call->region, list));
    TRY(choose_outputs(run, path, &list->outputs));
    bool has_pictures = model->inputs.count == 1 && source_has_extension(list->items.items[0].files[0]);
    for (size_t i = 0; has_pictures && i < list->items.count; i++)
        TRY(LIST_PUSH(pictures, list->items.items[i].files[0]));
    return INGOT_OK;
}

static Status note_inputs(RunSession *run, const InputList *list) {
    const Texts *named = &run->call->options->input_files;
    for (size_t i = 0; i < named->count; i++)
        TRY(run_note_input(run, named->items[i]));
    for (size_t line = 0; line < list->items.count; line++)
        for (size_t i = 0; i < ingot_engine_input_count(run->engine); i++)
            TRY(run_note_input(run, list->items.items[line].files[i]));
    return INGOT_OK;
}

Status run_tool(ToolCall *call) {
    const Options *options = call->options;
    SCOPED(list_free) Texts pictures = {0}, arrays = {0};
    TRY(check_options(options, &pictures, &arrays));
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(tool_open(options, options->engine, 0, &engine));
    SCOPED(run_session_end) RunSession run = {call, engine, options->run.save, options->run.output_dir};
    const Graph *model = engine_def(engine)->model;
    if (run.save && text_has_extension(run.save, ".npy") && model->outputs.count != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save: a .npy file holds one array, and there are %zu outputs; use .npz",
                    model->outputs.count);
    TRY(result_file_names(model, &call->region, &run.result_files));
    SCOPED(input_list_free) InputList list = {0};
    if (options->input_list) TRY(read_list(&run, model, &list, &pictures));
    TRY(note_inputs(&run, &list));
    if (pictures.count) return run_on_pictures(&run, &pictures);
    if (arrays.count || options->input_list || model->inputs.count == 0)
        return run_on_tensors(&run, &arrays, &list);
    return FAIL(INGOT_BAD_OPTION, "name images, folders or videos to run on, or give tensors with --input");
}
