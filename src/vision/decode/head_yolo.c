/* The dense YOLO heads, which give one table with a row for every anchor and need NMS: YOLOv8 and YOLO11,
 * YOLOv5, and YOLOX. */
#include "vision/decode/heads.h"

#include "base/arith.h"

/* Whether a table of this many anchors suits the head. Other families have tables of the same widths, so a
 * count that is no pyramid's passes only where the width is known and little else has it. */
static bool anchors_suit(const DecodeJob *job, int64_t anchors, bool columns_first) {
    bool one_per_cell = pyramid_start(&job->placement, anchors, 1);
    bool three_per_cell = pyramid_start(&job->placement, anchors, 3);
    bool knows_width = expected_classes(job->decoder) > 0;
    switch (job->decoder->head) {
    case HEAD_YOLOV8: return one_per_cell || (columns_first && knows_width);
    case HEAD_YOLOV5: return three_per_cell || (knows_width && anchors > 1000);
    default: return one_per_cell;
    }
}

static bool read_table(const DecodeJob *job, bool columns_first, bool has_objectness, ObjectHead *head) {
    AnchorTable table;
    if (!find_anchor_table(job, columns_first, head, &table)) return false;
    int64_t columns = table.matrix.columns, extra = extra_count(job->decoder, head);
    int64_t before = 4 + has_objectness, classes = columns - extra - before;
    if (!has_classes(job->decoder, classes) || !anchors_suit(job, table.rows, columns_first)) return false;
    /* At 256x256, the 84 rows of a YOLOv8 table are as many as the anchors of a coarse pyramid. */
    if (columns > table.rows && pyramid_start(&job->placement, columns, 1)) return false;
    HeadLevel *level = &head->levels[0];
    if (has_objectness) level->objectness = matrix_part(table.matrix, 0, 4, 1);
    level->scores = matrix_part(table.matrix, 0, before, classes);
    level->extra = matrix_part(table.matrix, 0, before + classes, extra);
    head->class_count = classes;
    return true;
}

bool find_yolov8_head(const DecodeJob *job, ObjectHead *head) {
    return read_table(job, true, false, head) || read_table(job, false, false, head);
}

bool find_yolov5_head(const DecodeJob *job, ObjectHead *head) {
    ingot_task task = job->decoder->task;
    return (task == INGOT_TASK_DETECT || task == INGOT_TASK_SEGMENT) && read_table(job, false, true, head);
}

/* YOLOX is exported with or without its last step. With it, the last anchors lie far from the origin. */
static bool boxes_are_in_pixels(const DecodeJob *job, const HeadLevel *table, int64_t first_stride) {
    if (!table->box.tensor->data) return false;
    int64_t last = level_anchors(&job->placement, first_stride) - 1;
    return matrix_at(&table->box, last, 0) > (float)job->placement.x.input / 2 &&
           matrix_at(&table->box, last, 1) > (float)job->placement.y.input / 2;
}

static void split_into_levels(const DecodeJob *job, ObjectHead *head) {
    HeadLevel table = head->levels[0];
    int64_t stride = pyramid_start(&job->placement, table.anchors, 1);
    if (boxes_are_in_pixels(job, &table, stride)) return;
    head->encoding = BOX_IN_CELLS;
    head->level_count = 0;
    for (int64_t row = 0; row < table.anchors; row += level_anchors(&job->placement, stride), stride *= 2) {
        head->levels[head->level_count++] =
            (HeadLevel){.anchors = level_anchors(&job->placement, stride),
                        .grid_width = divide_up(job->placement.x.input, stride),
                        .stride = stride,
                        .box = matrix_part(table.box, row, 0, 4),
                        .objectness = matrix_part(table.objectness, row, 0, 1),
                        .scores = matrix_part(table.scores, row, 0, table.scores.columns)};
    }
}

bool find_yolox_head(const DecodeJob *job, ObjectHead *head) {
    if (job->decoder->task != INGOT_TASK_DETECT || !read_table(job, false, true, head)) return false;
    if (head->levels[0].anchors > 0) split_into_levels(job, head);
    return true;
}
