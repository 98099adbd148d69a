/* `ingot bench`: each engine in each setting, and what is made of the results. */
#include "tools/bench/bench.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/text.h"
#include "build/destinations.h"
#include "tools/bench/baseline.h"
#include "tools/bench/report/report.h"
#include "tools/bench/trace.h"
#include "tools/commands.h"
#include "vendors/pipeline.h"

typedef struct BenchSession {
    ToolCall *call;
    Baseline baseline;
    Trace trace;
    json_t *results;  /* of all engines */
    json_t *sections; /* of the report */
} BenchSession;

/* One engine's settings. Only the best keeps its details. */
typedef struct Sweep {
    const char *path;
    size_t first;     /* of its results */
    BenchTrial *best; /* empty at first */
} Sweep;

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

static Status try_setting(BenchSession *session, Sweep *sweep, BenchSetting setting) {
    SCOPED(trial_free) BenchTrial trial = {0};
    TRY(trial_run(session->call, sweep->path, setting, &trial));
    TRY(baseline_compare(&session->baseline, trial.result));
    TRY_FOREIGN_ALLOC(json_array_append(session->results, trial.result) == 0);
    trace_add(&session->trace, &trial);
    if (sweep->best->result && !is_better(trial.result, sweep->best->result)) return INGOT_OK;
    trial_free(sweep->best);
    *sweep->best = trial;
    trial = (BenchTrial){0};
    return INGOT_OK;
}

/* A 0 gives the default. */
static Numbers swept(Numbers given) {
    return given.count ? given : (Numbers){1};
}

static Status try_settings(BenchSession *session, Sweep *sweep) {
    const Options *options = session->call->options;
    Numbers threads = swept(options->bench.threads), streams = swept(options->bench.streams),
            batches = swept(options->bench.batches);
    for (int b = 0; b < batches.count; b++)
        for (int t = 0; t < threads.count; t++)
            for (int s = 0; s < streams.count; s++)
                TRY(try_setting(
                    session, sweep,
                    (BenchSetting){(int)threads.items[t], (int)streams.items[s], (int)batches.items[b]}));
    return INGOT_OK;
}

/* What was measured before a failure is still worth having, but has no best. */
static Status emit_sweep(BenchSession *session, const Sweep *sweep, bool complete) {
    for (size_t i = sweep->first; i < json_array_size(session->results); i++) {
        json_t *result = json_array_get(session->results, i);
        bool best = complete && result == sweep->best->result;
        TRY(tool_emit(session->call, json_with(json_incref(result), "best", json_boolean(best))));
    }
    return INGOT_OK;
}

/* ---- The report's chart of streams ---- */

static Status time_streams(const BenchSession *session, const Sweep *sweep, int streams, json_t *scaling) {
    BenchSetting setting = {sweep->best->setting.threads, streams, sweep->best->setting.batch,
                            .for_scaling = true};
    SCOPED(trial_free) BenchTrial trial = {0};
    TRY(trial_run(session->call, sweep->path, setting, &trial));
    TRY_FOREIGN_ALLOC(json_array_append(scaling, trial.result) == 0);
    return INGOT_OK;
}

/* The results at the best's threads and batch. If the user swept no streams, their powers of two are timed
 * now. */
static Status collect_scaling(const BenchSession *session, const Sweep *sweep, json_t *scaling) {
    const Options *options = session->call->options;
    const json_t *best = sweep->best->result;
    bool paced = options->bench.fps > 0;
    int threads = (int)json_figure(best, "threads");
    for (size_t i = sweep->first; !paced && i < json_array_size(session->results); i++) {
        json_t *result = json_array_get(session->results, i);
        if (json_figure(result, "threads") == threads &&
            json_figure(result, "batch") == json_figure(best, "batch"))
            TRY_FOREIGN_ALLOC(json_array_append(scaling, result) == 0);
    }
    if (json_array_size(scaling) > 1) return INGOT_OK;
    for (int power = 1; power < 2 * threads; power *= 2) {
        int streams = (int)min64(power, threads);
        if (paced || streams != result_stream_count(best))
            TRY(time_streams(session, sweep, streams, scaling));
    }
    return INGOT_OK;
}

