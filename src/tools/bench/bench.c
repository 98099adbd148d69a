/* `ingot bench`: each engine in each setting, and what is made of the results. */
#include "tools/bench/bench.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/text.h"
#include "tools/bench/baseline.h"
#include "tools/bench/report/report.h"
#include "tools/bench/trace.h"
#include "tools/options/files.h"
#include "vendors/common/pipeline.h"

typedef struct Session {
    Call *call;
    Baseline baseline;
    Trace trace;
    json_t *results;  /* of all engines */
    json_t *sections; /* of the report */
} Session;

/* One engine's settings. Only the best keeps its details. */
typedef struct Sweep {
    const char *path;
    size_t first; /* of its results */
    Setting best_setting;
    Trial *best;
} Sweep;

static Status append(json_t *array, json_t *item) {
    return json_array_append_new(array, item) == 0 ? INGOT_OK : FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
}

static void trial_destroy(Trial *trial) {
    if (trial) trial_free(trial);
    memory_free(trial);
}

/* ---- Sweeping ---- */

/* The most frames a second. Those that keep a camera's pace all have the same,
 * so the cheapest of them wins. */
static bool is_better(const json_t *a, const json_t *b) {
    bool a_keeps = json_is_true(json_object_get(a, "keeps_pace")),
         b_keeps = json_is_true(json_object_get(b, "keeps_pace"));
    if (a_keeps != b_keeps) return a_keeps;
    return a_keeps ? json_figure(a, "cpu_ms_per_frame") < json_figure(b, "cpu_ms_per_frame")
                   : json_figure(a, "fps") > json_figure(b, "fps");
}

static Status try_setting(Session *session, Sweep *sweep, Setting setting) {
    Trial *trial = memory_alloc_zeroed(1, sizeof *trial);
    TRY_ALLOC(trial);
    Status status = trial_run(session->call, sweep->path, setting, trial);
    if (status == INGOT_OK) status = baseline_compare(&session->baseline, trial->result);
    if (status == INGOT_OK) status = append(session->results, json_incref(trial->result));
    if (status == INGOT_OK) trace_add(&session->trace, trial);
    if (status != INGOT_OK || (sweep->best && !is_better(trial->result, sweep->best->result))) {
        trial_destroy(trial);
        return status;
    }
    trial_destroy(sweep->best);
    sweep->best = trial;
    sweep->best_setting = setting;
    return INGOT_OK;
}

static Numbers swept(const Options *options, const char *name) {
    return value_numbers(option_is_set(options, name) ? option_text(options, name) : "0");
}

static Status try_settings(Session *session, Sweep *sweep) {
    const Options *options = &session->call->options;
    Numbers threads = swept(options, "threads"), streams = swept(options, "streams"),
            batches = swept(options, "batches");
    for (int b = 0; b < batches.count; b++)
        for (int t = 0; t < threads.count; t++)
            for (int s = 0; s < streams.count; s++)
                TRY(try_setting(
                    session, sweep,
                    (Setting){(int)threads.items[t], (int)streams.items[s], (int)batches.items[b]}));
    return INGOT_OK;
}

/* What was measured before a failure is still worth having, but has no best. */
static Status emit_sweep(Session *session, const Sweep *sweep, bool complete) {
    for (size_t i = sweep->first; i < json_array_size(session->results); i++) {
        json_t *result = json_array_get(session->results, i);
        bool best = complete && sweep->best && result == sweep->best->result;
        TRY(tool_emit(session->call, json_with(json_incref(result), "best", json_boolean(best))));
    }
    return INGOT_OK;
}

/* ---- The report's chart of streams ---- */

static int stream_count(const json_t *result) {
    return (int)json_array_size(json_object_get(result, "streams"));
}

static Status add_aside(const Session *session, const Sweep *sweep, int streams, json_t *scaling) {
    Setting setting = {sweep->best_setting.threads, streams, sweep->best_setting.batch, .aside = true};
    Trial *trial = memory_alloc_zeroed(1, sizeof *trial);
    TRY_ALLOC(trial);
    Status status = trial_run(session->call, sweep->path, setting, trial);
    if (status == INGOT_OK) status = append(scaling, json_incref(trial->result));
    trial_destroy(trial);
    return status;
}

/* The results at the best's threads and batch. If the user swept no streams, their powers of two are timed
 * now. */
static Status collect_scaling(const Session *session, const Sweep *sweep, json_t *scaling) {
    const Options *options = &session->call->options;
    const json_t *best = sweep->best->result;
    bool paced = option_is_set(options, "fps");
    int threads = (int)json_figure(best, "threads");
    for (size_t i = sweep->first; !paced && i < json_array_size(session->results); i++) {
        json_t *result = json_array_get(session->results, i);
        if (json_figure(result, "threads") == threads &&
            json_figure(result, "batch") == json_figure(best, "batch"))
            TRY(append(scaling, json_incref(result)));
    }
    if (json_array_size(scaling) > 1) return INGOT_OK;
    for (int power = 1; power < 2 * threads; power *= 2) {
        int streams = (int)min64(power, threads);
        if (paced || streams != stream_count(best)) TRY(add_aside(session, sweep, streams, scaling));
    }
    return INGOT_OK;
}

