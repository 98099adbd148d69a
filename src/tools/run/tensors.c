/* `run` on tensors: given one by one, or in an input list. */
#include "base/report.h"
#include "base/text.h"
#include "tools/inputs.h"
#include "tools/run/result_json.h"
#include "tools/run/run.h"

static Status check_suits_tensors(const RunSession *run) {
    const OptionSpec *misplaced = options_first_with(run->call->options, NEEDS_PICTURES);
    if (!misplaced) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s is for images and video; tensors give the outputs as they are",
                FLAG(misplaced));
}

Status run_on_tensors(RunSession *run) {
    TRY(check_suits_tensors(run));
    Tensor *inputs;
    ingot_result *result;
    TRY(inputs_from_files(run->call, run->engine, &inputs));
    TRY(ingot_run(run->engine, inputs, ingot_engine_input_count(run->engine), &result));
    Status status = run_answer(run, 0, result, with_outputs(json_object(), run->engine, result));
    ingot_result_free(result);
    return status == INGOT_OK ? run_conclude(run, 1) : status;
}

static Status run_listed(RunSession *run, const char *path, const InputList *list, size_t index) {
    const ListedInputs *item = &list->items.items[index];
    TRY(run_check_keeps_inputs(run, index, item));
    Region region = {0};
    Tensor *inputs;
    ingot_result *result = NULL;
    Status status = inputs_from_list(run->engine, item->files, &region, &inputs);
    if (status == INGOT_OK)
        status = ingot_run(run->engine, inputs, ingot_engine_input_count(run->engine), &result);
    region_free(&region);
    if (status != INGOT_OK)
        return run_skip(run, list->items.count == 1, FAIL_IN(status, "%s, line %zu", path, item->line));
    json_t *answer = json_pack("{so}", "source", text_to_json(item->files[0]));
    status = run_answer(run, index, result, with_outputs(answer, run->engine, result));
    ingot_result_free(result);
    return status;
}

Status run_on_listed_tensors(RunSession *run, const char *path, const InputList *list) {
    size_t count = list->items.count;
    TRY(check_suits_tensors(run));
    if (run->save && count > 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one line, and there are %zu; use --output-dir", count);
    for (size_t i = 0; i < count; i++) {
        TRY(report_progress("running", i, count));
        TRY(run_listed(run, path, list, i));
    }
    return run_conclude(run, count);
}
