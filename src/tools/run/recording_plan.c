/* Where each source's drawing and labels go. It is all settled before the first picture is read. */
#include <string.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "base/os/overwrite.h"
#include "base/text.h"
#include "tools/run/earlier_results.h"
#include "tools/run/recorder.h"

typedef struct RecordingPlanner {
    RunSession *run;
    const RunConfig *config;
    Region *region;
    NameDispenser paths, streams;
} RecordingPlanner;

static void planner_free(RecordingPlanner *planner) {
    name_dispenser_free(&planner->paths);
    name_dispenser_free(&planner->streams);
}

/* ---- Names ---- */

static bool is_input(const char *path, const void *context) {
    (void)context;
    return overwrite_is_input(path);
}

/* Leaves `*path` alone if there is no folder. */
static Status place_in(RecordingPlanner *planner, const char *folder, const char *stem, const char *ending,
                       NameTest avoids, const char **path) {
    if (!folder) return INGOT_OK;
    const char *start = region_format(planner->region, "%s%s%s", folder, *path_name(folder) ? "/" : "", stem);
    TRY_ALLOC(start);
    return name_dispense(&planner->paths, start, ending, avoids, NULL, planner->region, path);
}

static bool exists_in(const char *folder, const char *stem, const char *ending) {
    char path[PATH_MAX];
    return folder && snprintf(path, sizeof path, "%s/%s%s", folder, stem, ending) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static bool is_recorded(const char *stem, const void *context) {
    const RunConfig *config = context;
    return exists_in(config->draw, stem, ".mp4") || exists_in(config->save_labels, stem, "");
}

static Status name_files(RecordingPlanner *planner, const RunSource *source, SourceFiles *files) {
    const char *stem = source->stem, *own_ending = path_name(source->name) + path_stem_length(source->name);
    bool is_image = source->kind == SOURCE_IMAGE;
    /* What a camera saw cannot be had again, so an earlier recording keeps its name. */
    if (source->kind == SOURCE_LIVE)
        TRY(name_dispense(&planner->streams, stem, "", is_recorded, planner->config, planner->region, &stem));
    TRY(place_in(planner, planner->config->save_labels, stem, is_image ? ".txt" : "", NULL, &files->labels));

    const char *ending = !is_image ? ".mp4" : image_can_write(source->name) ? own_ending : ".png";
    if (!strcmp(stem, source->name) && !strcmp(ending, own_ending)) /* x.png, not x.png.png */
        TRY_ALLOC(stem = region_string(planner->region, stem, strlen(stem) - strlen(ending)));
    return place_in(planner, planner->config->draw, stem, ending, is_input, &files->drawing);
}

/* ---- What is in the way ---- */

static Status check_file(RunSession *run, const char *path) {
    if (!path) return INGOT_OK;
    TRY(path_check_writable(path));
    return run_check_earlier(run, path);
}

/* The drawing is never doubted: it would have to be made to its end before it could be refused. */
static Status check_video_files(RunSession *run, const SourceFiles *files) {
    if (files->drawing) {
        TRY(path_check_writable(files->drawing));
        TRY(overwrite_check(files->drawing));
    }
    if (!files->labels) return INGOT_OK;
    TRY(path_check_writable(frame_label_path(files->labels, 0).text));
    return run_check_earlier_in(run, files->labels, is_frame_label);
}

static Status check_files(RunSession *run, SourceKind kind, SourceFiles *files) {
    size_t doubted = run->doubted.count;
    if (kind == SOURCE_IMAGE) {
        TRY(check_file(run, files->drawing));
        TRY(check_file(run, files->labels));
    } else {
        TRY(check_video_files(run, files));
    }
    files->is_doubted = run->doubted.count > doubted;
    return INGOT_OK;
}

static Status check_task(const RunSession *run, const RunConfig *config) {
    if (ingot_engine_task(run->engine) == INGOT_TASK_NONE)
        return FAIL(INGOT_BAD_INPUT,
                    "%s does not decode its outputs, so there is nothing to %s; build it with --task",
                    run->call->options->engine, config->draw ? "draw" : "save as labels");
    if (config->save_coco && ingot_engine_task(run->engine) == INGOT_TASK_CLASSIFY)
        return FAIL(INGOT_BAD_OPTION, "--save-coco holds objects, and a classifier finds none; use --json");
    return INGOT_OK;
}

static bool has_url(const RunSources *sources) {
    for (size_t i = 0; i < sources->count; i++)
        if (sources->items[i].kind == SOURCE_LIVE) return true;
    return false;
}

/* Any other JSON is refused at once, where a rehearsal would take the whole run. A recording that was killed
 * has no stamp, and must not stop the next: with a URL, earlier results are moved out of the way. */
static Status plan_coco(RunSession *run, const char *path, const RunSources *sources, SourceFiles *files) {
    ImageId *ids;
    TRY(image_ids_choose(sources, &run->call->region, &ids));
    size_t doubted = run->doubted.count;
    Status status = overwrite_check(path);
    bool moves =
        status != INGOT_OK && has_url(sources) && !overwrite_is_input(path) && starts_as_coco_results(path);
    if (status != INGOT_OK && !moves)
        TRY(starts_as_coco_results(path) ? run_check_earlier(run, path) : status);
    for (size_t i = 0; i < sources->count; i++) {
        files[i].image_id = &ids[i];
        files[i].moves_earlier_coco = moves;
        files[i].is_doubted |= run->doubted.count > doubted;
    }
    return INGOT_OK;
}

Status recording_plan(RunSession *run, RunSources *sources, SourceFiles **planned) {
    const RunConfig *config = &run->call->options->run;
    Region *region = &run->call->region;
    SourceFiles *files = *planned = REGION_NEW(region, SourceFiles, sources->count);
    TRY_ALLOC(files);
    for (size_t i = 0; i < sources->count; i++)
        files[i].title = sources->items[i].path;
    if (!config->save_coco && !config->draw && !config->save_labels) return INGOT_OK;

    TRY(check_task(run, config));
    TRY(sources_name(sources, region));
    SCOPED(planner_free) RecordingPlanner planner = {run, config, region};
    for (size_t i = 0; i < sources->count; i++) {
        TRY(name_files(&planner, &sources->items[i], &files[i]));
        TRY(check_files(run, sources->items[i].kind, &files[i]));
    }
    return config->save_coco ? plan_coco(run, config->save_coco, sources, files) : INGOT_OK;
}
