#include "vision/decode/outputs.h"

#include <stdio.h>
#include <string.h>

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

bool find_object_head(const DecodeJob *job, ObjectHead *head) {
    const Decoder *decoder = job->decoder;
    bool keypoints_suit =
        decoder->keypoint_count > 0 && (decoder->keypoint_size == 2 || decoder->keypoint_size == 3);
    if (decoder->task == INGOT_TASK_POSE && !keypoints_suit) return false;
    switch (decoder->head.kind) {
    case HEAD_ROWS: return find_rows(job, head);
    case HEAD_YOLOX: return find_yolox_head(job, head);
    case HEAD_YOLOV8_RAW: return find_yolov8_raw_head(job, head);
    default: return false;
    }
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

/* ---- Tables ---- */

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

static size_t count_of_rank(const DecodeJob *job, int rank, int64_t *last) {
    size_t count = 0;
    for (size_t i = 0; i < job->output_count; i++) {
        if (proper_rank(job, i) != rank) continue;
        *last = (int64_t)i;
        count++;
    }
    return count;
}

int64_t only_table(const DecodeJob *job) {
    int64_t index;
    size_t count = count_of_rank(job, 3, &index);
    if (count == 0) count = count_of_rank(job, 2, &index); /* the rows of all samples together */
    return count == 1 ? index : -1;
}

bool table_stands_alone(const DecodeJob *job) {
    int64_t index;
    return count_of_rank(job, 3, &index) == 1 && count_of_rank(job, 2, &index) == 0;
}

bool table_width_is_unknown(const DecodeJob *job) {
    int64_t table = only_table(job);
    return table >= 0 && job->outputs[table].shape.dims[job->outputs[table].shape.rank - 1] == UNKNOWN;
}

bool find_prototypes(const DecodeJob *job, OutputMap *prototypes) {
    int64_t index;
    return count_of_rank(job, 4, &index) == 1 && find_image_map(job, (size_t)index, prototypes) &&
           matrix_is_real(&prototypes->matrix);
}

/* ---- Failures ---- */

OutputsText outputs_to_text(const DecodeJob *job) {
    OutputsText out = {""};
    for (size_t i = 0, length = 0; i < job->output_count; i++, length = strlen(out.text))
        snprintf(out.text + length, sizeof out.text - length, "%s%s %s", i ? ", " : "",
                 ingot_type_name(job->outputs[i].type), SHAPE_TEXT(&job->outputs[i].shape));
    return out;
}

static const char *needs_of(ingot_task task) {
    switch (task) {
    case INGOT_TASK_CLASSIFY: return "float scores of shape 1xC";
    case INGOT_TASK_DETECT: return "a table with a box and scores in each row, such as 1x(4+C)xN";
    case INGOT_TASK_SEGMENT: return "1x(4+C+M)xN, 1xNx(5+C+M) or 1xNx(6+M), and 1xMxHxW mask prototypes";
    case INGOT_TASK_POSE: return "1x(4+C+K)xN or 1xNx(6+K), with K keypoint values";
    case INGOT_TASK_OBB: return "1x(4+C+1)xN or 1xNx7";
    default: return "1xCxHxW or 1xHxWxC scores, or 1xHxW classes, in the input's proportions";
    }
}

Status fail_to_fit(const DecodeJob *job, Status status) {
    const Decoder *decoder = job->decoder;
    const char *task = name_of(&task_names, decoder->task);
    bool has_head = decoder->head.kind >= HEAD_ROWS;
    set_message("the outputs (%s) do not fit the task '%s'", outputs_to_text(job).text, task);
    if (has_head)
        set_message("%s with the head '%s'", ingot_error_message(), HEAD_TEXT(&decoder->head));
    else
        set_message("%s, which needs %s", ingot_error_message(), needs_of(decoder->task));
    if (expected_classes(decoder))
        set_message("%s, for C = %lld classes", ingot_error_message(), (long long)expected_classes(decoder));
    return FAIL(status, "%s; check --task, --head and --names, or use --task none for the raw outputs",
                ingot_error_message());
}

Status fail_on_nan(const char *what) {
    return FAIL(
        INGOT_BAD_INPUT,
        "the model gave NaN or an infinity for %s; check its weights and its normalization, or see the "
        "outputs with --task none",
        what);
}
