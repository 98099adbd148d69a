#include "build/compile.h"

#include "base/arith.h"
#include "base/os/machine.h"
#include "base/report.h"
#include "build/ends.h"
#include "build/gpu.h"
#include "build/precision.h"
#include "build/raw_io.h"
#include "build/shapes.h"
#include "edit/edits.h"
#include "passes/pipeline.h"

enum {
    DEFAULT_EFFORT = 2
};

static Status choose_policy(const Options *options, EngineDef *def) {
    const char *filter = option_text(options, "tactics");
    if (filter) TRY_ALLOC(def->policy.filter = region_format(&def->region, "%s", filter));
    def->policy.workspace_bytes = option_bytes(options, "workspace", SIZE_MAX);
    return INGOT_OK;
}

static int threads_of_one_stream(const Options *options) {
    int threads = option_integer(options, "threads", 0), streams = option_integer(options, "streams", 0);
    return (int)max64(1, (threads ? threads : machine_granted_cores()) / max64(1, streams));
}

static Status compile_model(const Options *options, bool storing, EngineDef *def, TuneSummary *summary) {
    int guessed;
    TRY(check_cancelled());
    TRY(passes_simplify_model(def->model));
    TRY(shapes_resolve(options, def, &guessed));
    if (option_count(options, "end")) TRY(edits_declare_outputs(def, false));
    TRY(ends_choose_recipes(options, def));
    TRY(ends_choose_decoder(options, def, guessed));
    TRY(choose_policy(options, def));
    TRY(gpu_build_choose(options, def));
    TRY(arithmetic_choose(options, def));
    TRY(raw_io_apply(options, def));

    TuneOptions tuning = {option_integer(options, "effort", storing ? DEFAULT_EFFORT : 0),
                          threads_of_one_stream(options), option_text(options, "timing_cache")};
    def->tuned_threads = tuning.threads;
    if (!storing && tuning.effort == 0 && !tuning.timing_cache) return INGOT_OK;
    Status status = tune(def, &tuning, summary);
    /* No other shape would bring a GPU its driver, its compiler or a kernel. */
    if (status == INGOT_UNSUPPORTED && def->device.name) return status;
    return shapes_explain(def, guessed, status);
}

Status compile(const char *path, const Options *options, bool storing, EngineDef **def,
               TuneSummary *summary) {
    *summary = (TuneSummary){0};
    TRY_ALLOC(*def = engine_def_create());
    Options aimed = {0};
    Status status = ((*def)->config = options_to_config(options))
                        ? edits_read_model(path, options, &(*def)->model, &aimed)
                        : INGOT_OUT_OF_MEMORY;
    if (status == INGOT_OK) {
        if (!storing) { /* then these are eval's */
            options_unset(&aimed, "images");
            options_unset(&aimed, "labels");
        }
        status = compile_model(&aimed, storing, *def, summary);
        if (status != INGOT_OK && status != INGOT_CANCELLED) prefix_message("%s", path);
    }
    options_free(&aimed);
    if (status == INGOT_OK) return status;
    engine_def_destroy(*def);
    *def = NULL;
    return status;
}
