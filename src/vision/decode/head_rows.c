/* Heads that are a table of named columns, with a row for each anchor (YOLOv5, YOLOv8) or for each detection
 * (end-to-end models). The columns may be spread over several outputs. */
#include "vision/decode/outputs.h"

#include <string.h>

#include "base/arith.h"

/* The columns of a head that lie in one output. */
typedef struct TablePart {
    const uint8_t *columns;
    int64_t count;
    int64_t extra; /* values after them */
} TablePart;

/* Without a batch axis, a table is [N, K], or [N] for one column. With one, it is [1, N, K], [1, 1, N, K], or
 * [1, N] for one column. */
static bool find_matrix(const DecodeJob *job, size_t index, bool one_column, bool transposed,
                        OutputMatrix *matrix, int64_t *rows) {
    const Shape *shape = &job->outputs[index].shape;
    if (shape->rank < 1 || shape->rank > 4 || (shape->rank == 4 && shape->dims[1] != 1)) return false;
    const int64_t *last = shape->dims + shape->rank - 1;
    bool is_vector = shape->rank == 1 || (one_column && shape->rank == 2 && last[0] != 1);
    if (one_column && !is_vector) transposed = last[0] != 1;
    *rows = is_vector || transposed ? last[0] : last[-1];
    *matrix = matrix_of(job, index, *rows, is_vector ? 1 : transposed ? last[-1] : last[0], transposed);
    if (shape->dims[0] == 0 && (shape->rank > 2 || is_vector || transposed)) *rows = 0;
    return true;
}

static OutputMatrix *place_of(Column column, BoxEncoding encoding, HeadLevel *level) {
    for (int i = 0; i < 4; i++)
        if (box_columns[encoding][i] == column) return &level->box[i];
    switch (column) {
    case COLUMN_OBJECTNESS: return &level->objectness;
    case COLUMN_SCORES:
    case COLUMN_SCORE: return &level->scores;
    case COLUMN_BACKGROUND: return &level->background;
    case COLUMN_CLASS: return &level->class_id;
    case COLUMN_IMAGE: return &level->image;
    default: return NULL;
    }
}

static bool read_part(const DecodeJob *job, size_t index, TablePart part, ObjectHead *head) {
    HeadLevel *level = &head->levels[0];
    bool has_scores = memchr(part.columns, COLUMN_SCORES, (size_t)part.count);
    bool one_column = part.count + part.extra == 1 && !has_scores;
    if (one_column && part.columns[0] == COLUMN_SKIP) return true;
    OutputMatrix matrix;
    int64_t rows;
    if (!find_matrix(job, index, one_column, head->transposed, &matrix, &rows)) return false;
    if (head->level_count && rows != level->anchors) return false;
    head->level_count = 1;
    level->anchors = rows;

    int64_t classes = matrix.columns - part.extra - (part.count - has_scores), at = 0;
    if (has_scores ? !has_classes(job->decoder, classes) : classes != 0) return false;
    if (has_scores) head->class_count = classes;
    for (int64_t i = 0; i < part.count; i++) {
        Column column = part.columns[i];
        OutputMatrix *place = place_of(column, head->encoding, level);
        if (place && column != COLUMN_CLASS && column != COLUMN_IMAGE && !matrix_is_real(&matrix))
            return false;
        int64_t width = column == COLUMN_SCORES ? classes : 1;
        if (place) *place = matrix_part(matrix, 0, at, width);
        at += width;
    }
    if (part.extra) level->extra = matrix_part(matrix, 0, at, part.extra);
    return true;
}

bool find_oriented_rows(const DecodeJob *job, bool transposed, ObjectHead *head) {
    const Decoder *decoder = job->decoder;
    const Head *layout = &decoder->head;
    *head = (ObjectHead){.transposed = transposed,
                         .x_unit = layout->normalized ? (float)job->placement.x.input : 1,
                         .y_unit = layout->normalized ? (float)job->placement.y.input : 1,
                         .class_count = head_has(layout, COLUMN_CLASS) ? expected_classes(decoder) : 1};
    if (!head_box_encoding(layout, &head->encoding)) return false;
    if (decoder->task == INGOT_TASK_SEGMENT && !find_prototypes(job, &head->prototypes)) return false;

    int64_t index = head_has(layout, COLUMN_NEXT_OUTPUT) ? 0 : only_table(job);
    for (const uint8_t *columns = layout->columns; index >= 0 && (size_t)index < job->output_count; index++) {
        size_t count = strcspn((const char *)columns, (const char[]){COLUMN_NEXT_OUTPUT, COLUMN_END});
        bool is_last = columns[count] == COLUMN_END;
        TablePart part = {columns, (int64_t)count, is_last ? extra_count(decoder, head) : 0};
        if (!read_part(job, (size_t)index, part, head)) return false;
        /* A rotated box has no upright corners, so "end-to-end" gives its centre and size. */
        if (is_last && decoder->task == INGOT_TASK_OBB) head->encoding = BOX_CENTRE;
        if (is_last) return true;
        columns += count + 1;
    }
    return false;
}

bool find_rows(const DecodeJob *job, ObjectHead *head) {
    bool transposed = job->decoder->head.transposed;
    return find_oriented_rows(job, transposed, head) || find_oriented_rows(job, !transposed, head);
}
