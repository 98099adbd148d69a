/* `run` on tensors: given one by one, or in an input list. */
#include "base/report.h"
#include "base/text.h"
#include "tools/run/result_formats.h"
#include "tools/run/run.h"

/* `line` is NULL without a list. */
static Status run_once(RunSession *run, const InputList *list, size_t index, const ListedInputs *line) {
    if (line) TRY(run_check_keeps_inputs(run, index, line));
    ingot_result *result;
    Status status = samples_read_call(&run->tensors, line);
    if (status == INGOT_OK)
        status = ingot_run(run->engine, run->tensors.tensors, run->tensors.input_count, &result);
    if (status != INGOT_OK && line)
        prefix_message("%s, line %zu", run->call->options->input_list, line->line);
    if (status != INGOT_OK) return run_skip(run, list->items.count <= 1, status);
    json_t *report = line ? json_pack("{so}", "source", text_to_json(line->files[0])) : json_object();
    status = run_report(run, index, result, with_outputs(report, run->engine, result));
    ingot_result_free(result);
    return status;
}

Status run_on_tensors(RunSession *run, const Paths *arrays, const InputList *list) {
    size_t count = list->items.count;
    const OptionSpec *misplaced = options_first_with(run->call->options, NEEDS_PICTURES);
    if (misplaced)
        return FAIL(INGOT_BAD_OPTION, "%s is for images and video; tensors give the outputs as they are",
                    FLAG(misplaced));
    if (run->save && count > 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one line, and there are %zu; use --output-dir", count);
    TRY(tool_open_arrays(run->engine, run->call->options->engine, *arrays, &run->tensors));
    if (count == 0) TRY(run_once(run, list, 0, NULL));
    for (size_t i = 0; i < count; i++) {
        TRY(report_progress("running", i, count));
        TRY(run_once(run, list, i, &list->items.items[i]));
    }
    return run_conclude(run, count);
}
