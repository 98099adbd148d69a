/* Finding the boxes, scores and maps in a model's outputs. The same functions choose a head at build time,
 * when the outputs have no data, and check it on every call. Each says whether the outputs fit. */
#pragma once

#include "vision/decode/output_matrix.h"

enum {
    MAX_LEVELS = 6,
    MAX_STRIDE_OF_LEVEL = 128,
    MAX_CLASSES = 1 << 24,
    DFL_BINS = 16 /* of each side's distribution (distribution focal loss) in a raw YOLOv8 head */
};

/* A feature map among the outputs. The matrix has a row for each cell and a column for each channel. */
typedef struct OutputMap {
    OutputMatrix matrix;
    int64_t height, width;
} OutputMap;

typedef enum BoxEncoding {
    BOX_CENTRE,   /* x, y, width and height in pixels */
    BOX_CORNERS,  /* x1, y1, x2, y2 in pixels */
    BOX_IN_CELLS, /* x and y from the anchor's cell, and logarithms of the sizes, in strides */
    BOX_DISTANCES /* logits of the distances from the cell's centre to the four sides, in strides */
} BoxEncoding;

/* Anchors that are stored alike. */
typedef struct HeadLevel {
    int64_t anchors;
    int64_t grid_width, stride; /* for the encodings that count in strides */
    OutputMatrix box, objectness, scores, extra;
    OutputMatrix class_id; /* if present, there is one score */
} HeadLevel;

typedef struct ObjectHead {
    BoxEncoding encoding;
    HeadLevel levels[MAX_LEVELS];
    int level_count;
    int64_t class_count;  /* 0 if the outputs do not tell */
    OutputMap prototypes; /* of the masks, whose coefficients are the extra values */
} ObjectHead;

/* ---- The heads ---- */

bool find_scores(const DecodeJob *job, OutputMatrix *scores);    /* classify.c */
bool find_pixel_scores(const DecodeJob *job, OutputMap *scores); /* semantic.c */

/* Calls the one of those below that the decoder names. */
bool find_object_head(const DecodeJob *job, ObjectHead *head);
bool find_yolov8_head(const DecodeJob *job, ObjectHead *head);
bool find_yolov5_head(const DecodeJob *job, ObjectHead *head);
bool find_yolox_head(const DecodeJob *job, ObjectHead *head);
bool find_end_to_end_head(const DecodeJob *job, ObjectHead *head);
bool find_yolov8_raw_head(const DecodeJob *job, ObjectHead *head);

/* Fails with a message that sets the outputs beside what the task needs. */
Status fail_to_fit(const DecodeJob *job, Status status);

/* ---- What they share ---- */

/* The classes that the decoder expects, by its count or its names; 0 if it does not know. */
int64_t expected_classes(const Decoder *decoder);
bool has_classes(const Decoder *decoder, int64_t count);

/* How many values follow an anchor's scores. */
int64_t extra_count(const Decoder *decoder, const ObjectHead *head);

/* Output `index`, if it has 4 dimensions of known sizes. The second takes the layout in which the map's
 * aspect ratio is nearer to the input's, by aspect_error. */
bool find_feature_map(const DecodeJob *job, size_t index, bool channels_first, OutputMap *map);
bool find_image_map(const DecodeJob *job, size_t index, OutputMap *map);
double aspect_error(const DecodeJob *job, const OutputMap *map);

/* The cells of the feature map at this stride. */
int64_t level_anchors(const Placement *placement, int64_t stride);

/* If `anchors` are `per_cell` for each cell of a feature pyramid of two or more levels, its first stride;
 * otherwise 0. */
int64_t pyramid_start(const Placement *placement, int64_t anchors, int per_cell);

/* The index of the only output of this rank, or -1. */
int64_t only_output(const DecodeJob *job, int rank);

typedef struct AnchorTable {
    OutputMatrix matrix;
    int64_t rows;
} AnchorTable;

/* Finds the one output of rank 3. It also gives the head its prototypes, and one level whose boxes are the
 * first four columns. */
bool find_anchor_table(const DecodeJob *job, bool columns_first, ObjectHead *head, AnchorTable *table);
