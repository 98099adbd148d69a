/* Elementwise and row-wise work as a loop over 2-D planes, which is cut into chunks for the threads. */
#pragma once

#include "backend/cpu/methods/methods.h"
#include "backend/walk.h"

enum {
    CHUNK_ELEMENTS = 8192
};

/* Planes of rows and columns, cut into chunks of a few microseconds' work. */
typedef struct PlaneLoop {
    void (*work)(const Step *step, const Queue *queue, const Plane *chunk);
    const View *operands[PLANE_OPERANDS]; /* the output, then one or two inputs */
    Walk planes;
    Loop rows, columns;
    int64_t max_columns; /* of a chunk; 0 for whole rows */
} PlaneLoop;

/* The `enqueue` of a method whose state begins with a PlaneLoop. */
Status enqueue_plane_loop(const Step *step, Queue *queue);

/* For a step that works element by element on its first inputs, which broadcast. The first is a `lay_out`
 * that never declines; the second sets all of the loop but its `work`. */
bool elements_lay_out(const Node *node, const View *inputs, int input_count, Access *wanted);
Status elements_cut(Step *step, int input_count, PlaneLoop *loop);
