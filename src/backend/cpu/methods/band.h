/* Bands of an image's rows: the unit of work in which steps can follow each other closely; see chain.c. */
#pragma once

#include "backend/cpu/queue.h"
#include "ops/window.h"

/* Where the rows of one sample's map lie: all of them in order, or only the latest `count`, in a ring. */
typedef struct RowBuffer {
    char *start; /* of row `origin`; a ring has the rows before that one at its end */
    int64_t row_bytes, count, origin;
} RowBuffer;

static inline char *row_at(const RowBuffer *rows, int64_t y) {
    return rows->start + (y - rows->origin + (y < rows->origin ? rows->count : 0)) * rows->row_bytes;
}

/* A sample of an N x C x H x W view. */
static inline RowBuffer whole_map(const Queue *queue, const View *view, int64_t sample) {
    int64_t size = (int64_t)ingot_type_size(view->type);
    return (RowBuffer){(char *)cpu_data(queue, view) + sample * view->strides[0] * size,
                       view->shape.dims[2] > 1 ? view->strides[2] * size : 0, view->shape.dims[2]};
}

/* A step's output rows from `first` up to `end`, which lie in `out` without wrapping round. */
typedef struct Band {
    int64_t sample, first, end;
    RowBuffer in, out;
    bool warm_in, warm_out; /* they are rings, and so in the cache */
} Band;

static inline Band whole_band(const Step *step, const Queue *queue, int64_t sample) {
    return (Band){sample, 0, step->outputs[0].shape.dims[2], whole_map(queue, &step->inputs[0], sample),
                  whole_map(queue, &step->outputs[0], sample)};
}

/* An `enqueue` that shares out each sample's output rows as bands. Not for a convolution whose batch is a
 * row. */
Status enqueue_bands(const Step *step, Queue *queue);

/* The receptive field: how many inputs, padding included, lie under `outputs` consecutive outputs. */
static inline int64_t window_reach(const WindowAxis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}
