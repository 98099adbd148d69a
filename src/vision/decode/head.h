/* Heads: how a model's outputs are arranged, and the words for that. The well-known ones are the rows of one
 * table; any other table of boxes is described by its columns, as in "rows:class,score,x1,y1,x2,y2". */
#pragma once

#include "base/name_table.h"
#include "graph/graph.h"

/* C is the number of classes. */
typedef enum HeadKind {
    HEAD_AUTO,      /* not chosen yet */
    HEAD_SCORES,    /* [C] */
    HEAD_PIXELS,    /* [C, H, W] or [H, W, C] scores, or [H, W] classes */
    HEAD_ROWS,      /* a table with a row for each anchor or detection */
    HEAD_YOLOX,     /* the same, with centres and logarithms of sizes in cells of the anchor's grid */
    HEAD_YOLOV8_RAW /* the last convolutions of each level: [64, H, W] distances, [C, H, W] scores */
} HeadKind;

/* A task's extra values (mask coefficients, keypoints or an angle) follow the last column. */
typedef enum Column {
    COLUMN_END,
    COLUMN_X1,
    COLUMN_Y1,
    COLUMN_X2,
    COLUMN_Y2,
    COLUMN_CX,
    COLUMN_CY,
    COLUMN_W,
    COLUMN_H,
    COLUMN_OBJECTNESS, /* multiplies the scores */
    COLUMN_SCORES,     /* C columns */
    COLUMN_SCORE,      /* of the row's one class */
    COLUMN_BACKGROUND, /* the score of no object; logits then share a softmax with it */
    COLUMN_CLASS,
    COLUMN_IMAGE, /* the sample of the batch that the row belongs to */
    COLUMN_SKIP,
    COLUMN_NEXT_OUTPUT /* the table goes on in the model's next output */
} Column;

enum {
    MAX_COLUMNS = 31
};

typedef enum NmsNeed {
    NMS_UNSTATED,
    NMS_NEEDED,
    NMS_NOT_NEEDED /* the model has done it, or was trained to need none */
} NmsNeed;

/* A zeroed Head is not chosen yet. */
typedef struct Head {
    HeadKind kind;
    uint8_t columns[MAX_COLUMNS + 1]; /* of a table, up to COLUMN_END */
    bool normalized;                  /* coordinates are shares of the input's size, not pixels */
    bool transposed;                  /* each column is stored in one piece */
    NmsNeed nms;
    bool spelled_out;  /* the user listed the columns, rather than name a family */
    bool names_output; /* scores or pixels are in `output`, rather than in the first that fits */
    size_t output;
} Head;

/* What the numbers that rank the classes are. */
typedef enum ScoreKind {
    SCORES_UNSTATED,
    SCORES_LOGITS,
    SCORES_PROBABILITIES,
    SCORES_CLASSES /* a map that holds the classes themselves */
} ScoreKind;

extern const NameTable score_names;

/* Reads a name from the table, "rows:COLUMN,...", "scores:OUTPUT" or "pixels:OUTPUT". OUTPUT is a place,
 * from 0, or a name in `model`, which may be NULL. Anything else is INGOT_BAD_OPTION. */
Status head_parse(const char *text, const Graph *model, Head *head);

/* A row of the table. */
Head head_named(const char *name);

/* Whether it is that row, transposed or not. */
bool head_is(const Head *head, const char *name);

/* What head_parse takes, but for "nms" and "no-nms". HEAD_TEXT lasts until the end of the full expression. */
typedef struct HeadText {
    char text[16 * MAX_COLUMNS];
} HeadText;
HeadText head_to_text(const Head *head);
#define HEAD_TEXT(head) (head_to_text(head).text)

bool head_has(const Head *head, Column column);

/* Whether the user's columns could be those of a softmax whose last class is "no object". */
bool may_lack_background(const Head *head);

/* The last columns of a head that is being put together, which has room for them. */
void head_append(Head *head, const Column *columns, size_t count);
#define HEAD_APPEND(head, ...)                                                                               \
    head_append(head, (const Column[]){__VA_ARGS__}, COUNT_OF(((const Column[]){__VA_ARGS__})))

/* How the four columns give a box. */
typedef enum BoxEncoding {
    BOX_CORNERS,  /* x1, y1, x2, y2 */
    BOX_CENTRE,   /* cx, cy, w, h */
    BOX_ORIGIN,   /* x1, y1, w, h */
    BOX_IN_CELLS, /* x and y from the anchor's cell, and logarithms of the sizes, in strides */
    BOX_DISTANCES /* logits of the distances from the cell's centre to the four sides, in strides */
} BoxEncoding;

/* The columns of the first three. */
extern const Column box_columns[BOX_ORIGIN + 1][4];

/* False unless a table has exactly one of those sets. */
bool head_box_encoding(const Head *head, BoxEncoding *encoding);
