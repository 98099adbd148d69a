#include "accuracy/coco_map.h"

#include <math.h>
#include <stdlib.h>

enum {
    OVERLAPS = 10,
    RECALLS = 101,
    DETECTIONS_PER_CLASS = 100
};

double box_overlap(const float found[4], const LabelledBox *truth) {
    const double *box = truth->box;
    double width = fmin(found[2], box[2]) - fmax(found[0], box[0]);
    double height = fmin(found[3], box[3]) - fmax(found[1], box[1]);
    if (width <= 0 || height <= 0) return 0;
    double shared = width * height, area = ((double)found[2] - found[0]) * ((double)found[3] - found[1]);
    return shared / (truth->crowd ? area : area + (box[2] - box[0]) * (box[3] - box[1]) - shared);
}

/* By class; then the labelled objects, then the detections from the best. */
static int compare_records(const void *first, const void *second) {
    const MatchRecord *a = first, *b = second;
    if (a->class_id != b->class_id) return a->class_id < b->class_id ? -1 : 1;
    if (a->is_truth != b->is_truth) return a->is_truth ? -1 : 1;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* Sorted records of one class. */
typedef struct ClassRecords {
    MatchRecord *truths, *found, *end;
} ClassRecords;

static ClassRecords group_at(MatchRecord *start, const MatchRecord *end) {
    ClassRecords group = {start, start, start};
    for (; group.end < end && group.end->class_id == start->class_id; group.end++)
        group.found += group.end->is_truth;
    return group;
}

/* ---- One image ---- */

/* At each overlap, a detection takes the closest object that no better one has taken; a truth's `right`
 * records that. Failing that, a crowd excuses it. A truth's order is `first` more than its index. */
static void match(MatchRecord *record, const float box[4], ClassRecords group, const LabelledBox *truths,
                  size_t first) {
    MatchRecord *closest[OVERLAPS] = {0};
    double best[OVERLAPS] = {0};
    for (MatchRecord *candidate = group.truths; candidate < group.found; candidate++) {
        const LabelledBox *truth = &truths[candidate->order - first];
        double overlap = box_overlap(box, truth);
        for (int i = 0; i < OVERLAPS && overlap >= 0.5 + i * ((0.95 - 0.5) / (OVERLAPS - 1)); i++) {
            if (truth->crowd)
                record->ignored |= 1u << i;
            else if (!(candidate->right >> i & 1) && overlap >= best[i])
                closest[i] = candidate, best[i] = overlap;
        }
    }
    for (int i = 0; i < OVERLAPS; i++)
        if (closest[i]) closest[i]->right |= 1u << i, record->right |= 1u << i;
    record->ignored &= ~record->right;
}

Status coco_map_add_image(MatchRecords *records, const ingot_prediction *found, size_t found_count,
                          const LabelledBox *truths, size_t truth_count) {
    size_t first = records->count, count = truth_count + found_count;
    if (count == 0) return INGOT_OK;
    TRY(LIST_RESERVE(records, first + count));
    MatchRecord *start = records->items + first;
    for (size_t i = 0; i < truth_count; i++)
        start[i] = (MatchRecord){truths[i].class_id, 0, true, .ignored = truths[i].crowd, .order = first + i};
    for (size_t i = 0; i < found_count; i++)
        start[truth_count + i] =
            (MatchRecord){found[i].class_id, found[i].score, .order = first + truth_count + i};
    qsort(start, count, sizeof *start, compare_records);
    for (ClassRecords group = {.end = start}; group.end < start + count;) {
        group = group_at(group.end, start + count);
        for (MatchRecord *record = group.found; record < group.end; record++)
            if (record - group.found < DETECTIONS_PER_CLASS)
                match(record, found[record->order - first - truth_count].box, group, truths, first);
            else
                record->ignored = UINT16_MAX;
    }
    records->count += count;
    return INGOT_OK;
}

/* ---- All images ---- */

/* The mean, over the recalls, of the best precision at that recall or a higher one. */
static double average_precision(ClassRecords group, size_t truth_count, int overlap) {
    double best[RECALLS] = {0}, right = 0, counted = 0;
    int reached = 0;
    for (const MatchRecord *record = group.found; record < group.end; record++) {
        if (record->ignored >> overlap & 1) continue;
        counted++;
        right += record->right >> overlap & 1;
        while (reached + 1 < RECALLS && right / (double)truth_count >= (reached + 1) * (1.0 / (RECALLS - 1)))
            reached++;
        best[reached] = fmax(best[reached], right / counted);
    }
    double sum = 0, envelope = 0;
    for (int i = RECALLS - 1; i >= 0; i--)
        sum += envelope = fmax(envelope, best[i]);
    return sum / RECALLS;
}

MeanPrecision coco_map_of(MatchRecords *records) {
    if (records->count == 0) return (MeanPrecision){NAN, NAN};
    qsort(records->items, records->count, sizeof(MatchRecord), compare_records);
    const MatchRecord *end = records->items + records->count;
    double classes = 0, sum = 0, sum_at_half = 0;
    for (ClassRecords group = {.end = records->items}; group.end < end;) {
        group = group_at(group.end, end);
        size_t truth_count = 0;
        for (const MatchRecord *truth = group.truths; truth < group.found; truth++)
            truth_count += !truth->ignored;
        if (truth_count == 0) continue;
        classes++;
        for (int i = 0; i < OVERLAPS; i++) {
            double precision = average_precision(group, truth_count, i);
            sum += precision / OVERLAPS;
            if (i == 0) sum_at_half += precision;
        }
    }
    return classes > 0 ? (MeanPrecision){sum / classes, sum_at_half / classes} : (MeanPrecision){NAN, NAN};
}
