/* YOLO's labels: a text file for each image, with a line for each object, in fractions of the image's size.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/filesystem.h"
#include "base/text.h"
#include "data/labels/reader.h"
#include "data/text_file.h"

#define SLACK 0.01 /* how far rounding may take a coordinate out of the image */

typedef struct YoloReader {
    LabelReader *reader;
    Map unclaimed, by_stem; /* the label files */
    LIST(double) numbers;
    LIST(LabelledBox) boxes;
} YoloReader;

static Status read_numbers(YoloReader *yolo, const char *line) {
    yolo->numbers.count = 0;
    for (char *end; *line; line = end + strspn(end, " \t")) {
        double number = strtod(line, &end);
        size_t length = strcspn(line, " \t");
        if (end != line + length || !isfinite(number))
            return FAIL(INGOT_BAD_FILE, "'%.*s' is not a number", length < 80 ? (int)length : 80, line);
        TRY(LIST_PUSH(&yolo->numbers, number));
    }
    return INGOT_OK;
}

static void enclose(const double *points, size_t count, double box[4]) {
    for (size_t i = 0; i < count; i++) {
        box[i % 2] = i < 2 ? points[i] : fmin(box[i % 2], points[i]);
        box[i % 2 + 2] = i < 2 ? points[i] : fmax(box[i % 2 + 2], points[i]);
    }
}

/* After the class come a centre and a size, which keypoints may follow, or the corners of a polygon. */
static Status read_object(YoloReader *yolo, const char *line, const char *path, size_t number) {
    TRY(read_numbers(yolo, line));
    const double *values = yolo->numbers.items + 1;
    size_t count = yolo->numbers.count - 1, keypoints = (size_t)yolo->reader->decoder->keypoint_count;
    bool is_box = count == 4 || count == 4 + 2 * keypoints || count == 4 + 3 * keypoints;
    if (!is_box && (count < 6 || count % 2 || keypoints))
        return FAIL(INGOT_BAD_FILE,
                    "expected 'class x y width height' or a polygon, but there are %zu numbers", count + 1);
    int32_t category;
    TRY(use_class_number(yolo->reader, values[-1], path, number, &category));
    for (size_t i = 0; i < (is_box ? 4 : count); i++)
        if (values[i] < (is_box && i >= 2 ? 0 : -SLACK) || values[i] > 1 + SLACK)
            return FAIL(INGOT_BAD_FILE,
                        "%g is not between 0 and 1; YOLO labels are fractions of the image's size",
                        values[i]);
    LabelledBox object = {category,
                          false,
                          {values[0] - values[2] / 2, values[1] - values[3] / 2, values[0] + values[2] / 2,
                           values[1] + values[3] / 2}};
    if (!is_box) enclose(values, count, object.box);
    return LIST_PUSH(&yolo->boxes, object);
}

static Status read_objects(YoloReader *yolo, const char *path) {
    SCOPED(region_free) Region text = {0};
    char *rest, *line;
    TRY(text_read(path, &text, &rest));
    yolo->boxes.count = 0;
    for (size_t number = 1; (line = text_next_line(&rest)); number++)
        if (*line) TRY_IN(read_object(yolo, line, path, number), "%s, line %zu", path, number);
    return INGOT_OK;
}

static const char *without_extension(Region *region, const char *name) {
    return region_string(region, name, (size_t)(path_name(name) - name) + (size_t)path_stem_length(name));
}

static Status label_from_file(YoloReader *yolo, FoundImage *image) {
    Region *region = &yolo->reader->labels->region;
    const char *stem = without_extension(region, image->name);
    TRY_ALLOC(stem);
    const char *path = map_get(&yolo->by_stem, stem);
    if (!path && !(path = map_get(&yolo->by_stem, image->name))) return INGOT_OK; /* a.jpg.txt */
    TRY(map_put(&yolo->unclaimed, path, NULL));
    TRY(read_objects(yolo, path));
    LabelledImage labelled = {.box_count = yolo->boxes.count};
    if (labelled.box_count)
        TRY_ALLOC(labelled.boxes =
                      region_copy(region, yolo->boxes.items, labelled.box_count, sizeof(LabelledBox)));
    return label_image(yolo->reader, image, labelled);
}

static bool is_text_file(const char *path) {
    return text_has_extension(path, ".txt");
}

static void yolo_free(YoloReader *yolo) {
    LIST_FREE(&yolo->numbers);
    LIST_FREE(&yolo->boxes);
    map_free(&yolo->unclaimed);
    map_free(&yolo->by_stem);
}

Status read_yolo_labels(LabelReader *reader) {
    SCOPED(yolo_free) YoloReader yolo = {reader};
    SCOPED(list_free) Texts files = {0};
    reader->labels->relative = true;
    TRY(path_list_tree(reader->path, is_text_file, &reader->labels->region, &files));
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i];
        const char *stem = without_extension(&reader->labels->region, path_within(path, reader->path));
        TRY_ALLOC(stem);
        TRY(map_put(&yolo.by_stem, stem, (void *)path));
        /* Labelling programs keep the class names beside the labels. */
        if (!is_list_of_classes(path)) TRY(map_put(&yolo.unclaimed, path, (void *)path));
    }
    for (size_t i = 0; i < reader->image_count; i++)
        TRY(label_from_file(&yolo, &reader->images[i]));
    for (size_t i = 0; i < files.count; i++)
        if (map_get(&yolo.unclaimed, files.items[i])) note_unmatched(reader, files.items[i]);
    return name_yolo_categories(reader);
}
