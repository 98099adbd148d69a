#include "build/front.h"

#include "base/report.h"
#include "build/shapes.h"
#include "passes/pipeline.h"

Status front_read(const char *path, const BuildConfig *config, Front *front) {
    *front = (Front){.config = *config};
    TRY_ALLOC(front->def = engine_def_create());
    front->def->config = json_incref(config->record);
    TRY(edits_read_model(path, &config->edits, &config->inputs, &front->def->model, &front->edits));
    front->config.inputs = front->edits.configs;
    front->config.quant.calib.splits = config->edits.splits;
    front->config.quant.threads = config->threads;
    return check_cancelled();
}

Status front_complete(Front *front, ShapeNarrower narrow, void *context) {
    const BuildConfig *config = &front->config;
    EngineDef *def = front->def;
    TRY(passes_simplify_model(def->model));
    TRY(shapes_resolve(config, narrow != NULL, def, &front->guessed));
    if (narrow) {
        TRY(narrow(context, def));
        front->guessed = -1;
    }
    if (narrow || config->edits.end.count) TRY(shapes_declare_outputs(def, narrow != NULL));
    TRY(recipes_choose(config, def));
    TRY(decoder_choose(config, def, front->guessed));
    return recipes_check_task(config, def);
}

void front_free(Front *front) {
    engine_def_destroy(TAKE(front->def));
    edits_free(&front->edits);
}
