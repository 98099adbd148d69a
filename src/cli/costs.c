/* The results of `bench` and `measure`. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "cli/format.h"
#include "cli/results.h"

static void add_processor_rows(Table *table, const json_t *result) {
    table_add(table, "processor");
    table_add(table, "%.3f ms a frame: %.3f user and %.3f system", number(result, "cpu_ms_per_frame"),
              number(result, "user_ms_per_frame"), number(result, "system_ms_per_frame"));
    table_add(table, "cores");
    table_add(table, "%.2f busy, which is %.1f%% of the %.0f granted", number(result, "cores_used"),
              number(result, "machine_percent"), number(result, "cores"));
    if (isnan(number(result, "peak_rss_mb"))) return;
    table_add(table, "memory");
    table_add(table, "%.1f MiB at the peak", number(result, "peak_rss_mb"));
}

static void add_known(Table *table, const json_t *result, const char *key, int decimals, const char *unit) {
    add_figure(table, !isnan(number(result, key)), decimals, number(result, key), unit);
}

/* ---- Programs ---- */

static void print_failure(const json_t *result) {
    print_line("%s: %s", text(result, "name"), text(result, "error"));
    for (const char *rest = text(result, "stderr"); *rest; rest += strspn(rest, "\r\n")) {
        int length = (int)strcspn(rest, "\r\n");
        print_line("  | %.*s", length, rest);
        rest += length;
    }
}

static void add_startup_rows(Table *table, const json_t *startup, const json_t *steady) {
    table_add(table, "start-up");
    table_add(table, "%.1f ms, with %.1f ms of processor", number(startup, "wall_ms"),
              number(startup, "cpu_ms"));
    table_add(table, "after that");
    table_add(table, "%.1f frames/s; %.3f ms a frame, with %.3f ms of processor", number(steady, "fps"),
              number(steady, "wall_ms_per_frame"), number(steady, "cpu_ms_per_frame"));
}

void print_measure(const json_t *result) {
    if (get(result, "error")) {
        print_failure(result);
        return;
    }
    print_line("%s on %.0f frame%s%s%s", text(result, "name"), number(result, "frames"),
               plural(number(result, "frames")), *text(result, "note") ? ": " : "", text(result, "note"));
    Table table = {"ll", 2};
    table_add(&table, "time");
    table_add(&table, "%.3f s wall, %.3f s user, %.3f s system", number(result, "wall_ms") / 1e3,
              number(result, "user_ms") / 1e3, number(result, "system_ms") / 1e3);
    table_add(&table, "throughput");
    table_add(&table, "%.1f frames/s; %.3f ms a frame", number(result, "fps"),
              number(result, "wall_ms_per_frame"));
    add_processor_rows(&table, result);
    if (get(result, "startup")) add_startup_rows(&table, get(result, "startup"), get(result, "steady"));
    if (!isnan(number(result, "machine_cores_idle"))) {
        table_add(&table, "whole machine");
        table_add(&table, "%.2f cores busy before, and %.2f while it ran",
                  number(result, "machine_cores_idle"), number(result, "machine_cores_running"));
    }
    table_print(&table);
}

void summarize_measure(const json_t *results) {
    Table table = {"lrrrrrrrrl"};
    bool separated = false;
    for (size_t i = 0; i < json_array_size(results); i++)
        separated |= get(json_array_get(results, i), "startup") != NULL;
    table_add_titles(&table, "command|frames|frames/s|CPU ms/frame|cores|of machine|peak MiB");
    table_add_titles(&table, separated ? "start-up ms|then frames/s|" : "||");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        table_add(&table, "%s", text(result, "name"));
        add_known(&table, result, "frames", 0, "");
        add_known(&table, result, "fps", 1, "");
        add_known(&table, result, "cpu_ms_per_frame", 3, "");
        add_known(&table, result, "cores_used", 2, "");
        add_known(&table, result, "machine_percent", 1, "%");
        add_known(&table, result, "peak_rss_mb", 1, "");
        add_known(&table, get(result, "startup"), "wall_ms", 1, "");
        add_known(&table, get(result, "steady"), "fps", 1, "");
        table_add(&table, "%s", text(result, get(result, "error") ? "error" : "note"));
    }
    table_print(&table);
}

