#include "tools/run/recorder.h"

#include <string.h>

#include "tools/run/earlier_results.h"

enum {
    FRAME_DIGITS = 6,
    COCO_BUFFER_BYTES = 1 << 20 /* so that a frame's results are one write */
};

static const char coco_ending[] = "\n]\n";

Status recorder_start(Recorder *recorder, const RunConfig *config) {
    *recorder = (Recorder){0};
    if (!config->save_coco) return INGOT_OK;
    TRY(file_begin(config->save_coco, &recorder->coco));
    char *buffer = region_alloc(&recorder->region, COCO_BUFFER_BYTES, 1);
    TRY_ALLOC(buffer);
    setvbuf(recorder->coco.stream, buffer, _IOFBF, COCO_BUFFER_BYTES);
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

/* The list of a recording is closed after every frame, and the next frame is written over the bracket. */
static Status add_coco_results(Recorder *recorder, const SourceFiles *files, const Picture *picture,
                               int64_t frame, const FramePredictions *predictions) {
    PendingFile *coco = &recorder->coco;
    json_auto_t *image_id = image_id_to_json(files->image_id, frame);
    TRY(write_coco_results(coco->stream, predictions, files->title, image_id, &recorder->coco_count));
    if (coco->syncer || (*coco->temporary && (picture->kind == SOURCE_LIVE || files->moves_earlier_coco))) {
        fputs(coco_ending, coco->stream);
        fseek(coco->stream, -(long)strlen(coco_ending), SEEK_CUR);
        TRY(file_make_recording(coco));
    }
    return ferror(coco->stream) ? file_finish(coco, INGOT_OK) : INGOT_OK; /* which then says why */
}

/* Another run may have taken the name while this one waited for its camera. */
static Status keep_name_free(Recorder *recorder, const char **path) {
    if (*path) TRY_ALLOC(*path = region_format(&recorder->region, "%s", free_path_like(*path).text));
    return INGOT_OK;
}

Status recorder_add(Recorder *recorder, SourceFiles *files, const Picture *picture,
                    const FramePredictions *predictions) {
    int64_t frame = picture->kind == SOURCE_IMAGE ? -1 : picture->number;
    if (picture->kind == SOURCE_LIVE && !files->has_frames && !files->video) {
        TRY(keep_name_free(recorder, &files->drawing));
        TRY(keep_name_free(recorder, &files->labels));
    }
    recorder->has_results = true;
    if (files->drawing) TRY(add_drawing(recorder, files, picture, predictions));
    if (files->labels) TRY(add_labels(files, frame, predictions));
    return recorder->coco.stream ? add_coco_results(recorder, files, picture, frame, predictions) : INGOT_OK;
}

Status recorder_finish(Recorder *recorder, Status status) {
    PendingFile *coco = &recorder->coco;
    if (coco->stream) fputs(coco_ending, coco->stream);
    status = status == INGOT_CANCELLED && recorder->has_results ? file_finish_partial(coco)
                                                                : file_finish(coco, status);
    painter_free(&recorder->painter);
    region_free(&recorder->region);
    return status;
}
