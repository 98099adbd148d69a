/* Ground truth for a folder of images. A failure names the file and the line; images without labels and
 * labels without images are counted and warned of. */
#pragma once

#include <stdbool.h>

#include "base/list.h"
#include "base/name_table.h"
#include "base/region.h"
#include "vision/decode/decode.h"

typedef struct LabelledBox {
    int32_t class_id;
    bool crowd;    /* a region of many objects, in which detections count neither way */
    double box[4]; /* x1, y1, x2, y2 */
} LabelledBox;

typedef struct LabelledImage {
    const char *path;
    int32_t class_id; /* for a classifier */
    LabelledBox *boxes;
    size_t box_count;
    int64_t height, width; /* as the labels state them, or 0 */
} LabelledImage;

/* A zeroed Labels is empty. */
typedef struct Labels {
    Region region;
    LIST(LabelledImage) images;
    bool relative;           /* boxes are in fractions of the image's size, not in pixels */
    size_t unlabelled_count; /* such images are backgrounds among YOLO labels, and otherwise left out */
    size_t unmatched_count;  /* labelled images that are not there */
} Labels;

/* What a label says of its class. Places are among the data set's classes, and count from 0. */
typedef enum LabelKey {
    LABELS_BY_EVIDENCE, /* its name or, where no names can be compared, whichever of the rest alone fits */
    LABELS_BY_NAME,
    LABELS_BY_NUMBER,
    LABELS_BY_ORDER,    /* its place by number: 1, 2, 10 */
    LABELS_BY_ALPHABET, /* its place by name: 1, 10, 2 */
    LABELS_BY_SHIFTED   /* its number plus one, for a model whose class 0 is a background */
} LabelKey;

extern const NameTable label_key_names;

/* What the user states of how a data set's classes are the model's. It may be zeroed. */
typedef struct LabelMatching {
    LabelKey by;
    Texts map; /* each is LABEL=CLASS, or a file of the model's class names as the labels spell them */
} LabelMatching;

/* Reads the labels at `path` for the images in `folder` and below, as class numbers of `decoder`.
 * For a classifier, `path` is a list of images and classes, or NULL if each class has a folder. For objects
 * it is a folder of YOLO text files or a COCO JSON file. Free the labels whether or not this succeeds. */
Status labels_read(const char *folder, const char *path, const LabelMatching *matching,
                   const Decoder *decoder, Labels *labels);
void labels_free(Labels *labels);