/* ---- Engines ---- */

Phrase latency_phrase(const json_t *latency) {
    static const char *const keys[] = {"min", "mean", "p50", "p90", "p95", "p99", "max", NULL};
    Phrase phrase = {""};
    for (const char *const *key = keys; *key && json_is_object(latency); key++)
        append(&phrase, "%s%s %.*f", key == keys ? "" : "  ", *key, number(latency, "min") < 1 ? 3 : 2,
               number(latency, *key));
    return phrase;
}

static void print_layer_times(const json_t *result) {
    const json_t *layers = get(result, "layers");
    Table table = {"rlllrrrrl", 2};
    table_add_titles(&table, "#|layer|operation|output|ms|of total|GFLOP/s|of peak|tactic");
    double total_ms = 0, total_mflop = 0, peak_percent = 0;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        bool computes = number(layer, "mflop") > 0;
        add_layer(&table, i, layer);
        table_add(&table, "%.3f", number(layer, "time_ms"));
        table_add(&table, "%.1f%%", number(layer, "time_percent"));
        add_figure(&table, computes, 1, number(layer, "gflop_per_s"), "");
        add_figure(&table, computes && !isnan(number(layer, "peak_percent")), 0,
                   number(layer, "peak_percent"), "%");
        add_tactic(&table, layer);
        total_ms += number(layer, "time_ms");
        peak_percent += number(layer, "peak_percent") * number(layer, "time_percent") / 100;
        total_mflop += number(layer, "mflop");
    }
    table_print(&table);
    Phrase against = {""};
    if (!isnan(number(result, "peak_gflop_per_s")))
        append(&against, ", which is %.0f%% of the measured peak of %.1f", peak_percent,
               number(result, "peak_gflop_per_s"));
    if (!isnan(number(result, "peak_int8_gop_per_s")))
        append(&against, " (%.1f in INT8)", number(result, "peak_int8_gop_per_s"));
    print_line("  In all %.3f ms at %.1f GFLOP/s%s", total_ms, total_ms > 0 ? total_mflop / total_ms : 0,
               against.text);
    print_plain_note(layers);
}

static Phrase setting_phrase(const json_t *result) {
    size_t streams = json_array_size(get(result, "streams"));
    Phrase phrase = {""};
    append(&phrase, "batch %.0f, %.0f thread%s, %zu stream%s", number(result, "batch"),
           number(result, "threads"), plural(number(result, "threads")), streams, plural((double)streams));
    return phrase;
}

static void add_setting_row(Table *table, const json_t *result) {
    const json_t *shapes = get(result, "input_shapes");
    Phrase inputs = {""};
    if (get(result, "source_size"))
        append(&inputs, "%s frames into ", shape(get(result, "source_size")).text);
    for (size_t i = 0; i < json_array_size(shapes); i++)
        append(&inputs, "%s, ", shape(json_array_get(shapes, i)).text);
    table_add(table, "setting");
    table_add(table, "%s%s, %.0f call%s", inputs.text, setting_phrase(result).text,
              number(result, "iterations"), plural(number(result, "iterations")));
}

static void add_throughput_row(Table *table, const json_t *result) {
    Phrase remark = {""};
    if (get(result, "camera_fps"))
        append(&remark,
               json_is_true(get(result, "keeps_pace")) ? ", keeping pace with %g" : ", FALLING BEHIND %g",
               number(result, "camera_fps"));
    if (!isnan(number(result, "noise_percent")))
        append(&remark, " (noise %.1f%%%s)", number(result, "noise_percent"),
               json_is_true(get(result, "noisy")) ? ": too much to rely on; is the machine busy?" : "");
    table_add(table, "throughput");
    table_add(table, "%.1f frames/s%s", number(result, "fps"), remark.text);
}