static Status add_section(const Session *session, const Sweep *sweep) {
    json_t *scaling = json_array();
    Status status = collect_scaling(session, sweep, scaling);
    if (status == INGOT_OK) status = append(session->sections, report_section(sweep->best, scaling));
    json_decref(scaling);
    return status;
}

/* ---- The session ---- */

static Status bench_engine(Session *session, const char *path) {
    Sweep sweep = {path, json_array_size(session->results)};
    Status status = try_settings(session, &sweep), emitted = emit_sweep(session, &sweep, status == INGOT_OK);
    if (status == INGOT_OK) status = emitted;
    if (status == INGOT_OK && option_is_set(&session->call->options, "report"))
        status = add_section(session, &sweep);
    trial_destroy(sweep.best);
    return status;
}

static Status check_destination(const Options *options, const char *name) {
    const char *path = option_text(options, name);
    if (!path) return INGOT_OK;
    if (is_engine_file(path) || text_has_extension(path, ".onnx"))
        return FAIL(INGOT_BAD_OPTION, "%s names the file to write, and %s is an engine or a model",
                    FLAG(name), path);
    return options_check_destination(options, name, path);
}

Status bench_check_destinations(const Options *options) {
    TRY(check_destination(options, "report"));
    return check_destination(options, "trace");
}

static Status check_options(const Options *options) {
    static const char *const for_frames[] = {"conf", "iou", "max_det", NULL};
    if (option_count(options, "engines") == 0)
        return FAIL(INGOT_BAD_OPTION, "name the engine or model to time");
    bool sweeps_batch = option_is_set(options, "batches");
    if (sweeps_batch && option_is_set(options, "batch"))
        return FAIL(INGOT_BAD_OPTION, "give either --batch or --batches");
    if (sweeps_batch && option_count(options, "input") && !workload_has_frames(options))
        return FAIL(INGOT_BAD_OPTION, "the tensors of --input have their own batch; leave out --batches");
    for (const char *const *name = for_frames; *name && !workload_has_frames(options); name++)
        if (option_is_set(options, *name))
            return FAIL(INGOT_BAD_OPTION, "%s is for decoding, so it needs images in --input, or --stages",
                        FLAG(*name));
    for (size_t i = 0; i < option_count(options, "engines"); i++)
        if (access(option_item(options, "engines", i), R_OK) != 0)
            return FAIL(INGOT_IO_ERROR, "cannot read %s: %s", option_item(options, "engines", i),
                        strerror(errno));
    return bench_check_destinations(options);
}

static Status run_session(Session *session) {
    const Options *options = &session->call->options;
    if (!session->results || !session->sections) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    TRY(check_options(options));
    TRY(baseline_read(session->call, &session->baseline));
    if (option_is_set(options, "trace")) TRY(trace_begin(option_text(options, "trace"), &session->trace));
    for (size_t i = 0; i < option_count(options, "engines"); i++)
        TRY(bench_engine(session, option_item(options, "engines", i)));
    if (!option_is_set(options, "report")) return INGOT_OK;
    return report_write(option_text(options, "report"), session->results, session->sections);
}

static Status bench_on_target(Call *call) {
    TRY(check_options(&call->options));
    for (size_t i = 0; i < option_count(&call->options, "engines"); i++) {
        json_t *result;
        Status status = target_bench(&call->options, option_item(&call->options, "engines", i), &result);
        if (result) TRY(tool_emit(call, result));
        TRY(status);
    }
    return INGOT_OK;
}

static Status bench(Call *call) {
    if (option_is_set(&call->options, "target")) return bench_on_target(call);
    TRY(target_check_options(NULL, &call->options));
    Session session = {call, .results = json_array(), .sections = json_array()};
    Status status = trace_finish(&session.trace, run_session(&session));
    if (status == INGOT_OK) status = baseline_verdict(&session.baseline);
    baseline_free(&session.baseline);
    json_decref(session.results);
    json_decref(session.sections);
    return status;
}

ingot_status ingot_tool_bench(const char *options, const ingot_monitor *monitor) {
    return tool_call(TOOL_BENCH, options, monitor, bench, NULL);
}

static Status options_for_build(const Options *build, const char *engine, Options *options) {
    static const char *const kept[] = {"threads", "streams", "device", "report", NULL};
    options->values = json_pack("{s[o] ss}", "engines", json_string_nocheck(engine), "seconds", "2");
    if (!options->values) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    for (const char *const *name = kept; *name; name++)
        if (option_is_set(build, *name)) TRY(options_set_text(options, *name, option_text(build, *name)));
    return INGOT_OK;
}

Status bench_report_build(const Call *call, const char *engine) {
    Call quiet = {0};
    Status status = options_for_build(&call->options, engine, &quiet.options);
    if (status == INGOT_OK) status = bench(&quiet);
    options_free(&quiet.options);
    region_free(&quiet.region);
    return status;
}
