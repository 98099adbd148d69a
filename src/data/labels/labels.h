/* Ground truth for a folder of images. A failure names the file and the line; images without labels and
 * labels without images are counted and warned of. */
#pragma once

#include <stdbool.h>

#include "base/list.h"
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

/* Reads the labels at `path` for the images in `folder` and below, as class numbers of `decoder`.
 * For a classifier, `path` is a list of images and classes, or NULL if each class has a folder. For objects
 * it is a folder of YOLO text files or a COCO JSON file. Free the labels whether or not this succeeds. */
Status labels_read(const char *folder, const char *path, const Decoder *decoder, Labels *labels);
void labels_free(Labels *labels);
