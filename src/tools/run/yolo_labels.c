/* `run --save-labels`: predictions as YOLO label files. */
#include "base/os/file.h"
#include "media/draw/draw.h"
#include "media/draw/outline.h"
#include "tools/run/result_formats.h"

static void put_point(FILE *stream, const FramePredictions *predictions, Point point) {
    fprintf(stream, " %.6g %.6g", (double)point.x / predictions->width,
            (double)point.y / predictions->height);
}

static Status put_outline(FILE *stream, const FramePredictions *predictions, const ingot_prediction *found) {
    SCOPED(list_free) Polygon polygon = {0};
    TRY(mask_outline(found->mask, &polygon));
    if (polygon.count) fprintf(stream, "%d", found->class_id);
    for (size_t i = 0; i < polygon.count; i++)
        put_point(stream, predictions, polygon.items[i]);
    if (polygon.count) fputc('\n', stream);
    return INGOT_OK;
}

static void put_object(FILE *stream, const FramePredictions *predictions, const ingot_prediction *found) {
    const float *box = found->box;
    fprintf(stream, "%d", found->class_id);
    if (predictions->decoder->task == INGOT_TASK_OBB) {
        for (int i = 0; i < 4; i++)
            put_point(stream, predictions, box_corner(found, i));
    } else {
        put_point(stream, predictions, (Point){(box[0] + box[2]) / 2, (box[1] + box[3]) / 2});
        put_point(stream, predictions, (Point){box[2] - box[0], box[3] - box[1]});
    }
    for (size_t i = 0; i < found->keypoint_count; i++) {
        put_point(stream, predictions, (Point){found->keypoints[i].x, found->keypoints[i].y});
        if (predictions->decoder->keypoint_size == 3) fprintf(stream, " %.6g", found->keypoints[i].score);
    }
    fputc('\n', stream);
}

/* A name comes from the model, and must not start a line of its own. */
static void put_class(FILE *stream, const ingot_prediction *found) {
    fprintf(stream, "%.6g ", found->score);
    for (const char *at = found->label; *at; at++)
        fputc((uint8_t)*at < ' ' ? ' ' : *at, stream);
    fputc('\n', stream);
}

static Status put_labels(FILE *stream, void *context) {
    const FramePredictions *predictions = context;
    for (size_t i = 0; i < predictions->count; i++) {
        const ingot_prediction *found = &predictions->items[i];
        if (predictions->decoder->task == INGOT_TASK_CLASSIFY)
            put_class(stream, found);
        else if (found->mask)
            TRY(put_outline(stream, predictions, found));
        else
            put_object(stream, predictions, found);
    }
    return INGOT_OK;
}

Status write_yolo_labels(const char *path, const FramePredictions *predictions) {
    return file_write(path, put_labels, (void *)predictions);
}
