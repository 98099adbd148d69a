/* What the readers of each label format share. A reader gives each label the place of its class among
 * `categories`, and match_categories then turns those into the model's classes. */
#pragma once

#include "base/map.h"
#include "base/path.h"
#include "data/class_names.h"
#include "data/labels/labels.h"

typedef struct FoundImage {
    const char *path, *name; /* the name is the path from the folder */
    bool labelled;
} FoundImage;

/* A class as a data set knows it. It has a name, a number, or both. */
typedef struct Category {
    const char *name;
    int64_t number;    /* negative if it has none */
    const char *place; /* for messages: the file and line that first use it, or NULL */
    bool is_named;     /* the name is more than the spelling of its number */
    bool used;
    int32_t class_id;
} Category;

/* What a data set's numbers stand for, where there are no names to compare. */
typedef enum Numbering {
    NUMBERS_ARE_CLASSES, /* lists and YOLO files */
    NUMBERS_ARE_IDS,     /* COCO's may start at 1 and have gaps */
    NUMBERS_ARE_NAMES    /* of folders, which training code sorts as text */
} Numbering;

typedef struct LabelReader {
    const char *folder, *path;
    const char *folder_name; /* the last part of its real path */
    const LabelMatching *matching;
    const Decoder *decoder;
    Labels *labels;
    FoundImage *images;
    size_t image_count;
    Map images_by_name;

    LIST(Category) categories;
    Map categories_by_name;
    Numbering numbering;
    const char *names_source; /* for messages: where the categories' names come from */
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

/* The place of the category that is spelt `name`, which is added if it is new. A name of digits is also its
 * number. `file` may be NULL. */
Status use_category(LabelReader *reader, const char *name, const char *file, size_t line, int32_t *index);

/* The same for a number, which must be a whole one. */
Status use_class_number(LabelReader *reader, double number, const char *file, size_t line, int32_t *index);

/* Whether a folder is called as a part of a data set is: train, val, test. */
bool is_split_name(const char *name);

/* ---- yolo_names.c ---- */

/* Whether a text file is called as lists of class names are. */
bool is_list_of_classes(const char *path);

/* Names the categories from the file that a labelling program left among or above the labels, if there is
 * one. */
Status name_yolo_categories(LabelReader *reader);

/* ---- matching.c ---- */

/* Sets each used category's class, or fails with a question. docs/accuracy.md has the rules. */
Status match_categories(LabelReader *reader);
