/* `run`: its options, and which kind of source it has. */
#include "tools/run/run.h"

#include <string.h>

#include "base/text.h"
#include "tools/inputs.h"
#include "tools/options/files.h"

static Status check_destination(const Options *options, const char *name) {
    const char *path = option_text(options, name);
    return path ? options_check_destination(options, name, path) : INGOT_OK;
}

/* Sorts the sources, and checks what can be before the engine is opened, which may take long. */
static Status check_options(const Run *run, Paths *pictures, size_t *arrays) {
    const Options *options = &run->call->options;
    if (!option_text(options, "engine")) return FAIL(INGOT_BAD_OPTION, "name the engine or model to run");
    *arrays = option_count(options, "input");
    for (size_t i = 0; i < option_count(options, "sources"); i++) {
        const char *source = option_item(options, "sources", i);
        if (is_array_file(source))
            ++*arrays;
        else
            TRY(LIST_PUSH(pictures, source));
    }
    if (pictures->count && *arrays) return FAIL(INGOT_BAD_OPTION, "give either images or tensors, not both");
    if ((pictures->count || *arrays) && option_is_set(options, "input_list"))
        return FAIL(INGOT_BAD_OPTION, "give either --input-list or other sources, not both");
    if (run->save && run->output_dir)
        return FAIL(INGOT_BAD_OPTION, "give either --save or --output-dir, not both");
    TRY(check_destination(options, "save"));
    return check_destination(options, "save_coco");
}

static Status run_on_list(Run *run, const char *path, InputList *list, Paths *pictures) {
    TRY(listing_read(run->engine, path, &run->call->region, list));
    TRY(run_choose_outputs(run, path, &list->outputs));
    TRY(listing_pictures(run->engine, list, pictures));
    return pictures->count ? run_on_pictures(run, pictures) : run_on_listed_tensors(run, path, list);
}

static Status open_and_run(Run *run, Paths *pictures, InputList *list) {
    const Options *options = &run->call->options;
    size_t arrays;
    TRY(check_options(run, pictures, &arrays));
    TRY(tool_open(run->call, option_text(options, "engine"), false, &run->engine));
    size_t outputs = ingot_engine_output_count(run->engine);
    if (run->save && text_has_extension(run->save, ".npy") && outputs != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save: a .npy file holds one array, and there are %zu outputs; use .npz", outputs);
    if (run->output_dir) TRY(listing_result_files(run->engine, &run->call->region, &run->result_files));
    const char *list_path = option_text(options, "input_list");
    if (list_path) return run_on_list(run, list_path, list, pictures);
    if (pictures->count) return run_on_pictures(run, pictures);
    if (arrays || ingot_engine_input_count(run->engine) == 0) return run_on_tensors(run);
    return FAIL(INGOT_BAD_OPTION, "name images, folders or videos to run on, or give tensors with --input");
}

static Status run_tool(Call *call) {
    Run run = {call, NULL, option_text(&call->options, "save"), option_text(&call->options, "output_dir")};
    Paths pictures = {0};
    InputList list = {0};
    Status status = open_and_run(&run, &pictures, &list);
    input_list_free(&list);
    LIST_FREE(&pictures);
    LIST_FREE(&run.result_files);
    ingot_engine_release(run.engine);
    return status;
}

ingot_status ingot_tool_run(const char *options, const ingot_monitor *monitor) {
    return tool_call(TOOL_RUN, options, monitor, run_tool, NULL);
}
