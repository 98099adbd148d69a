#include "tools/run/recorder.h"

#include <string.h>

#include "base/os/filesystem.h"
#include "media/source.h"
#include "tools/run/result_formats.h"

Status recorder_start(Recorder *recorder, ToolCall *call, const Decoder *decoder, const Paths *sources) {
    const char *coco = call->options->run.save_coco;
    *recorder = (Recorder){decoder, call->options->run.draw, call->options->run.save_labels, {&call->region}};
    if (!coco && !recorder->draw_folder && !recorder->label_folder) return INGOT_OK;
    if (decoder->task == INGOT_TASK_NONE)
        return FAIL(INGOT_BAD_INPUT,
                    "%s does not decode its outputs, so there is nothing to %s; build it with --task",
                    call->options->engine, recorder->draw_folder ? "draw" : "save as labels");
    if (coco && decoder->task == INGOT_TASK_CLASSIFY)
        return FAIL(INGOT_BAD_OPTION, "--save-coco holds objects, and a classifier finds none; use --json");
    TRY(output_names_protect(&recorder->names, sources));
    if (recorder->draw_folder) TRY(path_make_folders(recorder->draw_folder));
    if (recorder->label_folder) TRY(path_make_folders(recorder->label_folder));
    if (!coco) return INGOT_OK;
    TRY(file_begin(coco, &recorder->coco));
    fputc('[', recorder->coco.stream);
    return INGOT_OK;
}

Status source_files_finish(SourceFiles *files, Status status) {
    VideoWriter *video = files->video;
    files->video = NULL;
    return video_writer_finish(video, status);
}

Status recorder_name(Recorder *recorder, const char *source, SourceFiles *files) {
    const char *title = source_title(source, recorder->names.region);
    TRY_ALLOC(title);
    *files = (SourceFiles){title};
    bool is_image = source_kind(source) == SOURCE_IMAGE;
    const char *name = source_kind(title) == SOURCE_LIVE ? "stream" : path_name(title);
    if (recorder->label_folder)
        TRY(output_name(&recorder->names, recorder->label_folder, name, is_image ? ".txt" : "",
                        &files->labels));
    if (!recorder->draw_folder) return INGOT_OK;
    const char *extension = !is_image               ? ".mp4"
                            : image_can_write(name) ? name + path_stem_length(name)
                                                    : ".png";
    return output_name(&recorder->names, recorder->draw_folder, name, extension, &files->drawing);
}

static Status draw_on(Painter *painter, Image *image, ingot_task task, const ingot_result *result) {
    size_t count = ingot_result_prediction_count(result);
    ingot_prediction *predictions = memory_alloc(count, sizeof *predictions);
    TRY_ALLOC(predictions);
    for (size_t i = 0; i < count; i++)
        predictions[i] = *ingot_result_prediction(result, i);
    Status status = draw_predictions(painter, image, task, predictions, count);
    memory_free(predictions);
    return status;
}

static Status add_drawing(Recorder *recorder, SourceFiles *files, const Picture *picture,
                          const ingot_result *result) {
    if (picture->kind != SOURCE_IMAGE && !files->video)
        TRY(video_writer_open(files->drawing, picture, &files->video));
    Image image;
    TRY(picture_to_image(picture, &image));
    Status status = draw_on(&recorder->painter, &image, recorder->decoder->task, result);
    if (status == INGOT_OK)
        status = files->video ? video_writer_add(files->video, &image, picture->timestamp_ms)
                              : image_write(files->drawing, &image);
    image_free(&image);
    return status;
}

static Status add_labels(const SourceFiles *files, int64_t frame, const FramePredictions *findings) {
    if (frame < 0) return write_yolo_labels(files->labels, findings);
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%06lld.txt", files->labels, (long long)frame);
    return write_yolo_labels(path, findings);
}

Status recorder_add(Recorder *recorder, SourceFiles *files, const Picture *picture,
                    const ingot_result *result) {
    FramePredictions findings = {recorder->decoder, result, picture->frame.height, picture->frame.width};
    int64_t frame = picture->kind == SOURCE_IMAGE ? -1 : picture->number;
    if (files->drawing) TRY(add_drawing(recorder, files, picture, result));
    if (files->labels) TRY(add_labels(files, frame, &findings));
    FILE *coco = recorder->coco.stream;
    if (!coco) return INGOT_OK;
    TRY(write_coco_results(coco, &findings, files->title, frame, &recorder->coco_count));
    return ferror(coco) ? file_finish(&recorder->coco, INGOT_OK) : INGOT_OK; /* which then says why */
}

Status recorder_finish(Recorder *recorder, Status status) {
    if (recorder->coco.stream) fputs("\n]\n", recorder->coco.stream);
    output_names_free(&recorder->names);
    painter_free(&recorder->painter);
    return file_finish(&recorder->coco, status);
}
