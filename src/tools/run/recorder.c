#include "tools/run/recorder.h"

#include <string.h>

#include "tools/run/earlier_results.h"

enum {
    FRAME_DIGITS = 6
};

Status recorder_start(Recorder *recorder, const RunConfig *config) {
    *recorder = (Recorder){0};
    if (!config->save_coco) return INGOT_OK;
    TRY(file_begin(config->save_coco, &recorder->coco));
    fputc('[', recorder->coco.stream);
    return INGOT_OK;
}

Status source_files_finish(SourceFiles *files, Status status) {
    return video_writer_finish(TAKE(files->video), status);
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

FrameLabelPath frame_label_path(const char *folder, int64_t frame) {
    FrameLabelPath path;
    snprintf(path.text, sizeof path.text, "%s/%0*lld.txt", folder, FRAME_DIGITS, (long long)frame);
    return path;
}

bool is_frame_label(const char *name) {
    size_t digits = strspn(name, "0123456789");
    return digits >= FRAME_DIGITS && !strcmp(name + digits, ".txt");
}

/* An earlier video's labels go with the first frame, so that not even an interrupted run mixes the two. */
static Status add_labels(SourceFiles *files, int64_t frame, const FramePredictions *predictions) {
    if (frame < 0) return write_yolo_labels(files->labels, predictions);
    if (!files->has_frames) TRY(remove_earlier_in(files->labels, is_frame_label));
    files->has_frames = true;
    return write_yolo_labels(frame_label_path(files->labels, frame).text, predictions);
}

Status recorder_add(Recorder *recorder, SourceFiles *files, const Picture *picture,
                    const FramePredictions *predictions) {
    int64_t frame = picture->kind == SOURCE_IMAGE ? -1 : picture->number;
    if (files->drawing) TRY(add_drawing(recorder, files, picture, predictions));
    if (files->labels) TRY(add_labels(files, frame, predictions));
    FILE *coco = recorder->coco.stream;
    if (!coco) return INGOT_OK;
    json_auto_t *image_id = image_id_to_json(files->image_id, frame);
    TRY(write_coco_results(coco, predictions, files->title, image_id, &recorder->coco_count));
    return ferror(coco) ? file_finish(&recorder->coco, INGOT_OK) : INGOT_OK; /* which then says why */
}

Status recorder_finish(Recorder *recorder, Status status) {
    if (recorder->coco.stream) fputs("\n]\n", recorder->coco.stream);
    painter_free(&recorder->painter);
    return file_finish(&recorder->coco, status);
}
