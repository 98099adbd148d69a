/* YOLOX without its last step: one table, whose rows are the cells of a feature pyramid, finest level first.
 */
#include "vision/decode/outputs.h"

#include "base/arith.h"

bool find_yolox_head(const DecodeJob *job, ObjectHead *head) {
    if (job->decoder->task != INGOT_TASK_DETECT || !find_oriented_rows(job, false, head)) return false;
    HeadLevel table = head->levels[0];
    int64_t stride = pyramid_start(&job->placement, table.anchors, 1);
    if (!stride) return false;
    head->encoding = BOX_IN_CELLS;
    head->level_count = 0;
    for (int64_t row = 0; row < table.anchors; row += level_anchors(&job->placement, stride), stride *= 2) {
        HeadLevel *level = &head->levels[head->level_count++];
        *level = (HeadLevel){.anchors = level_anchors(&job->placement, stride),
                             .grid_width = divide_up(job->placement.x.input, stride),
                             .stride = stride,
                             .objectness = matrix_part(table.objectness, row, 0, 1),
                             .scores = matrix_part(table.scores, row, 0, table.scores.columns)};
        for (int i = 0; i < 4; i++)
            level->box[i] = matrix_part(table.box[i], row, 0, 1);
    }
    return true;
}
