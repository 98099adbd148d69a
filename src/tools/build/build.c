#include <sys/stat.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/filesystem.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "build/compile.h"
#include "build/ultralytics.h"
#include "tools/bench/bench.h"
#include "tools/describe.h"
#include "tools/options/files.h"
#include "tools/tool.h"
#include "vendors/common/pipeline.h"

static Status check_destinations(const Options *options, const char *output) {
    TRY(options_check_destination(options, "output", output));
    if (text_has_extension(output, ".onnx") || text_has_extension(output, ".pt"))
        return FAIL(INGOT_BAD_OPTION, "the output %s is named like a model; an engine's name ends in .ingot",
                    output);
    /* A cache that exists may be shared, and only read. */
    const char *cache = option_text(options, "timing_cache");
    if (cache && access(cache, F_OK) != 0) TRY(path_check_writable(cache));
    return bench_check_destinations(options);
}

static Status export_model(Call *call, const char *output, const char **model) {
    const char *imgsz = option_text(&call->options, "imgsz");
    Numbers size = value_numbers(imgsz ? imgsz : "0");
    TRY(ultralytics_export(option_text(&call->options, "python"), *model, (int)size.items[0],
                           (int)size.items[size.count - 1], output, &call->region, model));
    return options_set_text(&call->options, "model", *model);
}

static json_t *describe_build(const char *model, const char *output, const EngineDef *def,
                              const TuneSummary *summary, double build_ms) {
    struct stat info;
    double bytes = stat(output, &info) == 0 ? (double)info.st_size : 0;
    return json_pack("{so so so so ss sI sI sI sI si so sO?}", "engine", text_to_json(output), "model",
                     text_to_json(model), "size_mb", json_mib(bytes), "inputs", describe_inputs(def), "task",
                     name_of(&task_names, (int)def->decoder.task), "layer_count", (json_int_t)summary->steps,
                     "plain_layer_count", (json_int_t)summary->plain_steps, "timed_count",
                     (json_int_t)summary->timed, "cached_count", (json_int_t)summary->cached, "tuned_threads",
                     def->tuned_threads, "build_ms", json_rounded(build_ms), "int8", def->int8_report);
}

static Status build_for_target(Call *call, const char *model, const char *output) {
    json_t *result;
    if (ultralytics_must_export(model)) TRY(export_model(call, output ? output : path_name(model), &model));
    TRY(target_build(&call->options, model, output, &result));
    return tool_emit(call, result);
}

static Status build(Call *call) {
    double start = clock_ms();
    const char *model = option_text(&call->options, "model"), *output = option_text(&call->options, "output");
    if (!model) return FAIL(INGOT_BAD_OPTION, "name the model to build");
    if (option_is_set(&call->options, "target")) return build_for_target(call, model, output);
    TRY(target_check_options(NULL, &call->options));
    if (!output)
        TRY_ALLOC(output =
                      region_format(&call->region, "%.*s.ingot", path_stem_length(model), path_name(model)));
    TRY(check_destinations(&call->options, output));
    if (ultralytics_must_export(model)) TRY(export_model(call, output, &model));

    EngineDef *def;
    TuneSummary summary;
    TRY(compile(model, &call->options, true, &def, &summary));
    Status status = check_cancelled();
    if (status == INGOT_OK) status = engine_def_write(def, output);
    if (status == INGOT_OK)
        status = tool_emit(call, describe_build(model, output, def, &summary, clock_ms() - start));
    engine_def_destroy(def);
    TRY(status);
    return option_is_set(&call->options, "report") ? bench_report_build(call, output) : INGOT_OK;
}

ingot_status ingot_tool_build(const char *options, const ingot_monitor *monitor) {
    return tool_call(TOOL_BUILD, options, monitor, build, NULL);
}
