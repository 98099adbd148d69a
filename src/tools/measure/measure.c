/* `ingot measure`: what any program costs for each frame. */
#include <math.h>
#include <string.h>

#include "base/os/clock.h"
#include "base/os/filesystem.h"
#include "base/report.h"
#include "base/text.h"
#include "base/url.h"
#include "tools/commands.h"
#include "tools/describe.h"
#include "tools/measure/frame_list.h"
#include "tools/measure/scenario.h"

enum {
    STDERR_LINES = 20,
    BRIEF_RUNS = 3
};

typedef struct MeasureSession {
    ToolCall *call;
    FrameList *list;
    double idle_cores;
    size_t failures;
} MeasureSession;

/* One run of a command. */
typedef struct ProgramRun {
    bool started;
    char failure[MESSAGE_CAPACITY]; /* "" if it went well */
    ChildEnd end;
    double peak_bytes, machine_ms;
} ProgramRun;

/* ---- Running ---- */

/* Text that was put in is not searched again. NULL if memory runs out. */
static const char *fill_marks(Region *region, const char *word, const char *list, int frames) {
    const char *filled = "";
    for (const char *brace; filled && (brace = strchr(word, '{'));) {
        int before = (int)(brace - word);
        bool is_list = !strncmp(brace, INPUT_LIST_MARK, strlen(INPUT_LIST_MARK));
        bool is_count = !strncmp(brace, FRAMES_MARK, strlen(FRAMES_MARK));
        filled = is_count ? region_format(region, "%s%.*s%d", filled, before, word, frames)
                          : region_format(region, "%s%.*s%s", filled, before, word, is_list ? list : "{");
        word = (is_list || is_count ? strchr(brace, '}') : brace) + 1;
    }
    return filled ? region_format(region, "%s%s", filled, word) : NULL;
}

static Status run_with_list(ToolCall *call, const MeasuredCommand *command, const char *list, int frames,
                            ProgramRun *run) {
    const char **argv = REGION_NEW(&call->region, const char *, command->argv.count + 1);
    TRY_ALLOC(argv);
    for (size_t i = 0; i < command->argv.count; i++)
        TRY_ALLOC(argv[i] = fill_marks(&call->region, command->argv.items[i], list, frames));

    ProcessTree tree = {0};
    ChildSpec spec = {argv, command->env, .timeout_s = call->options->measure.timeout_s,
                      .watch = process_tree_watch, .context = &tree};
    double busy_ms = machine_busy_ms();
    Status status = child_run(&spec, &run->end);
    run->machine_ms = machine_busy_ms() - busy_ms;
    run->peak_bytes = process_tree_peak_bytes(&tree, &run->end);
    run->started = status == INGOT_OK;
    if (status == INGOT_IO_ERROR)
        snprintf(run->failure, sizeof run->failure, "%s", ingot_error_message());
    else if (run->end.exit_status != 0)
        snprintf(run->failure, sizeof run->failure, "%s", child_fate(&run->end).text);
    return status == INGOT_IO_ERROR ? INGOT_OK : status;
}

static Status run_command(const MeasureSession *session, const MeasuredCommand *command, int frames,
                          ProgramRun *run) {
    *run = (ProgramRun){0};
    if (!command_mentions(command, INPUT_LIST_MARK))
        return run_with_list(session->call, command, "", frames, run);
    char made[PATH_MAX], list[PATH_MAX + NAME_MAX];
    TRY(path_make_temporary_folder(made));
    SCOPED_POINTER(path_remove_tree) const char *folder = made;
    snprintf(list, sizeof list, "%s/inputs.txt", folder);
    TRY(frame_list_write(session->list, frames, list));
    return run_with_list(session->call, command, list, frames, run);
}

/* The quickest of a few runs on one frame, since the first may have had to fetch its files from disk. */
static Status run_briefly(const MeasureSession *session, const MeasuredCommand *command, ProgramRun *best) {
    for (int i = 0; i < BRIEF_RUNS && !*best->failure; i++) {
        ProgramRun run;
        TRY(run_command(session, command, 1, &run));
        if (i == 0 || *run.failure || run.end.wall_ms < best->end.wall_ms) *best = run;
    }
    return INGOT_OK;
}

/* ---- Results ---- */

static const char *last_lines(const char *text) {
    const char *start = text + strlen(text);
    for (int lines = 0; start > text; start--)
        if (start[-1] == '\n' && *start && ++lines == STDERR_LINES) break;
    return start;
}

static json_t *describe_command(const MeasuredCommand *command, const ProgramRun *run) {
    json_t *argv = json_array();
    for (size_t i = 0; i < command->argv.count; i++)
        argv = json_appended(argv, text_to_redacted_json(command->argv.items[i], url_redact_value));
    return json_pack("{so so so si so}", "name", text_to_redacted_json(command->name, url_redact_value),
                     "note",
                     command->note ? text_to_redacted_json(command->note, url_redact_text) : json_null(),
                     "argv", argv, "frames", command->frames, "exit_status",
                     run->started && !run->end.timed_out ? json_integer(run->end.exit_status) : json_null());
}

static json_t *with_failure(json_t *result, const ProgramRun *run) {
    result = json_with(result, "error", text_to_json(run->failure));
    result = json_with(result, "timed_out", json_boolean(run->end.timed_out));
    return json_with(result, "stderr", text_to_redacted_json(last_lines(run->end.errors), url_redact_text));
}

