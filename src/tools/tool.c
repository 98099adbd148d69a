#include "tools/tool.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/report.h"
#include "base/text.h"
#include "build/compile.h"

static Status run_within_limit(Call *call, Status (*body)(Call *)) {
    MemoryBound bound;
    memory_impose(&bound, option_bytes(&call->options, "max_memory", 0));
    Status status = body(call);
    memory_lift(&bound);
    return status;
}

Status tool_call(Tool tool, const char *options, const ingot_monitor *monitor, Status (*body)(Call *call),
                 void *context) {
    Call call = {.context = context};
    if (monitor && monitor->size < sizeof monitor->size)
        return FAIL(INGOT_BAD_OPTION, "start the monitor from INGOT_MONITOR");
    if (monitor)
        memcpy(&call.monitor, monitor, monitor->size < sizeof *monitor ? monitor->size : sizeof *monitor);

    /* Numbers are read and written with a point, whatever locale the program has chosen. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    locale_t previous_locale = uselocale(plain);
    const ingot_monitor *previous_monitor = report_to(&call.monitor);

    Status status = options_parse(tool, options, &call.options);
    if (status == INGOT_OK) status = run_within_limit(&call, body);

    options_free(&call.options);
    region_free(&call.region);
    report_to(previous_monitor);
    uselocale(previous_locale);
    freelocale(plain);
    return status;
}

/* ---- Opening ---- */

/* By its first bytes or else its name, so that a damaged engine is reported as one. */
bool is_engine_file(const char *path) {
    return engine_def_file_is_engine(path) || text_has_extension(path, ".ingot");
}

Status tool_check_suits_engine(const Options *options, const char *path, bool picks_shapes) {
    static const char *const sizes[] = {"shape", "imgsz", "batch"};
    const char *misplaced = options_first_of_stage(options, STAGE_BUILD);
    for (size_t i = 0; !picks_shapes && i < COUNT_OF(sizes); i++)
        if (option_is_set(options, sizes[i])) misplaced = sizes[i];
    if (!picks_shapes && option_is_set(options, "source_size") && !option_flag(options, "with_recipe"))
        misplaced = "source_size";
    if (!misplaced) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s is already built, so %s cannot change it; give that to `ingot build`",
                path, FLAG(misplaced));
}

static void read_queue_options(const Options *options, ingot_load_options *load) {
    FlagText when_full = option_word(options, "when_full");
    if (!strcmp(when_full.text, "fail")) load->when_full = INGOT_FULL_FAIL;
    if (!strcmp(when_full.text, "drop-oldest")) load->when_full = INGOT_FULL_DROP_OLDEST;
    load->queue_size = option_integer(options, "queue_size", 0);
    load->max_batch = option_integer(options, "max_batch", 0);
    load->batch_wait_ms = (float)option_real(options, "batch_wait_ms", 0);
}

Status tool_open(Call *call, const char *path, bool picks_shapes, Engine **engine) {
    const Options *options = &call->options;
    ingot_load_options load = INGOT_LOAD_OPTIONS;
    load.threads = option_integer(options, "threads", 0);
    load.streams = option_integer(options, "streams", 0);
    load.device = option_text(options, "device");
    read_queue_options(options, &load);
    if (is_engine_file(path)) {
        TRY(tool_check_suits_engine(options, path, picks_shapes));
        return ingot_engine_load(path, &load, engine);
    }
    EngineDef *def;
    TuneSummary summary;
    TRY(compile(path, options, false, &def, &summary));
    TRY_IN(engine_create(def, &load, engine), "%s", path);
    return INGOT_OK;
}

typedef struct Opening {
    const char *path;
    Engine **engine;
} Opening;

static Status open_engine(Call *call) {
    const Opening *opening = call->context;
    TRY(tool_open(call, opening->path, false, opening->engine));
    engine_bound_memory(*opening->engine, option_bytes(&call->options, "max_memory", 0));
    return INGOT_OK;
}

ingot_status ingot_engine_open(const char *path, const char *options, ingot_engine **engine) {
    if (!path || !engine)
        return FAIL(INGOT_BAD_OPTION, "ingot_engine_open needs a path, and a place for the engine");
    *engine = NULL;
    return tool_call(TOOL_OPEN, options, NULL, open_engine, &(Opening){path, engine});
}

/* ---- Results ---- */

Status tool_emit(Call *call, json_t *result) {
    /* With 15 digits, a number that was rounded to fewer comes out as short as that. */
    char *text = result ? json_dumps(result, JSON_REAL_PRECISION(15)) : NULL;
    json_decref(result);
    if (!text) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    if (call->monitor.result) call->monitor.result(call->monitor.context, text);
    free(text);
    return INGOT_OK;
}
