/* Finding the boxes, scores and maps in a model's outputs. The same functions choose a head at build time,
 * when the outputs have no data, and check it on every call. Each says whether the outputs fit. */
#pragma once

#include "vision/decode/view.h"

enum {
    MAX_LEVELS = 6,
    MAX_STRIDE_OF_LEVEL = 128,
    MAX_CLASSES = 1 << 24,
    DISTANCE_BINS = 16 /* of each side's distribution in a raw YOLOv8 head */
};

/* A picture with several values for each cell; the view's rows are the cells. */
typedef struct Grid {
    View view;
    int64_t height, width;
} Grid;

typedef enum BoxCoding {
    BOX_CENTRE,   /* x, y, width and height in pixels */
    BOX_CORNERS,  /* x1, y1, x2, y2 in pixels */
    BOX_IN_CELLS, /* x and y from the anchor's cell, and logarithms of the sizes, in strides */
    BOX_DISTANCES /* logits of the distances from the cell's centre to the four sides, in strides */
} BoxCoding;

/* Anchors that are stored alike. */
typedef struct Level {
    int64_t anchors;
    int64_t grid_width, stride; /* for the codings that count in strides */
    View box, objectness, scores, extra;
    View class_id; /* if present, there is one score */
} Level;

typedef struct ObjectHead {
    BoxCoding coding;
    Level levels[MAX_LEVELS];
    int level_count;
    int64_t class_count; /* 0 if the outputs do not tell */
    Grid prototypes;     /* that the extra values of a segmenting head weigh */
} ObjectHead;

bool find_scores(const DecodeJob *job, View *scores);
bool find_pixel_scores(const DecodeJob *job, Grid *scores);
bool find_objects(const DecodeJob *job, ObjectHead *head);
bool find_raw_objects(const DecodeJob *job, ObjectHead *head);

/* Output `index` as a grid, if it has 4 dimensions of known sizes. */
bool find_grid(const DecodeJob *job, size_t index, bool channels_first, Grid *grid);

/* The classes that the decoder expects, by its count or its names; 0 if it does not know. */
int64_t expected_classes(const Decoder *decoder);

/* How many values follow an anchor's scores. */
int64_t extra_count(const Decoder *decoder, const ObjectHead *head);

/* Fails with a message that sets the outputs beside what the task needs. */
Status fail_to_fit(const DecodeJob *job, Status status);