static json_t *with_figures(json_t *result, const MeasureSession *session, const ProgramRun *run,
                            int frames) {
    const ChildEnd *end = &run->end;
    result = json_with_usage(result, (Usage){end->wall_ms, end->user_ms, end->system_ms}, frames);
    result = json_with(result, "peak_rss_mb", json_mib(run->peak_bytes));
    result = json_with(result, "machine_cores_idle", json_rounded(session->idle_cores));
    return json_with(result, "machine_cores_running", json_rounded(run->machine_ms / end->wall_ms));
}

/* A straight line through the costs of one frame and of all. */
static json_t *with_startup(json_t *result, const MeasuredCommand *command, const ChildEnd *one,
                            const ChildEnd *all) {
    double one_cpu_ms = one->user_ms + one->system_ms, others = command->frames - 1;
    double wall_ms = (all->wall_ms - one->wall_ms) / others;
    double cpu_ms = fmax(0, (all->user_ms + all->system_ms - one_cpu_ms) / others);
    if (wall_ms <= 0) {
        report_warning("%s took no longer for %d frames than for one, so its start-up is not separated; give "
                       "more frames",
                       command->name, command->frames);
        return result;
    }
    result = json_with(result, "startup",
                       json_pack("{so so}", "wall_ms", json_rounded(fmax(0, one->wall_ms - wall_ms)),
                                 "cpu_ms", json_rounded(fmax(0, one_cpu_ms - cpu_ms))));
    return json_with(result, "steady",
                     json_pack("{so so so}", "fps", json_rounded(1e3 / wall_ms), "wall_ms_per_frame",
                               json_rounded(wall_ms), "cpu_ms_per_frame", json_rounded(cpu_ms)));
}

static Status measure_command(MeasureSession *session, const MeasuredCommand *command) {
    bool separates = session->call->options->measure.separate_startup;
    ProgramRun brief = {0}, full = {0};
    if (separates) TRY(run_briefly(session, command, &brief));
    if (!*brief.failure) TRY(run_command(session, command, command->frames, &full));
    const ProgramRun *run = *brief.failure ? &brief : &full;
    json_t *result = describe_command(command, run);
    if (*run->failure) {
        session->failures++;
        return tool_emit(session->call, with_failure(result, run));
    }
    if (run->end.left_others)
        report_warning("%s left processes running, which were ended; their time is not in its figures",
                       command->name);
    result = with_figures(result, session, run, command->frames);
    return tool_emit(session->call,
                     separates ? with_startup(result, command, &brief.end, &full.end) : result);
}

/* ---- The session ---- */

static Status settle_command(const MeasureSession *session, MeasuredCommand *command) {
    bool takes_list = command_mentions(command, INPUT_LIST_MARK);
    if (takes_list && session->list->frames.count == 0)
        return FAIL(INGOT_BAD_OPTION, "it has " INPUT_LIST_MARK ", so give --input-list");
    if (takes_list && command->frames == 0) command->frames = (int)session->list->frames.count;
    if (command->frames == 0)
        return FAIL(INGOT_BAD_OPTION, "say how many frames it processes, with --frames");
    bool scales = takes_list || command_mentions(command, FRAMES_MARK);
    if (session->call->options->measure.separate_startup && (!scales || command->frames < 2))
        return FAIL(INGOT_BAD_OPTION,
                    "--separate-startup also runs it on one frame, which needs " INPUT_LIST_MARK
                    " or " FRAMES_MARK " in its arguments, and --frames of 2 or more");
    return INGOT_OK;
}

/* Finds every mistake before anything runs. */
static Status settle(MeasureSession *session, const Scenario *scenario) {
    const char *list = session->call->options->input_list;
    bool list_is_used = false;
    for (size_t i = 0; i < scenario->count; i++)
        list_is_used |= command_mentions(&scenario->items[i], INPUT_LIST_MARK);
    if (list && !list_is_used)
        return FAIL(INGOT_BAD_OPTION, "put " INPUT_LIST_MARK " in the command, where it takes the list");
    if (list) TRY(frame_list_read(list, &session->call->region, session->list));
    for (size_t i = 0; i < scenario->count; i++)
        TRY_IN(settle_command(session, &scenario->items[i]), "%s", scenario->items[i].name);
    return INGOT_OK;
}

static Status watch_idle_machine(MeasureSession *session) {
    double seconds = session->call->options->measure.idle_seconds;
    double start_ms = clock_ms(), busy_ms = machine_busy_ms();
    TRY(sleep_until(start_ms + 1e3 * seconds, NULL));
    session->idle_cores = seconds > 0 ? (machine_busy_ms() - busy_ms) / (clock_ms() - start_ms) : NAN;
    return INGOT_OK;
}

Status measure_tool(ToolCall *call) {
    Scenario scenario;
    TRY(scenario_read(call, &scenario));
    SCOPED(frame_list_free) FrameList list = {0};
    MeasureSession session = {call, &list};
    TRY(settle(&session, &scenario));
    TRY(watch_idle_machine(&session));
    for (size_t i = 0; i < scenario.count; i++) {
        TRY(report_progress("measuring", i, scenario.count));
        TRY(measure_command(&session, &scenario.items[i]));
    }
    if (session.failures == 0) return INGOT_OK;
    return scenario.count == 1
               ? FAIL(INGOT_IO_ERROR, "%s failed, so it has no figures", scenario.items[0].name)
               : FAIL(INGOT_IO_ERROR, "%zu of %zu commands failed", session.failures, scenario.count);
}
