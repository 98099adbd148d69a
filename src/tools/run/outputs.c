/* `run`: the output tensors' files, and the account of what was skipped. */
#include <limits.h>
#include <stdio.h>

#include "base/os/filesystem.h"
#include "base/report.h"
#include "base/text.h"
#include "data/raw.h"
#include "tools/run/run.h"

static Status save_outputs(const RunSession *run, const ingot_result *result) {
    size_t count = ingot_result_output_count(result);
    if (text_has_extension(run->save, ".npy")) return npy_write(run->save, ingot_result_output(result, 0));
    NamedTensor *arrays = REGION_NEW(&run->call->region, NamedTensor, count);
    TRY_ALLOC(arrays);
    for (size_t i = 0; i < count; i++)
        arrays[i] = (NamedTensor){ingot_engine_output(run->engine, i)->name, *ingot_result_output(result, i)};
    return npz_write(run->save, arrays, count);
}

typedef struct ResultPath {
    char text[PATH_MAX + NAME_MAX]; /* what does not fit is too long for the system as well */
} ResultPath;

/* With a `file` of "", the folder. */
static ResultPath result_path(const RunSession *run, size_t index, const char *file) {
    ResultPath path;
    snprintf(path.text, sizeof path.text, "%s%sResult_%zu%s%s", run->output_dir,
             *path_name(run->output_dir) ? "/" : "", index, *file ? "/" : "", file);
    return path;
}

static Status write_outputs(const RunSession *run, size_t index, const ingot_result *result) {
    for (size_t i = 0; run->output_dir && i < ingot_result_output_count(result); i++)
        if (run->result_files[i])
            TRY(raw_write(result_path(run, index, run->result_files[i]).text,
                          ingot_result_output(result, i)));
    return run->save ? save_outputs(run, result) : INGOT_OK;
}

static bool has_result(const RunSession *run, size_t index) {
    return run->output_dir && path_is_folder(result_path(run, index, "").text);
}

/* A source that is skipped leaves a gap in the numbers, which an old result must not be taken to fill. */
static void warn_of_old_results(const RunSession *run, size_t end) {
    size_t count = 0, first = 0, last = 0;
    for (size_t i = run->next_index; i < end; i++) {
        if (!has_result(run, i)) continue;
        if (count++ == 0) first = i;
        last = i;
    }
    if (count == 1) report_warning("%s is left from an earlier run", result_path(run, first, "").text);
    if (count > 1)
        report_warning("%zu results, from %s to Result_%zu, are left from an earlier run", count,
                       result_path(run, first, "").text, last);
}

Status run_report(RunSession *run, size_t index, const ingot_result *result, json_t *report) {
    warn_of_old_results(run, index);
    run->next_index = index + 1;
    report = json_with(report, "latency_ms", json_rounded(ingot_result_latency_ms(result)));
    report = json_with(report, "stream_id", json_integer(ingot_result_stream_id(result)));
    if (run->save) report = json_with(report, "saved", text_to_json(run->save));
    if (run->output_dir) report = json_with(report, "saved", text_to_json(result_path(run, index, "").text));
    json_auto_t *complete = report;
    TRY(write_outputs(run, index, result));
    return tool_emit(run->call, TAKE(complete));
}

Status run_check_keeps_inputs(const RunSession *run, size_t index, const ListedInputs *item) {
    for (size_t i = 0; i < ingot_engine_input_count(run->engine); i++) {
        bool is_replaced = run->save && path_same_file(item->files[i], run->save);
        for (size_t output = 0; run->output_dir && output < ingot_engine_output_count(run->engine);
             output++) {
            const char *file = run->result_files[output];
            is_replaced |= file && path_same_file(item->files[i], result_path(run, index, file).text);
        }
        if (is_replaced)
            return FAIL(INGOT_BAD_OPTION, "an output would replace the input %s; choose another place",
                        item->files[i]);
    }
    return INGOT_OK;
}

Status run_skip(RunSession *run, bool alone, Status status) {
    if (alone || status == INGOT_CANCELLED) return status;
    report_warning("%s; skipped", ingot_error_message());
    run->skipped++;
    return INGOT_OK;
}

Status run_conclude(RunSession *run, size_t total) {
    size_t end = run->next_index + run->skipped;
    while (has_result(run, end))
        end++;
    warn_of_old_results(run, end);
    if (!run->skipped) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "%zu of %zu sources could not be read", run->skipped, total);
}
