#include "tools/run/earlier_results.h"

#include <sys/stat.h>

#include "base/os/authorship.h"
#include "base/os/filesystem.h"
#include "base/os/overwrite.h"
#include "base/report.h"

/* ---- Checking ---- */

Status run_note_input(RunSession *run, const char *path) {
    struct stat info;
    run->reads_once |= stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
    return overwrite_note_input(path);
}

Status run_check_earlier(RunSession *run, const char *path) {
    TRY(check_cancelled());
    Status status = overwrite_check(path);
    if (status == INGOT_OK) return INGOT_OK;
    if (run->reads_once || overwrite_is_input(path) || file_authorship(path) != AUTHOR_UNKNOWN) return status;
    TRY_ALLOC(path = region_format(&run->call->region, "%s", path));
    return LIST_PUSH(&run->doubted, path);
}

/* The rehearsal has an engine of its own, because a run on pictures closes the one that it has used. */
static Status hold_rehearsal(const RunSession *run, Status (*rehearse)(RunSession *, void *), void *context) {
    const Options *options = run->call->options;
    SCOPED(tool_call_end) ToolCall silent = {options};
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(tool_open(options, options->engine, 0, &engine));
    overwrite_rehearse(true);
    Status status =
        rehearse(&(RunSession){&silent, engine, run->save, run->output_dir, run->result_files}, context);
    overwrite_rehearse(false);
    return status;
}

Status run_settle_doubts(RunSession *run, Status (*rehearse)(RunSession *, void *), void *context) {
    if (run->doubted.count == 0) return INGOT_OK;
    Status status = hold_rehearsal(run, rehearse, context);
    if (status_is_fatal(status) || status == INGOT_BAD_OPTION) return status;
    for (size_t i = 0; i < run->doubted.count; i++)
        if (!overwrite_is_reproduced(run->doubted.items[i])) TRY(overwrite_check(run->doubted.items[i]));
    return INGOT_OK;
}

/* ---- Folders of numbered results ---- */

static Status list_earlier(const char *folder, bool (*is_result)(const char *), Region *region,
                           Texts *paths) {
    return path_is_folder(folder) ? path_list_folder(folder, is_result, region, paths) : INGOT_OK;
}

Status run_check_earlier_in(RunSession *run, const char *folder, bool (*is_result)(const char *name)) {
    SCOPED(region_free) Region region = {0};
    SCOPED(list_free) Texts paths = {0};
    TRY(list_earlier(folder, is_result, &region, &paths));
    for (size_t i = 0; i < paths.count; i++)
        if (!overwrite_is_input(paths.items[i])) TRY(run_check_earlier(run, paths.items[i]));
    return INGOT_OK;
}

Status remove_earlier_in(const char *folder, bool (*is_result)(const char *name)) {
    if (overwrite_is_rehearsal()) return INGOT_OK;
    SCOPED(region_free) Region region = {0};
    SCOPED(list_free) Texts paths = {0};
    TRY(list_earlier(folder, is_result, &region, &paths));
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        TRY(check_cancelled());
        if (!overwrite_is_input(path) && !overwrite_is_reproduced(path)) TRY(overwrite_remove(path));
    }
    return INGOT_OK;
}

/* ---- Drawings among the sources ---- */

bool is_earlier_drawing(const char *draw_folder, const char *path) {
    return draw_folder && path_lies_in(path, draw_folder) && file_authorship(path) == AUTHOR_INGOT;
}

void leave_out_drawings(const char *draw_folder, const char *folder, Texts *found) {
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (!is_earlier_drawing(draw_folder, found->items[i])) found->items[kept++] = found->items[i];
    if (kept == 0 || kept == found->count) return;
    report_warning("%s: left out %zu of its files, which an earlier --draw wrote", folder,
                   found->count - kept);
    found->count = kept;
}
