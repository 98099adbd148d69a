#include "tools/bench/baseline.h"

#include <math.h>
#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "data/text_file.h"
#include "tools/bench/trial.h"

enum {
    DEVIATIONS = 2,    /* of the two runs' noise together */
    VAGUE_PERCENT = 25 /* an allowance above this lets real regressions through */
};

/* ---- Reading ---- */

static double median_latency(const json_t *result) {
    return json_figure(json_object_get(result, "latency_ms"), "p50");
}

static bool is_result(const json_t *json) {
    return json_string_at(json, "engine") && json_is_array(json_object_get(json, "streams")) &&
           json_figure(json, "fps") > 0 && median_latency(json) > 0;
}

/* One value after another, as the command prints them or as jq does; or a list, as Python would save them. */
static Status parse_results(const char *text, json_t *results) {
    while (*(text += strspn(text, " \t\r\n"))) {
        json_error_t error;
        json_auto_t *json = json_loads(text, JSON_DISABLE_EOF_CHECK, &error);
        if (!json)
            return FAIL(INGOT_BAD_FILE, "result %zu is not JSON (%s)", json_array_size(results) + 1,
                        error.text);
        TRY_FOREIGN_ALLOC((json_is_array(json) ? json_array_extend : json_array_append)(results, json) == 0);
        text += error.position;
    }
    FOR_EACH_ITEM (result, results)
        if (!is_result(result))
            return FAIL(INGOT_BAD_FILE, "result %zu lacks engine, streams, fps or latency_ms",
                        result_index + 1);
    return json_array_size(results) ? INGOT_OK : FAIL(INGOT_BAD_FILE, "it is empty");
}

Status baseline_read(ToolCall *call, json_t *results) {
    const char *path = call->options->bench.baseline;
    if (!path)
        return options_first_with(call->options, NEEDS_BASELINE)
                   ? FAIL(INGOT_BAD_OPTION, "--max-slowdown needs --baseline")
                   : INGOT_OK;
    char *text;
    TRY(text_read(path, &call->region, &text));
    TRY_IN(parse_results(text, results), "%s is not what `ingot bench --json` prints", path);
    return INGOT_OK;
}

/* ---- Finding the counterpart ---- */

static const char *engine_of(const json_t *result) {
    return json_string_at(result, "engine");
}

/* Other tools may write 2 as 2.0. */
static bool same_value(const json_t *a, const json_t *b) {
    if (json_is_number(a) && json_is_number(b)) return json_number_value(a) == json_number_value(b);
    if (!json_is_array(a) || !json_is_array(b)) return a == b || json_equal(a, b);
    for (size_t i = 0; i < json_array_size(a); i++)
        if (!same_value(json_array_get(a, i), json_array_get(b, i))) return false;
    return json_array_size(a) == json_array_size(b);
}

static bool same_member(const json_t *a, const json_t *b, const char *key) {
    return same_value(json_object_get(a, key), json_object_get(b, key));
}

static bool same_setting(const json_t *a, const json_t *b) {
    static const char *const keys[] = {"threads", "batch", "input_shapes", "source_size", "camera_fps", NULL};
    for (const char *const *key = keys; *key; key++)
        if (!same_member(a, b, *key)) return false;
    return result_stream_count(a) == result_stream_count(b);
}

/* In the same setting: the same path, or else the same file name, or else the only engine of each run. */
static const json_t *counterpart(const Baseline *baseline, const json_t *result) {
    const json_t *results = baseline->results;
    const json_t *by_path = NULL, *by_name = NULL, *any = NULL;
    bool one_engine = baseline->config->engines.count == 1;
    FOR_EACH_ITEM (old, results) {
        one_engine &= same_member(old, json_array_get(results, 0), "engine");
        if (!same_setting(old, result)) continue;
        any = old;
        if (same_member(old, result, "engine")) by_path = old;
        if (!strcmp(path_name(engine_of(old)), path_name(engine_of(result)))) by_name = old;
    }
    return by_path ? by_path : by_name ? by_name : one_engine ? any : NULL;
}

/* ---- Comparing ---- */

static double noise_of(const json_t *result) {
    return fmax(0, json_figure(result, "noise_percent") / 100);
}

/* The worst of three ratios; fmax passes over one that the baseline cannot give. */
static double slowdown(const json_t *old, const json_t *result) {
    double ratio = fmax(json_figure(old, "fps") / json_figure(result, "fps"),
                        median_latency(result) / median_latency(old));
    double old_cpu_ms = json_figure(old, "cpu_ms_per_frame");
    return fmax(ratio, old_cpu_ms > 0 ? json_figure(result, "cpu_ms_per_frame") / old_cpu_ms : NAN) - 1;
}

Status baseline_compare(Baseline *baseline, json_t *result) {
    if (!baseline->config->baseline) return INGOT_OK;
    const json_t *old = counterpart(baseline, result);
    if (!old) {
        report_warning("%s has nothing to compare with %s at threads %.0f, streams %d and batch %.0f",
                       baseline->config->baseline, engine_of(result), json_figure(result, "threads"),
                       result_stream_count(result), json_figure(result, "batch"));
        return INGOT_OK;
    }
    if (!same_member(old, result, "device"))
        report_warning("%s was measured on another device", baseline->config->baseline);
    double slower = slowdown(old, result), noise = DEVIATIONS * hypot(noise_of(old), noise_of(result));
    double allowed = fmax(baseline->config->max_slowdown_percent / 100, noise);
    if (slower <= allowed && 100 * noise > VAGUE_PERCENT)
        report_warning(
            "the timings are so noisy that a slowdown of %.0f%% would pass; use a quieter machine or "
            "more --seconds",
            100 * noise);
    baseline->compared++;
    baseline->regressed += slower > allowed;
    json_t *comparison = json_pack(
        "{ss so so so so so sb}", "engine", engine_of(old), "fps", json_rounded(json_figure(old, "fps")),
        "p50_ms", json_rounded(median_latency(old)), "cpu_ms_per_frame",
        json_rounded(json_figure(old, "cpu_ms_per_frame")), "slowdown_percent", json_rounded(100 * slower),
        "allowed_percent", json_rounded(100 * allowed), "regressed", slower > allowed);
    TRY_FOREIGN_ALLOC(json_object_set_new(result, "baseline", comparison) == 0);
    return INGOT_OK;
}

Status baseline_verdict(const Baseline *baseline) {
    if (baseline->config->baseline && baseline->compared == 0)
        return FAIL(INGOT_BAD_FILE,
                    "%s has no result for these engines, shapes and settings, so nothing was "
                    "compared; run with the options that made it",
                    baseline->config->baseline);
    if (baseline->regressed == 0) return INGOT_OK;
    return FAIL(INGOT_LIMIT_MISSED, "slower than %s beyond the noise, in %zu of %zu compared",
                baseline->config->baseline, baseline->regressed, baseline->compared);
}
