/* Walks, cut into pieces for the threads. */
#pragma once

#include "backend/cpu/methods/methods.h"
#include "backend/walk.h"

enum {
    PIECE_ELEMENTS = 8192
};

/* Planes of rows and columns, cut into pieces of a few microseconds' work. */
typedef struct Pieces {
    void (*work)(const Step *step, const Queue *queue, const Plane *piece);
    const View *operands[PLANE_OPERANDS]; /* the output, then one or two inputs */
    Walk planes;
    Loop rows, columns;
    int64_t max_columns; /* of a piece; 0 for whole rows */
} Pieces;

/* The `enqueue` of a method whose state begins with Pieces. */
Status enqueue_pieces(const Step *step, Queue *queue);

/* For a step that works element by element on its first inputs, which broadcast. The first is a `lay_out`
 * that never declines; the second sets all of the pieces but their `work`. */
bool elements_lay_out(const Node *node, const View *inputs, int input_count, Access *wanted);
Status elements_cut(Step *step, int input_count, Pieces *pieces);
