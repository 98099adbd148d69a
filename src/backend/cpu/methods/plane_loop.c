#include "backend/cpu/methods/plane_loop.h"

typedef struct Cut {
    int64_t rows, columns; /* of a piece */
    int64_t down, across;  /* pieces in a plane */
} Cut;

static Cut cut_planes(const Pieces *pieces) {
    int64_t columns =
        pieces->max_columns ? min64(pieces->columns.count, pieces->max_columns) : pieces->columns.count;
    int64_t rows = divide_up(PIECE_ELEMENTS, columns);
    if (rows > 16) rows = round_up(rows, 16); /* whole blocks of a transposition */
    return (Cut){rows, columns, divide_up(pieces->rows.count, rows),
                 divide_up(pieces->columns.count, columns)};
}

static void visit_pieces(const Step *step, const Queue *queue, int64_t begin, int64_t end, Worker *worker) {
    (void)worker;
    const Pieces *pieces = step->state;
    Plane piece = {0};
    char *starts[PLANE_OPERANDS] = {0};
    int64_t sizes[PLANE_OPERANDS] = {0}, offsets[WALK_OPERANDS];
    for (int i = 0; i < PLANE_OPERANDS && pieces->operands[i]; i++) {
        starts[i] = cpu_data(queue, pieces->operands[i]);
        sizes[i] = (int64_t)ingot_type_size(pieces->operands[i]->type);
        piece.row_strides[i] = pieces->rows.strides[i];
        piece.column_strides[i] = pieces->columns.strides[i];
    }
    Cut cut = cut_planes(pieces);
    int64_t plane = begin / cut.down / cut.across;
    int64_t column = begin / cut.down % cut.across * cut.columns, row = begin % cut.down * cut.rows;
    walk_offsets(&pieces->planes, plane, offsets);
    for (int64_t unit = begin; unit < end; unit++) {
        piece.rows = min64(cut.rows, pieces->rows.count - row);
        piece.columns = min64(cut.columns, pieces->columns.count - column);
        for (int i = 0; i < PLANE_OPERANDS && starts[i]; i++)
            piece.data[i] =
                starts[i] +
                (offsets[i] + row * piece.row_strides[i] + column * piece.column_strides[i]) * sizes[i];
        pieces->work(step, queue, &piece);
        if ((row += cut.rows) < pieces->rows.count) continue;
        row = 0;
        if ((column += cut.columns) < pieces->columns.count) continue;
        column = 0;
        walk_offsets(&pieces->planes, ++plane, offsets);
    }
}

Status enqueue_pieces(const Step *step, Queue *queue) {
    const Pieces *pieces = step->state;
    Cut cut = cut_planes(pieces);
    return cpu_parallel(step, queue, visit_pieces, walk_count(&pieces->planes) * cut.down * cut.across);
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

Status elements_cut(Step *step, int input_count, Pieces *pieces) {
    View *inputs = REGION_NEW(&step->memory, View, (size_t)input_count);
    TRY_ALLOC(inputs);
    *pieces = (Pieces){pieces->work, {&step->outputs[0]}, .max_columns = PIECE_ELEMENTS};
    for (int i = 0; i < input_count; i++) {
        inputs[i] = view_broadcast(&step->inputs[i], &step->outputs[0].shape);
        pieces->operands[i + 1] = &inputs[i];
    }
    pieces->planes = walk_over(LEADING_AXES(MAX_RANK), pieces->operands, PLANE_OPERANDS);
    pieces->columns = walk_take_innermost(&pieces->planes);
    pieces->rows = walk_take_innermost(&pieces->planes);
    return INGOT_OK;
}
