#include "vision/decode/heads.h"

#include "base/arith.h"

int64_t expected_classes(const Decoder *decoder) {
    return decoder->class_count ? decoder->class_count : (int64_t)decoder->name_count;
}

int64_t extra_count(const Decoder *decoder, const ObjectHead *head) {
    if (decoder->task == INGOT_TASK_SEGMENT) return head->prototypes.matrix.columns;
    if (decoder->task == INGOT_TASK_POSE) return (int64_t)decoder->keypoint_count * decoder->keypoint_size;
    return decoder->task == INGOT_TASK_OBB;
}

bool has_classes(const Decoder *decoder, int64_t count) {
    int64_t expected = expected_classes(decoder);
    return count >= 1 && count <= MAX_CLASSES && (expected == 0 || expected == count);
}

/* ---- Feature maps ---- */

bool find_feature_map(const DecodeJob *job, size_t index, bool channels_first, OutputMap *map) {
    const Shape *shape = &job->outputs[index].shape;
    if (shape->rank != 4 || shape_check(shape) != INGOT_OK || shape_count(shape) == 0) return false;
    map->height = shape->dims[channels_first ? 2 : 1];
    map->width = shape->dims[channels_first ? 3 : 2];
    map->matrix =
        matrix_of(job, index, map->height * map->width, shape->dims[channels_first ? 1 : 3], channels_first);
    return true;
}

double aspect_error(const DecodeJob *job, const OutputMap *map) {
    return fabs(log((double)map->height * (double)job->placement.x.input /
                    ((double)map->width * (double)job->placement.y.input)));
}

bool find_image_map(const DecodeJob *job, size_t index, OutputMap *map) {
    OutputMap last;
    if (!find_feature_map(job, index, true, map) || !find_feature_map(job, index, false, &last)) return false;
    if (aspect_error(job, &last) < aspect_error(job, map)) *map = last;
    return true;
}

/* ---- Anchors in one table ---- */

int64_t level_anchors(const Placement *placement, int64_t stride) {
    return divide_up(placement->y.input, stride) * divide_up(placement->x.input, stride);
}

int64_t pyramid_start(const Placement *placement, int64_t anchors, int per_cell) {
    for (int64_t first = 4; first < MAX_STRIDE_OF_LEVEL; first *= 2) {
        int64_t cells = level_anchors(placement, first);
        for (int64_t stride = 2 * first; stride <= MAX_STRIDE_OF_LEVEL; stride *= 2) {
            cells += level_anchors(placement, stride);
            if (cells * per_cell == anchors) return first;
        }
    }
    return 0;
}

/* A chip that has only feature maps returns a table with a further axis of 1. Beside a real table, that
 * shape is a map. */
static int proper_rank(const DecodeJob *job, size_t index) {
    const Shape *shape = &job->outputs[index].shape;
    bool is_table = shape->rank == 4 && shape->dims[1] == 1;
    for (size_t i = 0; is_table && i < job->output_count; i++)
        is_table = job->outputs[i].shape.rank != 3;
    return is_table ? 3 : shape->rank;
}

int64_t only_output(const DecodeJob *job, int rank) {
    int64_t found = -1;
    for (size_t i = 0; i < job->output_count; i++) {
        if (proper_rank(job, i) != rank) continue;
        if (found >= 0) return -1;
        found = (int64_t)i;
    }
    return found;
}

static bool find_prototypes(const DecodeJob *job, OutputMap *prototypes) {
    int64_t index = only_output(job, 4);
    return index >= 0 && find_image_map(job, (size_t)index, prototypes) &&
           matrix_is_real(&prototypes->matrix);
}

bool find_anchor_table(const DecodeJob *job, bool columns_first, ObjectHead *head, AnchorTable *table) {
    int64_t index = only_output(job, 3);
    if (index < 0) return false;
    if (job->decoder->task == INGOT_TASK_SEGMENT && !find_prototypes(job, &head->prototypes)) return false;
    const Shape *shape = &job->outputs[index].shape;
    const int64_t *last = shape->dims + shape->rank - 2;
    table->rows = last[columns_first];
    table->matrix = matrix_of(job, (size_t)index, table->rows, last[!columns_first], columns_first);
    head->levels[0] =
        (HeadLevel){shape->dims[0] == 0 ? 0 : table->rows, .box = matrix_part(table->matrix, 0, 0, 4)};
    head->level_count = 1;
    return matrix_is_real(&table->matrix);
}
