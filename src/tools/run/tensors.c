/* `run` on tensors: given one by one, or in an input list. */
#include "base/report.h"
#include "base/text.h"
#include "tools/run/earlier_results.h"
#include "tools/run/result_formats.h"
#include "tools/run/run.h"

static Status run_once(RunSession *run, Samples *samples, const InputList *list, size_t index) {
    const ListedInputs *line = list->items.count ? &list->items.items[index] : NULL;
    SCOPED_POINTER(ingot_result_free) ingot_result *result = NULL;
    Status status = samples_read_call(samples, line);
    if (status == INGOT_OK) status = ingot_run(run->engine, samples->tensors, samples->input_count, &result);
    if (status != INGOT_OK && line)
        prefix_message("%s, line %zu", run->call->options->input_list, line->line);
    if (status != INGOT_OK) return run_skip(run, list->items.count <= 1, status);
    json_t *report = line ? json_pack("{so}", "source", text_to_json(line->files[0])) : json_object();
    return run_report(run, index, result, with_outputs(report, run->engine, result));
}

typedef struct TensorSources {
    const Texts *arrays;
    const InputList *list;
} TensorSources;

static Status run_all(RunSession *run, void *context) {
    const TensorSources *sources = context;
    const InputList *list = sources->list;
    size_t count = list->items.count;
    SCOPED(samples_close) Samples samples = {0};
    TRY(tool_open_arrays(run->engine, run->call->options->engine, *sources->arrays,
                         run->call->options->raw_type, &samples));
    if (count == 0) TRY(run_once(run, &samples, list, 0));
    for (size_t i = 0; i < count; i++) {
        TRY(report_progress("running", i, count));
        TRY(run_once(run, &samples, list, i));
    }
    return run_conclude(run, count);
}

Status run_on_tensors(RunSession *run, const Texts *arrays, const InputList *list) {
    size_t count = list->items.count;
    const OptionSpec *misplaced = options_first_with(run->call->options, NEEDS_PICTURES);
    if (misplaced)
        return FAIL(INGOT_BAD_OPTION, "%s is for images and video; tensors give the outputs as they are",
                    FLAG(misplaced));
    if (run->save && count > 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one line, and there are %zu; use --output-dir", count);
    TensorSources sources = {arrays, list};
    TRY(run_check_outputs(run));
    TRY(run_settle_doubts(run, run_all, &sources));
    return run_all(run, &sources);
}
