#include "vision/decode/heads.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"

int64_t expected_classes(const Decoder *decoder) {
    return decoder->class_count ? decoder->class_count : (int64_t)decoder->name_count;
}

int64_t extra_count(const Decoder *decoder, const ObjectHead *head) {
    if (decoder->task == INGOT_TASK_SEGMENT) return head->prototypes.view.columns;
    if (decoder->task == INGOT_TASK_POSE) return (int64_t)decoder->keypoint_count * decoder->keypoint_size;
    return decoder->task == INGOT_TASK_OBB;
}

static bool has_classes(const Decoder *decoder, int64_t count) {
    int64_t expected = expected_classes(decoder);
    return count >= 1 && count <= MAX_CLASSES && (expected == 0 || expected == count);
}

/* ---- Classes and pixels ---- */

/* The length of a vector with any number of unit axes, after a batch axis if there are several; or 0. */
static int64_t vector_length(const Shape *shape) {
    int64_t length = shape->rank >= 1;
    for (int axis = shape->rank > 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 1 || (length > 1 && shape->dims[axis] > 1)) return 0;
        length *= shape->dims[axis];
    }
    return length;
}

bool find_scores(const DecodeJob *job, View *scores) {
    for (size_t i = 0; i < job->output_count; i++) {
        *scores = view_of(job, i, 1, vector_length(&job->outputs[i].shape), false);
        if (view_is_real(scores) && has_classes(job->decoder, scores->columns)) return true;
    }
    return false;
}

bool find_grid(const DecodeJob *job, size_t index, bool channels_first, Grid *grid) {
    const Shape *shape = &job->outputs[index].shape;
    if (shape->rank != 4 || shape_check(shape) != INGOT_OK || shape_count(shape) == 0) return false;
    grid->height = shape->dims[channels_first ? 2 : 1];
    grid->width = shape->dims[channels_first ? 3 : 2];
    grid->view =
        view_of(job, index, grid->height * grid->width, shape->dims[channels_first ? 1 : 3], channels_first);
    return true;
}

/* How far a grid's proportions are from the input's. */
static double distortion(const DecodeJob *job, const Grid *grid) {
    return fabs(log((double)grid->height * (double)job->placement.x.input /
                    ((double)grid->width * (double)job->placement.y.input)));
}

static bool find_class_map(const DecodeJob *job, Grid *map) {
    const Shape *shape = &job->outputs[0].shape;
    if (shape_check(shape) != INGOT_OK || shape_count(shape) == 0) return false;
    map->height = shape->dims[1];
    map->width = shape->dims[2];
    map->view = view_of(job, 0, map->height * map->width, 1, true);
    return true;
}

bool find_pixel_scores(const DecodeJob *job, Grid *scores) {
    if (job->output_count == 0) return false;
    Grid last;
    if (job->outputs[0].shape.rank == 3) {
        if (!find_class_map(job, scores)) return false;
    } else {
        if (!find_grid(job, 0, true, scores) || !find_grid(job, 0, false, &last)) return false;
        if (distortion(job, &last) < distortion(job, scores)) *scores = last;
    }
    if (distortion(job, scores) > 0.25) return false;
    int64_t channels = scores->view.columns;
    if (channels == 1) return true; /* classes, or the score of the second of two */
    return view_is_real(&scores->view) && channels < INGOT_NO_CLASS && has_classes(job->decoder, channels);
}

/* ---- Objects in one table ---- */

static int64_t level_anchors(const Placement *placement, int64_t stride) {
    return divide_up(placement->y.input, stride) * divide_up(placement->x.input, stride);
}

/* If `anchors` are `per_cell` for each cell of two or more grids whose strides double, the first stride; or
 * 0. */
