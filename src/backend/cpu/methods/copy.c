/* Copies between views: contiguous runs where both have them, else transposed blocks. */
#include "backend/cpu/methods/copy.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cpu/methods/plane_loop.h"

enum {
    MIN_VECTOR_RUN = 4,      /* shorter runs go faster element by element */
    TRANSPOSED_COLUMNS = 128 /* keeps both sides of a chunk in L1 */
};

/* The longer side runs innermost. `size` is a constant wherever this is inlined. */
static inline void copy_elements(const Plane *plane, const size_t size) {
    bool by_rows = plane->columns >= plane->rows;
    const int64_t *outer = by_rows ? plane->row_strides : plane->column_strides,
                  *inner = by_rows ? plane->column_strides : plane->row_strides;
    int64_t lines = min64(plane->rows, plane->columns), length = max64(plane->rows, plane->columns);
    int64_t out_step = inner[0] * (int64_t)size, in_step = inner[1] * (int64_t)size;
    for (int64_t line = 0; line < lines; line++) {
        char *out = (char *)plane->data[0] + line * outer[0] * (int64_t)size;
        const char *in = (const char *)plane->data[1] + line * outer[1] * (int64_t)size;
        for (int64_t i = 0; i < length; i++)
            memcpy(out + i * out_step, in + i * in_step, size);
    }
}

static void copy_runs(const Plane *plane, int64_t size) {
    for (int64_t row = 0; row < plane->rows; row++)
        memcpy((char *)plane->data[0] + row * plane->row_strides[0] * size,
               (const char *)plane->data[1] + row * plane->row_strides[1] * size,
               (size_t)(plane->columns * size));
}

static void copy_floats(const ElementwiseKernels *kernels, const Plane *plane) {
    bool writes_runs = plane->column_strides[0] == 1,
         long_runs = writes_runs && plane->columns >= MIN_VECTOR_RUN;
    bool transposes = writes_runs && plane->row_strides[1] == 1 && plane->rows >= MIN_VECTOR_RUN;
    if (long_runs && plane->column_strides[1] == 1)
        kernels->copy(plane);
    else if (long_runs && transposes)
        kernels->transpose(plane);
    else if (transposes && plane->columns > 1 && plane->row_strides[0] == plane->columns)
        kernels->interleave(plane);
    else
        copy_elements(plane, sizeof(float));
}

static bool is_one_run(const Plane *plane, int operand) {
    return plane->row_strides[operand] == plane->columns &&
           (plane->columns == 1 || plane->column_strides[operand] == 1);
}

void copy_plane(const ElementwiseKernels *kernels, const Plane *plane, size_t element_size) {
    if (is_one_run(plane, 0) && is_one_run(plane, 1))
        memcpy(plane->data[0], plane->data[1], (size_t)(plane->rows * plane->columns) * element_size);
    else if (element_size == sizeof(float))
        copy_floats(kernels, plane);
    else if (plane->column_strides[0] == 1 && plane->column_strides[1] == 1)
        copy_runs(plane, (int64_t)element_size);
    else if (element_size == 1)
        copy_elements(plane, 1);
    else if (element_size == 2)
        copy_elements(plane, 2);
    else
        copy_elements(plane, sizeof(int64_t));
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    (void)tactic, (void)cost;
    return node_is(step->node, COPY_OP);
}

static void copy_chunk(const Step *step, const Queue *queue, const Plane *chunk) {
    (void)queue;
    copy_plane(KERNELS(elementwise_kernels, step->tactic), chunk, ingot_type_size(step->outputs[0].type));
}

static Status prepare(Step *step) {
    PlaneLoop loop = {copy_chunk, {&step->outputs[0], &step->inputs[0]}, .max_columns = CHUNK_ELEMENTS};
    Walk *walk = &loop.planes;
    *walk = walk_over(LEADING_AXES(MAX_RANK), loop.operands, 2);
    loop.columns = walk_take_innermost(walk);
    /* If the input does not run along the columns, the rows are the axis that it does run along. */
    int across = -1;
    for (int i = 0; llabs(loop.columns.strides[1]) > 1 && i < walk->depth; i++)
        if (walk->loops[i].strides[1] == 1) across = i;
    loop.rows = across >= 0 ? walk_take(walk, across) : walk_take_innermost(walk);
    if (across >= 0)
        loop.max_columns = round_up(max64(TRANSPOSED_COLUMNS, CHUNK_ELEMENTS / 2 / loop.rows.count), 16);
    return KEEP_STATE(step, &loop);
}

const CpuMethod copy_method = {{"copy", applies, prepare, enqueue_plane_loop}};
