/* What the readers of each label format share. */
#pragma once

#include "base/map.h"
#include "base/path.h"
#include "data/labels/labels.h"

typedef struct FoundImage {
    const char *path, *name; /* the name is the path from the folder */
    bool labelled;
} FoundImage;

typedef struct LabelReader {
    const char *folder, *path;
    const char *folder_name; /* the last part of its real path */
    const LabelMatching *matching;
    const Decoder *decoder;
    Labels *labels;
    FoundImage *images;
    size_t image_count;
    Map images_by_name, classes_by_name;
} LabelReader;

Status read_class_list(LabelReader *reader);
Status read_class_folders(LabelReader *reader);
Status read_yolo_labels(LabelReader *reader);
Status read_coco_labels(LabelReader *reader);

/* The image that labels call `name`: a path from the folder, or one that leads through it. NULL if there is
 * none. Backslashes in `name` may become slashes. */
FoundImage *find_image(const LabelReader *reader, char *name);

/* Adds the image to the labels, with the rest of `labelled`. Fails if it is there already. */
Status label_image(LabelReader *reader, FoundImage *image, LabelledImage labelled);

/* Counts labels that have no image, and warns of the first few. */
void note_unmatched(LabelReader *reader, const char *name);

/* Fails unless the model has a class of this number. */
Status check_class(const LabelReader *reader, double number);

/* The one class of the model with this name, in which case does not count and _ is a space; or -1. */
int32_t class_named(const LabelReader *reader, const char *name);

/* A class as a data set knows it. */
typedef struct Category {
    const char *name;
    int64_t number; /* negative if it is not known to count from 0 */
    bool used;
    int32_t class_id;
} Category;

/* Sets each used category's class: by name if all are known, else by number, else by position if the model
 * has as many classes. A way that contradicts a known name is never taken. */
Status match_categories(const LabelReader *reader, Category *categories, size_t count);