static int64_t pyramid_start(const Placement *placement, int64_t anchors, int per_cell) {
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

/* The index of the only output of this rank, or -1. */
static int64_t only_output(const DecodeJob *job, int rank) {
    int64_t found = -1;
    for (size_t i = 0; i < job->output_count; i++) {
        if (proper_rank(job, i) != rank) continue;
        if (found >= 0) return -1;
        found = (int64_t)i;
    }
    return found;
}

static bool find_prototypes(const DecodeJob *job, Grid *prototypes) {
    int64_t index = only_output(job, 4);
    Grid last;
    if (index < 0 || !find_grid(job, (size_t)index, true, prototypes) ||
        !find_grid(job, (size_t)index, false, &last))
        return false;
    if (distortion(job, &last) < distortion(job, prototypes)) *prototypes = last;
    return view_is_real(&prototypes->view);
}

/* Whether a table of this many anchors suits the head. Other families have tables of the same widths, so a
 * count that is no pyramid's passes only where the width is known and little else has it. */
static bool anchors_suit(const DecodeJob *job, int64_t anchors, bool columns_first) {
    bool one_per_cell = pyramid_start(&job->placement, anchors, 1);
    bool three_per_cell = pyramid_start(&job->placement, anchors, 3);
    bool knows_width = expected_classes(job->decoder) > 0;
    switch (job->decoder->head) {
    case HEAD_YOLOV8: return one_per_cell || (columns_first && knows_width);
    case HEAD_YOLOV5: return three_per_cell || (knows_width && anchors > 1000);
    case HEAD_YOLOX: return one_per_cell;
    default: return true;
    }
}

/* YOLOX is exported with or without its last step. With it, the last anchors lie far from the origin. */
static bool boxes_are_in_pixels(const DecodeJob *job, const Level *table, int64_t first_stride) {
    if (!table->box.tensor->data) return false;
    int64_t last = level_anchors(&job->placement, first_stride) - 1;
    return view_at(&table->box, last, 0) > (float)job->placement.x.input / 2 &&
           view_at(&table->box, last, 1) > (float)job->placement.y.input / 2;
}

static void split_into_levels(const DecodeJob *job, ObjectHead *head) {
    Level table = head->levels[0];
    int64_t stride = pyramid_start(&job->placement, table.anchors, 1);
    if (boxes_are_in_pixels(job, &table, stride)) return;
    head->coding = BOX_IN_CELLS;
    head->level_count = 0;
    for (int64_t row = 0; row < table.anchors; row += level_anchors(&job->placement, stride), stride *= 2) {
        head->levels[head->level_count++] =
            (Level){.anchors = level_anchors(&job->placement, stride),
                    .grid_width = divide_up(job->placement.x.input, stride),
                    .stride = stride,
                    .box = view_part(table.box, row, 0, 4),
                    .objectness = view_part(table.objectness, row, 0, 1),
                    .scores = view_part(table.scores, row, 0, table.scores.columns)};
    }
}

static bool read_table(const DecodeJob *job, size_t index, bool columns_first, ObjectHead *head) {
    const Decoder *decoder = job->decoder;
    const Shape *shape = &job->outputs[index].shape;
    const int64_t *dims = shape->dims, *last = dims + shape->rank - 2;
    int64_t anchors = last[columns_first], columns = last[!columns_first];
    View table = view_of(job, index, anchors, columns, columns_first);
    int64_t extra = extra_count(decoder, head), before = decoder->head == HEAD_YOLOV8 ? 4 : 5;
    int64_t classes = columns - extra - before;
    if (classes < 1 || !view_is_real(&table) || !anchors_suit(job, anchors, columns_first)) return false;
    /* At 256x256, the 84 rows of a YOLOv8 table are as many as the anchors of a coarse pyramid. */
    bool sideways = columns > anchors && pyramid_start(&job->placement, columns, 1);
    if (sideways && decoder->head != HEAD_END_TO_END) return false;
    Level *level = &head->levels[0];
    *level = (Level){.anchors = dims[0] == 0 ? 0 : anchors,
                     .box = view_part(table, 0, 0, 4),
                     .scores = view_part(table, 0, before, classes),
                     .extra = view_part(table, 0, before + classes, extra)};
    head->level_count = 1;
    if (decoder->head == HEAD_END_TO_END) {
        level->class_id = level->scores;
        level->scores = view_part(table, 0, 4, 1);
        head->coding = decoder->task == INGOT_TASK_OBB ? BOX_CENTRE : BOX_CORNERS;
        head->class_count = expected_classes(decoder);
        return classes == 1;
    }
    if (before == 5) level->objectness = view_part(table, 0, 4, 1);
    if (decoder->head == HEAD_YOLOX && level->anchors > 0) split_into_levels(job, head);
    head->class_count = classes;
    return has_classes(decoder, classes);
}

bool find_objects(const DecodeJob *job, ObjectHead *head) {
    *head = (ObjectHead){.coding = BOX_CENTRE};
    ingot_task task = job->decoder->task;
    bool keypoints_suit = job->decoder->keypoint_count > 0 &&
                          (job->decoder->keypoint_size == 2 || job->decoder->keypoint_size == 3);
    if (task == INGOT_TASK_POSE && !keypoints_suit) return false;
    if (job->decoder->head == HEAD_YOLOV8_RAW) return find_raw_objects(job, head);
    int64_t index = only_output(job, 3);
    if (index < 0 || (task == INGOT_TASK_SEGMENT && !find_prototypes(job, &head->prototypes))) return false;
    switch (job->decoder->head) {
    case HEAD_YOLOV8:
        return read_table(job, (size_t)index, true, head) || read_table(job, (size_t)index, false, head);
    case HEAD_YOLOV5:
        return (task == INGOT_TASK_DETECT || task == INGOT_TASK_SEGMENT) &&
               read_table(job, (size_t)index, false, head);
    case HEAD_YOLOX: return task == INGOT_TASK_DETECT && read_table(job, (size_t)index, false, head);
    case HEAD_END_TO_END: return read_table(job, (size_t)index, false, head);
    default: return false;
    }
}

/* ---- Choosing ---- */

static const char *needs_of(ingot_task task) {
    switch (task) {
    case INGOT_TASK_CLASSIFY: return "float scores of shape 1xC";
    case INGOT_TASK_DETECT:
        return "1x(4+C)xN (YOLOv8, YOLO11), 1xNx(5+C) (YOLOv5, YOLOX) or 1xNx6 (end to end)";
    case INGOT_TASK_SEGMENT: return "1x(4+C+M)xN, 1xNx(5+C+M) or 1xNx(6+M), and 1xMxHxW mask prototypes";
    case INGOT_TASK_POSE: return "1x(4+C+K)xN or 1xNx(6+K), with K keypoint values";
    case INGOT_TASK_OBB: return "1x(4+C+1)xN or 1xNx7";
    default: return "1xCxHxW or 1xHxWxC scores, or 1xHxW classes, in the input's proportions";
    }
}

Status fail_to_fit(const DecodeJob *job, Status status) {
    char outputs[1024] = "", classes[80] = "";
    for (size_t i = 0, length = 0; i < job->output_count; i++, length = strlen(outputs))
        snprintf(outputs + length, sizeof outputs - length, "%s%s %s", i ? ", " : "",
                 ingot_type_name(job->outputs[i].type), SHAPE_TEXT(&job->outputs[i].shape));
    if (expected_classes(job->decoder))
        snprintf(classes, sizeof classes, ", where C is %lld, the number of class names",
                 (long long)expected_classes(job->decoder));
    return FAIL(
        status,
        "the outputs (%s) do not fit the task '%s', which needs %s%s; check --task and --names, or use "
        "--task none for the raw outputs",
        outputs, name_of(&task_names, job->decoder->task), needs_of(job->decoder->task), classes);
}

/* Without metadata: a pose model with one class unless it has names, and scored keypoints if the count
 * allows. Values that make no whole keypoints leave none, so that the outputs do not fit. */
static void guess_keypoints(Decoder *decoder, const DecodeJob *job) {
    int64_t index = only_output(job, 3);
    if (decoder->task != INGOT_TASK_POSE || decoder->keypoint_count > 0 || index < 0) return;
    const Shape *shape = &job->outputs[index].shape;
    const int64_t *table = shape->dims + shape->rank - 2;
    int64_t before = decoder->head == HEAD_END_TO_END ? 6 : 4 + max64(expected_classes(decoder), 1);
    int64_t values = clamp64(min64(table[0], table[1]) - before, 0, MAX_CLASSES);
    decoder->keypoint_size = values % 3 == 0 ? 3 : 2;
    if (values % decoder->keypoint_size == 0)
        decoder->keypoint_count = (int)(values / decoder->keypoint_size);
}

/* A short table that no grid explains is taken to be the best detections of an end-to-end head. */
static bool looks_end_to_end(const DecodeJob *job, const ObjectHead *head) {
    int64_t anchors = head->levels[0].anchors;
    return !pyramid_start(&job->placement, anchors, 1) && !pyramid_start(&job->placement, anchors, 3);
}

static bool choose_object_head(Decoder *decoder, const DecodeJob *job) {
    static const Head candidates[] = {HEAD_END_TO_END, HEAD_YOLOX, HEAD_YOLOV5, HEAD_YOLOV8, HEAD_YOLOV8_RAW};
    Head given = decoder->head;
    guess_keypoints(decoder, job);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (given != HEAD_AUTO && given != candidates[i]) continue;
        decoder->head = candidates[i];
        ObjectHead head;
        if (!find_objects(job, &head)) continue;
        if (given == HEAD_AUTO && decoder->head == HEAD_END_TO_END && !looks_end_to_end(job, &head)) continue;
        decoder->class_count = (int)head.class_count;
        return true;
    }
    decoder->head = given;
    return false;
}

