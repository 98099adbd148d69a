#include "backend/cpu/methods/plane_loop.h"

typedef struct Cut {
    int64_t rows, columns; /* of a chunk */
    int64_t down, across;  /* chunks in a plane */
} Cut;

static Cut cut_planes(const PlaneLoop *loop) {
    int64_t columns = loop->max_columns ? min64(loop->columns.count, loop->max_columns) : loop->columns.count;
    int64_t rows = divide_up(CHUNK_ELEMENTS, columns);
    if (rows > 16) rows = round_up(rows, 16); /* whole blocks of a transposition */
    return (Cut){rows, columns, divide_up(loop->rows.count, rows), divide_up(loop->columns.count, columns)};
}

static void visit_chunks(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                         CpuWorker *worker) {
    (void)worker;
    const PlaneLoop *loop = step->state;
    Plane chunk = {0};
    char *starts[PLANE_OPERANDS] = {0};
    int64_t sizes[PLANE_OPERANDS] = {0}, offsets[WALK_OPERANDS];
    for (int i = 0; i < PLANE_OPERANDS && loop->operands[i]; i++) {
        starts[i] = cpu_data(queue, loop->operands[i]);
        sizes[i] = (int64_t)ingot_type_size(loop->operands[i]->type);
        chunk.row_strides[i] = loop->rows.strides[i];
        chunk.column_strides[i] = loop->columns.strides[i];
    }
    Cut cut = cut_planes(loop);
    int64_t plane = begin / cut.down / cut.across;
    int64_t column = begin / cut.down % cut.across * cut.columns, row = begin % cut.down * cut.rows;
    walk_offsets(&loop->planes, plane, offsets);
    for (int64_t unit = begin; unit < end; unit++) {
        chunk.rows = min64(cut.rows, loop->rows.count - row);
        chunk.columns = min64(cut.columns, loop->columns.count - column);
        for (int i = 0; i < PLANE_OPERANDS && starts[i]; i++)
            chunk.data[i] =
                starts[i] +
                (offsets[i] + row * chunk.row_strides[i] + column * chunk.column_strides[i]) * sizes[i];
        loop->work(step, queue, &chunk);
        if ((row += cut.rows) < loop->rows.count) continue;
        row = 0;
        if ((column += cut.columns) < loop->columns.count) continue;
        column = 0;
        walk_offsets(&loop->planes, ++plane, offsets);
    }
}

Status enqueue_plane_loop(const Step *step, Queue *queue) {
    const PlaneLoop *loop = step->state;
    Cut cut = cut_planes(loop);
    return cpu_parallel(step, queue, visit_chunks, walk_count(&loop->planes) * cut.down * cut.across);
}

/* Kernels run along one axis: the innermost of the input that costs most to rearrange. */
bool elements_lay_out(const Node *node, const View *inputs, int input_count, Access *wanted) {
    const Shape *shape = &node->outputs[0]->tensor.shape;
    int axis = -1;
    int64_t heaviest = 0;
    for (int i = 0; i < input_count; i++) {
        int inner = view_inner_axis(&inputs[i]);
        int64_t weight = 2 * shape_count(&inputs[i].shape) + !value_is_constant(node_input(node, i));
        if (inner < 0 || weight <= heaviest) continue;
        axis = inner + shape->rank - inputs[i].shape.rank;
        heaviest = weight;
    }
    if (axis < 0) return true; /* single elements, perhaps broadcast: dense will do */
    for (int i = 0; i < input_count; i++) {
        int own_axis = axis - (shape->rank - inputs[i].shape.rank);
        wanted[i] = own_axis >= 0 ? ALONG(own_axis) : ANY_LAYOUT;
    }
    wanted[node->input_count] = ALONG(axis);
    return true;
}

Status elements_cut(Step *step, int input_count, PlaneLoop *loop) {
    View *inputs = REGION_NEW(&step->memory, View, (size_t)input_count);
    TRY_ALLOC(inputs);
    *loop = (PlaneLoop){loop->work, {&step->outputs[0]}, .max_columns = CHUNK_ELEMENTS};
    for (int i = 0; i < input_count; i++) {
        inputs[i] = view_broadcast(&step->inputs[i], &step->outputs[0].shape);
        loop->operands[i + 1] = &inputs[i];
    }
    loop->planes = walk_over(LEADING_AXES(MAX_RANK), loop->operands, PLANE_OPERANDS);
    loop->columns = walk_take_innermost(&loop->planes);
    loop->rows = walk_take_innermost(&loop->planes);
    return INGOT_OK;
}