static void add_latency_rows(Table *table, const json_t *result) {
    static const char *const stages[] = {"preprocess", "inference", "decode", NULL};
    const json_t *streams = get(result, "streams");
    table_add(table, "latency, ms");
    table_add(table, "%s", latency_phrase(get(result, "latency_ms")).text);
    if (get(result, "camera_fps")) {
        table_add(table, "  waiting");
        table_add(table, "mean %.3f", number(result, "queued_ms"));
    }
    for (const char *const *stage = stages; *stage && get(result, "stages_ms"); stage++) {
        table_add(table, "  %s", *stage);
        table_add(table, "%s", latency_phrase(get(get(result, "stages_ms"), *stage)).text);
    }
    for (size_t i = 0; json_array_size(streams) > 1 && i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        table_add(table, "  stream %zu", i);
        if (number(stream, "frames") > 0)
            table_add(table, "%s  (%.1f frames/s)", latency_phrase(get(stream, "latency_ms")).text,
                      number(stream, "fps"));
        else
            table_add(table, "never needed");
    }
}

static void add_baseline_row(Table *table, const json_t *baseline) {
    double slowdown = number(baseline, "slowdown_percent");
    table_add(table, "baseline");
    table_add(table, "%s: takes %.1f%% %s, where %.1f%% more is allowed (it had %.1f frames/s, p50 %.3f ms)",
              json_is_true(get(baseline, "regressed")) ? "REGRESSION" : "passed", fabs(slowdown),
              slowdown < 0 ? "less" : "more", number(baseline, "allowed_percent"), number(baseline, "fps"),
              number(baseline, "p50_ms"));
}

void print_bench(const json_t *result) {
    print_line("%s on %s", text(result, "engine"), text(result, "device"));
    Table table = {"ll", 2};
    add_setting_row(&table, result);
    add_throughput_row(&table, result);
    add_latency_rows(&table, result);
    add_processor_rows(&table, result);
    table_add(&table, "loading");
    table_add(&table, "%.1f ms", number(result, "load_ms"));
    if (get(result, "baseline")) add_baseline_row(&table, get(result, "baseline"));
    table_print(&table);
    if (!get(result, "layers")) return;
    print_gap();
    print_layer_times(result);
}

static void print_best_settings(const json_t *results) {
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (!json_is_true(get(result, "best"))) continue;
        if (json_is_true(get(result, "keeps_pace")))
            print_line("Best for %s: %s, which keeps pace with the least processor time",
                       text(result, "engine"), setting_phrase(result).text);
        else
            print_line("Best for %s: %s, at %.1f frames/s", text(result, "engine"),
                       setting_phrase(result).text, number(result, "fps"));
    }
}

void summarize_bench(const json_t *results) {
    Table table = {"lrrrrrrrrrrl"};
    bool swept = false;
    table_add_titles(
        &table, "engine|batch|threads|streams|frames/s|p50 ms|p99 ms|CPU ms/frame|cores|peak MiB|load ms|");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        swept |= !json_is_true(get(result, "best"));
        table_add(&table, "%s", text(result, "engine"));
        add_known(&table, result, "batch", 0, "");
        add_known(&table, result, "threads", 0, "");
        table_add(&table, "%zu", json_array_size(get(result, "streams")));
        add_known(&table, result, "fps", 1, "");
        add_known(&table, get(result, "latency_ms"), "p50", 2, "");
        add_known(&table, get(result, "latency_ms"), "p99", 2, "");
        add_known(&table, result, "cpu_ms_per_frame", 2, "");
        add_known(&table, result, "cores_used", 2, "");
        add_known(&table, result, "peak_rss_mb", 1, "");
        add_known(&table, result, "load_ms", 1, "");
        table_add(&table, "%s",
                  json_is_true(get(get(result, "baseline"), "regressed")) ? "regression"
                  : json_is_false(get(result, "keeps_pace"))              ? "falls behind"
                                                                          : "");
    }
    table_print(&table);
    if (swept) print_best_settings(results);
}
