/* A YOLOv8 or YOLO11 head that was cut off at its last convolutions, as accelerators want it. Each level has
 * a grid of distances, one of scores and perhaps one of extra values, or one grid with them side by side. */
#include "vision/decode/outputs.h"

#include "base/arith.h"

enum {
    MAX_PARTS = 3,
    BOX_CHANNELS = 4 * DFL_BINS
};

typedef struct LevelOutputs {
    OutputMap grids[MAX_PARTS];
    int count;
} LevelOutputs;

/* Sorts the outputs by stride, in `levels[i]` for a stride of 4 << i.
 * False if one is no grid of the input. */
static bool group_by_stride(const DecodeJob *job, bool channels_first, LevelOutputs levels[MAX_LEVELS]) {
    for (size_t index = 0; index < job->output_count; index++) {
        OutputMap grid;
        if (!find_feature_map(job, index, channels_first, &grid) || !matrix_is_real(&grid.matrix))
            return false;
        int i = 0;
        while (i < MAX_LEVELS && (grid.height != divide_up(job->placement.y.input, 4 << i) ||
                                  grid.width != divide_up(job->placement.x.input, 4 << i)))
            i++;
        if (i == MAX_LEVELS || levels[i].count == MAX_PARTS) return false;
        levels[i].grids[levels[i].count++] = grid;
    }
    return true;
}

/* Removes the first or last grid with this many channels. Those of equal width are taken to come in
 * the head's own order: distances, scores, extra values. */
static bool take(LevelOutputs *parts, int64_t channels, bool last, OutputMatrix *matrix) {
    for (int n = 0; n < parts->count; n++) {
        int i = last ? parts->count - 1 - n : n;
        if (parts->grids[i].matrix.columns != channels) continue;
        *matrix = parts->grids[i].matrix;
        for (parts->count--; i < parts->count; i++)
            parts->grids[i] = parts->grids[i + 1];
        return true;
    }
    return false;
}

static bool read_level(LevelOutputs parts, int64_t extra, HeadLevel *level) {
    level->anchors = parts.grids[0].height * parts.grids[0].width;
    level->grid_width = parts.grids[0].width;
    bool has_extra = extra == 0 || (parts.count > 1 && take(&parts, extra, true, &level->extra));
    OutputMatrix box = {0};
    bool has_box = parts.count > 1 && take(&parts, BOX_CHANNELS, false, &box);
    OutputMatrix rest = parts.grids[0].matrix;
    int64_t before = has_box ? 0 : BOX_CHANNELS, classes = rest.columns - before - (has_extra ? 0 : extra);
    if (parts.count != 1 || classes < 1 || classes > MAX_CLASSES) return false;
    for (int64_t side = 0; side < 4; side++)
        level->box[side] = matrix_part(has_box ? box : rest, 0, side * DFL_BINS, DFL_BINS);
    level->scores = matrix_part(rest, 0, before, classes);
    if (!has_extra) level->extra = matrix_part(rest, 0, before + classes, extra);
    return true;
}

static bool read_levels(const DecodeJob *job, bool channels_first, ObjectHead *head) {
    LevelOutputs levels[MAX_LEVELS] = {0};
    *head = (ObjectHead){
        .encoding = BOX_DISTANCES, .x_unit = 1, .y_unit = 1, .class_count = expected_classes(job->decoder)};
    if (!group_by_stride(job, channels_first, levels)) return false;
    if (job->decoder->task == INGOT_TASK_SEGMENT) {
        if (levels[0].count != 1) return false;
        head->prototypes = levels[0].grids[--levels[0].count];
    }
    for (int i = 0; i < MAX_LEVELS; i++) {
        if (levels[i].count == 0) continue;
        HeadLevel *level = &head->levels[head->level_count++];
        level->stride = 4 << i;
        if (!read_level(levels[i], extra_count(job->decoder, head), level)) return false;
        if (head->class_count == 0) head->class_count = level->scores.columns;
        if (head->class_count != level->scores.columns) return false;
    }
    /* YOLOv3 to v7 have one grid for each level too, of 3 * (5 + C) channels: only the names can tell. */
    bool side_by_side = head->levels[0].box[0].tensor == head->levels[0].scores.tensor;
    return head->level_count >= 2 && (!side_by_side || expected_classes(job->decoder) > 0);
}

bool find_yolov8_raw_head(const DecodeJob *job, ObjectHead *head) {
    return read_levels(job, true, head) || read_levels(job, false, head);
}
