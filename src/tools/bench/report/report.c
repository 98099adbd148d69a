#include "tools/bench/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/path.h"
#include "tools/bench/report/charts.h"
#include "tools/bench/report/template.h"

enum {
    SLOWEST_LAYERS = 10,
    NOISIEST_LAYERS = 5
};

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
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
    PRODUCT,
    WINOGRAD,
    DEPTHWISE,
    OTHER,
    FALLBACK,
    KIND_COUNT
} LayerKind;

/* The style sheet gives each its colour. */
static const char *const kind_names[] = {"product", "winograd", "depthwise", "other", "fallback"};

static LayerKind kind_of(const json_t *layer) {
    const char *tactic = text_of(layer, "tactic");
    if (json_is_true(json_object_get(layer, "plain"))) return FALLBACK;
    if (strstr(tactic, "winograd")) return WINOGRAD;
    if (strstr(tactic, "depthwise")) return DEPTHWISE;
    return json_figure(layer, "mflop") > 0 ? PRODUCT : OTHER;
}

static json_t *dress_layers(const json_t *layers) {
    json_t *dressed = json_array();
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i), *copy = json_copy(layer);
        copy = json_with(copy, "index", json_integer((json_int_t)i));
        copy = json_with(copy, "kind", json_string(kind_names[kind_of(layer)]));
        copy = json_with(copy, "computes", json_boolean(json_figure(layer, "mflop") > 0));
        dressed =
            json_appended(dressed, json_with(copy, "output", shape_text(json_object_get(layer, "shape"))));
    }
    return dressed;
}

static bool is_fallback(const json_t *layer) {
    return kind_of(layer) == FALLBACK;
}

static bool is_integer(const json_t *layer) {
    return !strcmp(text_of(layer, "precision"), "int8");
}

static bool is_float_product(const json_t *layer) {
    return json_figure(layer, "mflop") > 0 && !is_integer(layer);
}

/* The layers that pass the test, with their count and their share of the time; null if there are none. */
static json_t *group_layers(const json_t *layers, bool (*belongs)(const json_t *layer)) {
    json_t *members = json_array();
    double percent = 0;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i);
        if (!belongs(layer)) continue;
        percent += json_figure(layer, "time_percent");
        members = json_appended(members, json_incref(layer));
    }
    json_int_t count = (json_int_t)json_array_size(members);
    if (members && count == 0) {
        json_decref(members);
        return json_null();
    }
    return json_pack("{so sI sb so}", "members", members, "count", count, "several", count > 1, "percent",
                     json_rounded(percent));
}

static json_t *shares_by_kind(const json_t *layers) {
    double percents[KIND_COUNT] = {0};
    for (size_t i = 0; i < json_array_size(layers); i++)
        percents[kind_of(json_array_get(layers, i))] +=
            json_figure(json_array_get(layers, i), "time_percent");
    json_t *shares = json_object();
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (percents[kind] > 0) shares = json_with(shares, kind_names[kind], json_rounded(percents[kind]));
    return shares;
}

/* The `most` layers with the highest figure under `key`, or with a `sign` of -1 the lowest, in that order. */
static json_t *ranked(const json_t *layers, const char *key, double sign, size_t most) {
    json_t *ranking = json_array();
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i);
        double score = sign * json_figure(layer, key);
        size_t place = json_array_size(ranking);
        while (place > 0 && score > sign * json_figure(json_array_get(ranking, place - 1), key))
            place--;
        if (!isnan(score) && json_array_insert(ranking, place, layer) != 0) {
            json_decref(ranking);
            return NULL;
        }
        json_array_remove(ranking, most);
    }
    return ranking;
}

static json_t *dress_int8(json_t *int8) {
    if (!json_is_object(int8)) return json_null();
    const json_t *layers = json_object_get(int8, "layers");
    json_t *kept = json_array(), *measure = json_object();
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (*text_of(json_array_get(layers, i), "reason"))
            kept = json_appended(kept, json_incref(json_array_get(layers, i)));
    measure = json_with(measure, text_of(json_object_get(int8, "gate"), "measure"), json_true());
    return json_pack("{sO so so sb so}", "found", int8, "is", measure, "noisiest",
                     ranked(layers, "snr_db", -1, NOISIEST_LAYERS), "any_kept", json_array_size(kept) > 0,
                     "kept", kept);
}

static json_t *with_layers(json_t *section, json_t *profile) {
    json_t *layers = dress_layers(json_object_get(profile, "layers"));
    profile = json_with(json_copy(profile), "layers", layers);
    if (!profile) return json_with(section, "profile", NULL);
    section = json_with(section, "layer_count", json_integer((json_int_t)json_array_size(layers)));
    section = json_with(section, "slowest", ranked(layers, "time_ms", 1, SLOWEST_LAYERS));
    section = json_with(section, "shares", shares_by_kind(layers));
    section = json_with(section, "fallbacks", group_layers(layers, is_fallback));
    section = json_with(section, "integer_layers", group_layers(layers, is_integer));
    section = json_with(section, "float_products", group_layers(layers, is_float_product));
    section = json_with(section, "layer_chart", chart_layers(layers));
    section = json_with(section, "roofline", chart_roofline(profile));
    return json_with(section, "profile", profile);
}

/* ---- Results ---- */

static json_t *dress_result(json_t *result) {
    const json_t *shapes = json_object_get(result, "input_shapes");
    json_t *texts = json_array(), *copy = json_copy(result);
    for (size_t i = 0; i < json_array_size(shapes); i++)
        texts = json_appended(texts, shape_text(json_array_get(shapes, i)));
    copy = json_with(copy, "inputs", texts);
    if (json_object_get(result, "source_size"))
        copy = json_with(copy, "source", shape_text(json_object_get(result, "source_size")));
    copy = json_with(copy, "title", json_string(path_name(text_of(result, "engine"))));
    return json_with(copy, "stream_count",
                     json_integer((json_int_t)json_array_size(json_object_get(result, "streams"))));
}

json_t *report_section(const BenchTrial *trial, const json_t *scaling) {
    json_t *section =
        json_with(dress_result(trial->result), "latency_chart", chart_latency(&trial->all.latency));
    section = json_with(section, "stream_chart", chart_streams(scaling));
    section = json_with(section, "memory_chart", chart_memory(trial));
    section = json_with(section, "int8", dress_int8(trial->int8));
    return with_layers(section, trial->profile);
}

/* Null for a single result. */
static json_t *comparison(const json_t *results) {
    if (json_array_size(results) < 2) return json_null();
    double most_fps = 0;
    for (size_t i = 0; i < json_array_size(results); i++)
        most_fps = fmax(most_fps, json_figure(json_array_get(results, i), "fps"));
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        rows = json_appended(rows, json_with(dress_result(result), "fps_percent",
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
    json_t *page =
        json_pack("{ss ss sO so sO}", "version", ingot_version(), "date", date, "first",
                  json_array_get(sections, 0), "comparison", comparison(results), "sections", sections);
    Status status = page ? file_write(path, write_page, page) : FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    json_decref(page);
    return status;
}
