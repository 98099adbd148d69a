#include "tools/bench/report/report.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/path.h"
#include "tools/bench/report/template.h"

enum {
    SLOWEST_LAYERS = 10,
    NOISIEST_LAYERS = 5
};

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_at(object, key);
    return text ? text : "";
}

static json_t *shape_text(const json_t *sizes) {
    Shape shape = {(int)min64((int64_t)json_array_size(sizes), MAX_RANK)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = json_integer_value(json_array_get(sizes, (size_t)i));
    return json_string(SHAPE_TEXT(&shape));
}

/* ---- Layers ---- */

typedef enum LayerKind {
    LAYER_GEMM,
    LAYER_WINOGRAD,
    LAYER_DEPTHWISE,
    LAYER_OTHER,
    LAYER_FALLBACK,
    LAYER_KIND_COUNT
} LayerKind;

/* The style sheet gives each its colour. */
static const char *const kind_names[] = {"gemm", "winograd", "depthwise", "other", "fallback"};

static LayerKind kind_of(const json_t *layer) {
    const char *tactic = text_of(layer, "tactic");
    if (json_is_true(json_object_get(layer, "plain"))) return LAYER_FALLBACK;
    if (strstr(tactic, "winograd")) return LAYER_WINOGRAD;
    if (strstr(tactic, "depthwise")) return LAYER_DEPTHWISE;
    return json_figure(layer, "mflop") > 0 ? LAYER_GEMM : LAYER_OTHER;
}

static json_t *annotate_layers(const json_t *layers) {
    json_t *annotated = json_array();
    FOR_EACH_ITEM (layer, layers) {
        json_t *copy = json_with(json_copy(layer), "index", json_integer((json_int_t)layer_index));
        copy = json_with(copy, "kind", json_string(kind_names[kind_of(layer)]));
        copy = json_with(copy, "computes", json_boolean(json_figure(layer, "mflop") > 0));
        annotated =
            json_appended(annotated, json_with(copy, "output", shape_text(json_object_get(layer, "shape"))));
    }
    return annotated;
}

static bool is_fallback(const json_t *layer) {
    return kind_of(layer) == LAYER_FALLBACK;
}

static bool is_integer(const json_t *layer) {
    return !strcmp(text_of(layer, "precision"), "int8");
}

static bool is_float_gemm(const json_t *layer) {
    return json_figure(layer, "mflop") > 0 && !is_integer(layer);
}

/* The layers that pass the test, with their count and their share of the time; null if there are none. */
static json_t *group_layers(const json_t *layers, bool (*belongs)(const json_t *layer)) {
    json_auto_t *members = json_array();
    double percent = 0;
    FOR_EACH_ITEM (layer, layers) {
        if (!belongs(layer)) continue;
        percent += json_figure(layer, "time_percent");
        members = json_appended(members, json_incref(layer));
    }
    json_int_t count = (json_int_t)json_array_size(members);
    if (members && count == 0) return json_null();
    return json_pack("{sO sI sb so}", "members", members, "count", count, "several", count > 1, "percent",
                     json_rounded(percent));
}

static json_t *shares_by_kind(const json_t *layers) {
    double percents[LAYER_KIND_COUNT] = {0};
    FOR_EACH_ITEM (layer, layers)
        percents[kind_of(layer)] += json_figure(layer, "time_percent");
    json_t *shares = json_object();
    for (int kind = 0; kind < LAYER_KIND_COUNT; kind++)
        if (percents[kind] > 0) shares = json_with(shares, kind_names[kind], json_rounded(percents[kind]));
    return shares;
}

/* The `most` layers with the highest figure under `key`, or with a `sign` of -1 the lowest, in that order. */
static json_t *ranked(const json_t *layers, const char *key, double sign, size_t most) {
    json_auto_t *ranking = json_array();
    FOR_EACH_ITEM (layer, layers) {
        double score = sign * json_figure(layer, key);
        size_t place = json_array_size(ranking);
        while (place > 0 && score > sign * json_figure(json_array_get(ranking, place - 1), key))
            place--;
        if (!isnan(score) && json_array_insert(ranking, place, layer) != 0) return NULL;
        json_array_remove(ranking, most);
    }
    return json_incref(ranking);
}

static json_t *annotate_int8(json_t *int8) {
    if (!json_is_object(int8)) return json_null();
    const json_t *layers = json_object_get(int8, "layers");
    json_t *kept = json_array(), *measure = json_object();
    FOR_EACH_ITEM (layer, layers)
        if (*text_of(layer, "reason")) kept = json_appended(kept, json_incref(layer));
    measure = json_with(measure, text_of(json_object_get(int8, "gate"), "measure"), json_true());
    return json_pack("{sO so so sb so}", "found", int8, "is", measure, "noisiest",
                     ranked(layers, "snr_db", -1, NOISIEST_LAYERS), "any_kept", json_array_size(kept) > 0,
                     "kept", kept);
}

static json_t *with_layers(json_t *section, json_t *profile) {
    json_t *layers = annotate_layers(json_object_get(profile, "layers"));
    profile = json_with(json_copy(profile), "layers", layers);
    if (!profile) return json_with(section, "profile", NULL);
    section = json_with(section, "layer_count", json_integer((json_int_t)json_array_size(layers)));
    section = json_with(section, "slowest", ranked(layers, "time_ms", 1, SLOWEST_LAYERS));
    section = json_with(section, "shares", shares_by_kind(layers));
    section = json_with(section, "fallbacks", group_layers(layers, is_fallback));
    section = json_with(section, "integer_layers", group_layers(layers, is_integer));
    section = json_with(section, "float_gemms", group_layers(layers, is_float_gemm));
    section = json_with(section, "layer_chart", chart_layers(layers));
    section = json_with(section, "roofline", chart_roofline(profile));
    return json_with(section, "profile", profile);
}

/* ---- Results ---- */

static json_t *annotate_result(json_t *result) {
    json_t *texts = json_array(), *copy = json_copy(result);
    FOR_EACH_ITEM (shape, json_object_get(result, "input_shapes"))
        texts = json_appended(texts, shape_text(shape));
    copy = json_with(copy, "inputs", texts);
    if (json_object_get(result, "source_size"))
        copy = json_with(copy, "source", shape_text(json_object_get(result, "source_size")));
    copy = json_with(copy, "title", json_string(path_name(text_of(result, "engine"))));
    return json_with(copy, "stream_count", json_integer(result_stream_count(result)));
}

json_t *report_section(const BenchTrial *trial, const json_t *scaling) {
    json_t *section =
        json_with(annotate_result(trial->result), "latency_chart", chart_latency(&trial->all.latency));
    section = json_with(section, "stream_chart", chart_streams(scaling));
    section = json_with(section, "memory_chart", chart_memory(trial));
    section = json_with(section, "int8", annotate_int8(trial->int8));
    return with_layers(section, trial->profile);
}

/* Null for a single result. */
static json_t *comparison(const json_t *results) {
    if (json_array_size(results) < 2) return json_null();
    double most_fps = largest_figure(results, "fps");
    json_t *rows = json_array();
    FOR_EACH_ITEM (result, results) {
        rows = json_appended(rows, json_with(annotate_result(result), "fps_percent",
                                             json_rounded(100 * json_figure(result, "fps") / most_fps)));
    }
    return json_pack("{so}", "rows", rows);
}

static Status write_page(FILE *stream, void *page) {
    return template_render(stream, "page.html", page);
}

Status report_write(const char *path, const json_t *results, json_t *sections) {
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    json_auto_t *page =
        json_pack("{ss ss sO so sO}", "version", ingot_version(), "date", date, "first",
                  json_array_get(sections, 0), "comparison", comparison(results), "sections", sections);
    TRY_FOREIGN_ALLOC(page);
    return file_write(path, write_page, page);
}
