/* End-to-end heads, which are NMS-free or have NMS inside: a row of box, score and class for each detection.
 */
#include "vision/decode/heads.h"

bool find_end_to_end_head(const DecodeJob *job, ObjectHead *head) {
    AnchorTable table;
    if (!find_anchor_table(job, false, head, &table)) return false;
    int64_t extra = extra_count(job->decoder, head);
    if (table.matrix.columns != 6 + extra) return false;
    HeadLevel *level = &head->levels[0];
    level->scores = matrix_part(table.matrix, 0, 4, 1);
    level->class_id = matrix_part(table.matrix, 0, 5, 1);
    level->extra = matrix_part(table.matrix, 0, 6, extra);
    head->encoding = job->decoder->task == INGOT_TASK_OBB ? BOX_CENTRE : BOX_CORNERS;
    head->class_count = expected_classes(job->decoder);
    return true;
}
