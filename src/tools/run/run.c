/* `run`: its options, and which kind of source it has. */
#include "tools/run/run.h"

#include <string.h>

#include "base/text.h"
#include "build/destinations.h"
#include "tools/commands.h"
#include "tools/inputs.h"

/* Sorts the sources, and checks what can be before the engine is opened, which may take long. */
static Status check_options(const RunSession *run, Paths *pictures, size_t *arrays) {
    const Options *options = run->call->options;
    if (!options->engine) return FAIL(INGOT_BAD_OPTION, "name the engine or model to run");
    *arrays = options->inputs.count;
    for (size_t i = 0; i < options->run.sources.count; i++) {
        const char *source = options->run.sources.items[i];
        if (is_array_file(source))
            ++*arrays;
        else
            TRY(LIST_PUSH(pictures, source));
    }
    if (pictures->count && *arrays) return FAIL(INGOT_BAD_OPTION, "give either images or tensors, not both");
    if ((pictures->count || *arrays) && options->input_list)
        return FAIL(INGOT_BAD_OPTION, "give either --input-list or other sources, not both");
    if (run->save && run->output_dir)
        return FAIL(INGOT_BAD_OPTION, "give either --save or --output-dir, not both");
    TRY(destination_check(&options->used_files, "--save", options->run.save));
    return destination_check(&options->used_files, "--save-coco", options->run.save_coco);
}

static Status run_on_list(RunSession *run, const char *path, InputList *list, Paths *pictures) {
    TRY(listing_read(run->engine, path, &run->call->region, list));
    TRY(run_choose_outputs(run, path, &list->outputs));
    TRY(listing_pictures(run->engine, list, pictures));
    return pictures->count ? run_on_pictures(run, pictures) : run_on_listed_tensors(run, path, list);
}

static Status open_and_run(RunSession *run, Paths *pictures, InputList *list) {
    const Options *options = run->call->options;
    size_t arrays;
    TRY(check_options(run, pictures, &arrays));
    TRY(tool_open(options, options->engine, 0, &run->engine));
    size_t outputs = ingot_engine_output_count(run->engine);
    if (run->save && text_has_extension(run->save, ".npy") && outputs != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save: a .npy file holds one array, and there are %zu outputs; use .npz", outputs);
    if (run->output_dir) TRY(listing_result_files(run->engine, &run->call->region, &run->result_files));
    const char *list_path = options->input_list;
    if (list_path) return run_on_list(run, list_path, list, pictures);
    if (pictures->count) return run_on_pictures(run, pictures);
    if (arrays || ingot_engine_input_count(run->engine) == 0) return run_on_tensors(run);
    return FAIL(INGOT_BAD_OPTION, "name images, folders or videos to run on, or give tensors with --input");
}

Status run_tool(ToolCall *call) {
    RunSession run = {call, NULL, call->options->run.save, call->options->run.output_dir};
    Paths pictures = {0};
    InputList list = {0};
    Status status = open_and_run(&run, &pictures, &list);
    input_list_free(&list);
    LIST_FREE(&pictures);
    LIST_FREE(&run.result_files);
    ingot_engine_release(run.engine);
    return status;
}
