#include "tools/run/recorder.h"

#include "base/os/filesystem.h"
#include "base/os/overwrite.h"
#include "media/source.h"

/* ---- Names ---- */

/* FOLDER/STEM + `extension`, where the stem is the source's, with -2, -3 and so on if need be. */
static Status choose_name(Recorder *recorder, const char *folder, const char *source, const char *extension,
                          const char **path) {
    Region *region = recorder->region;
    const char *name = path_name(source), *separator = *path_name(folder) ? "/" : "";
    int length = path_stem_length(name);
    if (length <= 2 && name[0] == '.' && name[length - 1] == '.') name = "_", length = 1; /* as in "...mp4" */
    const char *stem = region_format(region, "%s%s%.*s", folder, separator, length, name);
    int *own_number = REGION_NEW(region, int, 1);
    TRY_ALLOC(stem && own_number && (*path = region_format(region, "%s%s", stem, extension)));
    *own_number = 1;
    int *number = map_get(&recorder->taken, *path);
    if (!number) number = own_number;
    while (map_get(&recorder->taken, *path) || overwrite_is_input(*path))
        TRY_ALLOC(*path = region_format(region, "%s-%d%s", stem, ++*number, extension));
    return map_put(&recorder->taken, *path, own_number);
}

/* ---- Files ---- */

Status recorder_start(Recorder *recorder, const RunSession *run, const Texts *sources) {
    const RunConfig *config = &run->call->options->run;
    const char *coco = config->save_coco;
    *recorder = (Recorder){config->draw, config->save_labels, &run->call->region};
    if (!coco && !recorder->draw_folder && !recorder->label_folder) return INGOT_OK;
    if (ingot_engine_task(run->engine) == INGOT_TASK_NONE)
        return FAIL(INGOT_BAD_INPUT,
                    "%s does not decode its outputs, so there is nothing to %s; build it with --task",
                    run->call->options->engine, recorder->draw_folder ? "draw" : "save as labels");
    if (coco && ingot_engine_task(run->engine) == INGOT_TASK_CLASSIFY)
        return FAIL(INGOT_BAD_OPTION, "--save-coco holds objects, and a classifier finds none; use --json");
    for (size_t i = 0; i < sources->count; i++)
        TRY(overwrite_note_input(sources->items[i]));
    if (recorder->draw_folder) TRY(path_make_folders(recorder->draw_folder));
    if (recorder->label_folder) TRY(path_make_folders(recorder->label_folder));
    if (!coco) return INGOT_OK;
    TRY(file_begin(coco, &recorder->coco));
    fputc('[', recorder->coco.stream);
    return INGOT_OK;
}

Status source_files_finish(SourceFiles *files, Status status) {
    return video_writer_finish(TAKE(files->video), status);
}

Status recorder_name(Recorder *recorder, const char *source, SourceFiles *files) {
    const char *title = source_title(source, recorder->region);
    TRY_ALLOC(title);
    *files = (SourceFiles){title};
    bool is_image = source_kind(source) == SOURCE_IMAGE;
    const char *name = source_kind(title) == SOURCE_LIVE ? "stream" : path_name(title);
    if (recorder->label_folder)
        TRY(choose_name(recorder, recorder->label_folder, name, is_image ? ".txt" : "", &files->labels));
    if (!recorder->draw_folder) return INGOT_OK;
    const char *extension = !is_image               ? ".mp4"
                            : image_can_write(name) ? name + path_stem_length(name)
                                                    : ".png";
    return choose_name(recorder, recorder->draw_folder, name, extension, &files->drawing);
}

static Status add_drawing(Recorder *recorder, SourceFiles *files, const Picture *picture,
                          const FramePredictions *predictions) {
    if (picture->kind != SOURCE_IMAGE && !files->video)
        TRY(video_writer_open(files->drawing, picture, &files->video));
    SCOPED(image_free) Image image = {0};
    TRY(picture_to_image(picture, &image));
    TRY(draw_predictions(&recorder->painter, &image, predictions->decoder->task, predictions->items,
                         predictions->count));
    return files->video ? video_writer_add(files->video, &image, picture->timestamp_ms)
                        : image_write(files->drawing, &image);
}

static Status add_labels(const SourceFiles *files, int64_t frame, const FramePredictions *predictions) {
    if (frame < 0) return write_yolo_labels(files->labels, predictions);
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%06lld.txt", files->labels, (long long)frame);
    return write_yolo_labels(path, predictions);
}

Status recorder_add(Recorder *recorder, SourceFiles *files, const Picture *picture,
                    const FramePredictions *predictions) {
    int64_t frame = picture->kind == SOURCE_IMAGE ? -1 : picture->number;
    if (files->drawing) TRY(add_drawing(recorder, files, picture, predictions));
    if (files->labels) TRY(add_labels(files, frame, predictions));
    FILE *coco = recorder->coco.stream;
    if (!coco) return INGOT_OK;
    TRY(write_coco_results(coco, predictions, files->title, frame, &recorder->coco_count));
    return ferror(coco) ? file_finish(&recorder->coco, INGOT_OK) : INGOT_OK; /* which then says why */
}

Status recorder_finish(Recorder *recorder, Status status) {
    if (recorder->coco.stream) fputs("\n]\n", recorder->coco.stream);
    map_free(&recorder->taken);
    painter_free(&recorder->painter);
    return file_finish(&recorder->coco, status);
}
