/* `run`: the output tensors' files, and the account of what was skipped. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "base/os/overwrite.h"
#include "base/report.h"
#include "base/text.h"
#include "data/raw.h"
#include "tools/run/earlier_results.h"
#include "tools/run/run.h"

/* ---- Writing ---- */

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
            TRY(raw_write(result_path(run, index, run->result_files[i]).text, ingot_result_output(result, i),
                          run->call->options->raw_type));
    return run->save ? save_outputs(run, result) : INGOT_OK;
}

/* ---- The results of an earlier run ---- */

static bool is_raw_file(const char *name) {
    return text_has_extension(name, ".raw");
}

static Status for_each_result_folder(RunSession *run, Status (*visit)(RunSession *run, const char *folder)) {
    if (!run->output_dir || !path_is_folder(run->output_dir)) return INGOT_OK;
    SCOPED(region_free) Region region = {0};
    SCOPED(list_free) Texts folders = {0};
    TRY(path_list_folder(run->output_dir, NULL, &region, &folders));
    for (size_t i = 0; i < folders.count; i++) {
        int end = 0;
        const char *name = path_name(folders.items[i]);
        sscanf(name, "Result_%*[0-9]%n", &end);
        if (end && !name[end]) TRY(visit(run, folders.items[i]));
    }
    return INGOT_OK;
}

/* Inputs may lie among the results, but not under an output's name. */
static Status check_result_folder(RunSession *run, const char *folder) {
    for (size_t i = 0; i < ingot_engine_output_count(run->engine); i++) {
        if (!run->result_files[i]) continue;
        ResultPath path;
        snprintf(path.text, sizeof path.text, "%s/%s", folder, run->result_files[i]);
        if (overwrite_is_input(path.text)) TRY(overwrite_check(path.text));
    }
    return run_check_earlier_in(run, folder, is_raw_file);
}

/* A source that is skipped leaves a gap in the numbers, which an old result must not be taken to fill. */
static Status remove_result_folder(RunSession *run, const char *folder) {
    (void)run;
    TRY(remove_earlier_in(folder, is_raw_file));
    if (!overwrite_is_rehearsal()) rmdir(folder); /* unless it holds other files */
    return INGOT_OK;
}

Status run_check_outputs(RunSession *run) {
    if (run->save) TRY(run_check_earlier(run, run->save));
    return for_each_result_folder(run, check_result_folder);
}

/* ---- Reporting ---- */

Status run_report(RunSession *run, size_t index, const ingot_result *result, json_t *report) {
    report = json_with(report, "latency_ms", json_rounded(ingot_result_latency_ms(result)));
    report = json_with(report, "stream_id", json_integer(ingot_result_stream_id(result)));
    if (run->save) report = json_with(report, "saved", text_to_json(run->save));
    if (run->output_dir) report = json_with(report, "saved", text_to_json(result_path(run, index, "").text));
    json_auto_t *complete = report;
    if (!run->has_reported) TRY(for_each_result_folder(run, remove_result_folder));
    run->has_reported = true;
    TRY(write_outputs(run, index, result));
    return tool_emit(run->call, TAKE(complete));
}

Status run_skip(RunSession *run, bool alone, Status status) {
    if (alone || status == INGOT_CANCELLED) return status;
    if (!overwrite_is_rehearsal()) report_warning("%s; skipped", ingot_error_message());
    run->skipped++;
    return INGOT_OK;
}

Status run_conclude(RunSession *run, size_t total) {
    if (!run->skipped) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "%zu of %zu sources could not be read", run->skipped, total);
}