static Status add_section(const BenchSession *session, const Sweep *sweep) {
    json_auto_t *scaling = json_array();
    TRY(collect_scaling(session, sweep, scaling));
    TRY_FOREIGN_ALLOC(json_array_append_new(session->sections, report_section(sweep->best, scaling)) == 0);
    return INGOT_OK;
}

/* ---- The session ---- */

static Status bench_engine(BenchSession *session, const char *path) {
    SCOPED(trial_free) BenchTrial best = {0};
    Sweep sweep = {path, json_array_size(session->results), &best};
    Status status = try_settings(session, &sweep);
    TRY(emit_sweep(session, &sweep, status == INGOT_OK));
    TRY(status);
    return session->call->options->bench.report ? add_section(session, &sweep) : INGOT_OK;
}

Status bench_check_destinations(const Options *options) {
    TRY(destination_check(&options->used_files, "--report", options->bench.report, &html_format));
    return destination_check(&options->used_files, "--trace", options->bench.trace, &json_format);
}

static Status check_options(const Options *options) {
    const Texts *engines = &options->bench.engines;
    if (engines->count == 0) return FAIL(INGOT_BAD_OPTION, "name the engine or model to time");
    bool sweeps_batch = options->bench.batches.count > 0;
    if (sweeps_batch && options->build.batch)
        return FAIL(INGOT_BAD_OPTION, "give either --batch or --batches");
    if (sweeps_batch && options->inputs.count && !workload_has_frames(options))
        return FAIL(INGOT_BAD_OPTION, "the tensors of --input have their own batch; leave out --batches");
    const OptionSpec *for_frames = options_first_with(options, NEEDS_PICTURES);
    if (for_frames && !workload_has_frames(options))
        return FAIL(INGOT_BAD_OPTION, "%s is for decoding, so it needs images in --input, or --stages",
                    FLAG(for_frames));
    for (size_t i = 0; i < engines->count; i++)
        if (access(engines->items[i], R_OK) != 0)
            return FAIL(INGOT_IO_ERROR, "cannot read %s: %s", engines->items[i], strerror(errno));
    return bench_check_destinations(options);
}

static Status run_session(BenchSession *session) {
    const Options *options = session->call->options;
    if (options->bench.trace) TRY(trace_begin(options->bench.trace, &session->trace));
    for (size_t i = 0; i < options->bench.engines.count; i++)
        TRY(bench_engine(session, options->bench.engines.items[i]));
    return options->bench.report ? report_write(options->bench.report, session->results, session->sections)
                                 : INGOT_OK;
}

static Status bench_on_target(ToolCall *call) {
    const Options *options = call->options;
    const BenchConfig *bench = &options->bench;
    RunnerConfig runner = {options->inputs, bench->iterations, (int)bench->streams.items[0], bench->seconds};
    for (size_t i = 0; i < bench->engines.count; i++) {
        json_t *result;
        Status status =
            target_bench(&options->vendor, &options->build, &runner, bench->engines.items[i], &result);
        if (result) TRY(tool_emit(call, result));
        TRY(status);
    }
    return INGOT_OK;
}

Status bench_tool(ToolCall *call) {
    TRY(check_options(call->options));
    if (call->options->vendor.target) return bench_on_target(call);

    json_auto_t *results = json_array(), *sections = json_array(), *earlier = json_array();
    TRY_FOREIGN_ALLOC(results && sections && earlier);
    BenchSession session = {call, {&call->options->bench, earlier}, .results = results, .sections = sections};
    TRY(baseline_read(call, earlier));
    TRY(trace_finish(&session.trace, run_session(&session)));
    return baseline_verdict(&session.baseline);
}

Status bench_report_build(const ToolCall *call, const char *engine) {
    const BuildConfig *build = &call->options->build;
    SCOPED(options_free) Options options = {0};
    TRY(options_parse(TOOL_BENCH, &(OptionSource){0}, &options));
    options.build.device = build->device;
    options.bench = (BenchConfig){{&engine, 1},
                                  {1, {build->threads}},
                                  {1, {build->streams}},
                                  .seconds = 2,
                                  .report = call->options->bench.report};
    SCOPED(tool_call_end) ToolCall quiet = {&options};
    return bench_tool(&quiet);
}