static bool choose_head(Decoder *decoder, const DecodeJob *job) {
    if (decoder->task == INGOT_TASK_CLASSIFY) {
        View scores;
        if (!find_scores(job, &scores)) return false;
        decoder->head = HEAD_SCORES;
        decoder->class_count = (int)scores.columns;
        return true;
    }
    if (decoder->task == INGOT_TASK_SEMANTIC) {
        Grid scores;
        if (!find_pixel_scores(job, &scores)) return false;
        decoder->head = HEAD_PIXELS;
        if (scores.view.columns > 1) decoder->class_count = (int)scores.view.columns;
        return true;
    }
    return choose_object_head(decoder, job);
}

Status decoder_fit(Decoder *decoder, const DecodeJob *job) {
    if (decoder->task == INGOT_TASK_NONE || choose_head(decoder, job)) return INGOT_OK;
    return fail_to_fit(job, INGOT_BAD_OPTION);
}

/* An export with suppression inside and free sizes does not declare its table's width. Each run checks it. */
static bool only_a_run_can_tell(const Decoder *decoder, const Tensor *outputs, size_t output_count) {
    return decoder->head == HEAD_END_TO_END && decoder->task != INGOT_TASK_SEMANTIC && output_count > 0 &&
           outputs[0].shape.rank == 3 && outputs[0].shape.dims[2] == UNKNOWN;
}

Status decoder_choose_head(Decoder *decoder, const Tensor *outputs, size_t output_count, int64_t input_height,
                           int64_t input_width) {
    if (only_a_run_can_tell(decoder, outputs, output_count)) {
        decoder->class_count = (int)min64(expected_classes(decoder), MAX_CLASSES);
        return INGOT_OK;
    }
    Tensor *shapes = memory_alloc(output_count, sizeof(Tensor));
    TRY_ALLOC(shapes);
    for (size_t i = 0; i < output_count; i++) {
        shapes[i] = (Tensor){.type = outputs[i].type, .shape = outputs[i].shape};
        if (shapes[i].shape.rank > 1) shapes[i].shape.dims[0] = 1;
    }
    DecodeJob job = {.decoder = decoder, .outputs = shapes, .output_count = output_count};
    job.placement.y.input = clamp64(input_height, 1, INT32_MAX);
    job.placement.x.input = clamp64(input_width, 1, INT32_MAX);
    Status status = decoder_fit(decoder, &job);
    memory_free(shapes);
    return status;
}
