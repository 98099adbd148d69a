/* `ingot run`: its options, and which kind of source it has. */
#include "tools/run/run.h"

#include "base/text.h"
#include "build/destinations.h"
#include "tools/commands.h"

typedef struct RunSources {
    Paths pictures, arrays;
    InputList list;
} RunSources;

/* Sorts the sources, and checks what can be before the engine is opened, which may take long. */
static Status check_options(const Options *options, RunSources *sources) {
    const RunConfig *config = &options->run;
    if (!options->engine) return FAIL(INGOT_BAD_OPTION, "name the engine or model to run");
    for (size_t i = 0; i < options->inputs.count; i++)
        TRY(LIST_PUSH(&sources->arrays, options->inputs.items[i]));
    for (size_t i = 0; i < config->sources.count; i++) {
        Paths *kind = is_array_file(config->sources.items[i]) ? &sources->arrays : &sources->pictures;
        TRY(LIST_PUSH(kind, config->sources.items[i]));
    }
    if (sources->pictures.count && sources->arrays.count)
        return FAIL(INGOT_BAD_OPTION, "give either images or tensors, not both");
    if ((sources->pictures.count || sources->arrays.count) && options->input_list)
        return FAIL(INGOT_BAD_OPTION, "give either --input-list or other sources, not both");
    if (config->save && config->output_dir)
        return FAIL(INGOT_BAD_OPTION, "give either --save or --output-dir, not both");
    TRY(destination_check(&options->used_files, "--save", config->save));
    return destination_check(&options->used_files, "--save-coco", config->save_coco);
}

/* Its first line tells whether it lists pictures. */
static Status read_list(RunSession *run, const Graph *model, RunSources *sources) {
    const char *path = run->call->options->input_list;
    InputList *list = &sources->list;
    TRY(input_list_read(path, model, &run->call->region, list));
    TRY(run_choose_outputs(run, path, &list->outputs));
    bool has_pictures = model->inputs.count == 1 && source_has_extension(list->items.items[0].files[0]);
    for (size_t i = 0; has_pictures && i < list->items.count; i++)
        TRY(LIST_PUSH(&sources->pictures, list->items.items[i].files[0]));
    return INGOT_OK;
}

static Status open_and_run(RunSession *run, RunSources *sources) {
    const Options *options = run->call->options;
    TRY(check_options(options, sources));
    TRY(tool_open(options, options->engine, 0, &run->engine));
    const Graph *model = engine_def(run->engine)->model;
    if (run->save && text_has_extension(run->save, ".npy") && model->outputs.count != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save: a .npy file holds one array, and there are %zu outputs; use .npz",
                    model->outputs.count);
    TRY(result_file_names(model, &run->call->region, &run->result_files));
    if (options->input_list) TRY(read_list(run, model, sources));
    if (sources->pictures.count) return run_on_pictures(run, &sources->pictures);
    if (sources->arrays.count || options->input_list || model->inputs.count == 0)
        return run_on_tensors(run, &sources->arrays, &sources->list);
    return FAIL(INGOT_BAD_OPTION, "name images, folders or videos to run on, or give tensors with --input");
}

Status run_tool(ToolCall *call) {
    RunSession run = {call, NULL, call->options->run.save, call->options->run.output_dir};
    RunSources sources = {0};
    Status status = open_and_run(&run, &sources);
    input_list_free(&sources.list);
    LIST_FREE(&sources.pictures);
    LIST_FREE(&sources.arrays);
    samples_close(&run.tensors);
    ingot_engine_release(run.engine);
    return status;
}
