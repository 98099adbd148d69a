/* An Einsum of two operands that is a batched matmul becomes views around a MatMul. */
#include "ops/einsum.h"

#include "passes/canonical/rules.h"

/* The first axis with the label, or -1. */
static int position(const EinsumTerm *term, int label) {
    for (int axis = 0; axis < term->rank; axis++)
        if (term->labels[axis] == label) return axis;
    return -1;
}

static bool has(const EinsumTerm *term, int label) {
    return position(term, label) >= 0;
}

static void append(EinsumTerm *term, int label) {
    term->labels[term->rank++] = label;
}

/* A repeated label takes a diagonal, which no MatMul does. */
static bool takes_diagonal(const EinsumTerm *term) {
    for (int axis = 0; axis < term->rank; axis++)
        if (position(term, term->labels[axis]) != axis) return true;
    return false;
}

/* The labels by their part in [batch..., rows, depth] x [batch..., depth, columns]. */
typedef struct LabelRoles {
    EinsumTerm batch, rows, depth, columns;
} LabelRoles;

static bool assign_roles(const EinsumTerm *left, const Shape *a, const EinsumTerm *right, const Shape *b,
                         const EinsumTerm *result, LabelRoles *roles) {
    for (int i = 0; i < a->rank; i++) {
        int label = left->labels[i];
        if (has(right, label) ? b->dims[position(right, label)] != a->dims[i] : !has(result, label))
            return false;
        append(!has(right, label) ? &roles->rows : has(result, label) ? &roles->batch : &roles->depth, label);
    }
    for (int i = 0; i < b->rank; i++) {
        int label = right->labels[i];
        if (has(left, label)) continue;
        if (!has(result, label)) return false;
        append(&roles->columns, label);
    }
    return roles->batch.rank + 2 <= MAX_RANK &&
           roles->batch.rank + roles->rows.rank + roles->columns.rank == result->rank;
}

static EinsumTerm join(const EinsumTerm *a, const EinsumTerm *b, const EinsumTerm *c) {
    EinsumTerm joined = *a;
    for (int i = 0; i < b->rank; i++)
        append(&joined, b->labels[i]);
    for (int i = 0; i < c->rank; i++)
        append(&joined, c->labels[i]);
    return joined;
}

static Value *emit_reordered(Rewrite *rewrite, Value *x, const EinsumTerm *from, const EinsumTerm *to) {
    int permutation[MAX_RANK] = {0};
    for (int i = 0; i < to->rank; i++)
        permutation[i] = position(from, to->labels[i]);
    return emit_transpose(rewrite, x, permutation);
}

static Value *emit_matrices(Rewrite *rewrite, Value *x, const EinsumTerm *term, const EinsumTerm *batch,
                            const EinsumTerm *rows, const EinsumTerm *columns) {
    EinsumTerm order = join(batch, rows, columns);
    x = emit_reordered(rewrite, x, term, &order);
    if (!x) return NULL;
    Shape shape = *shape_of(x);
    int first_row = batch->rank, first_column = first_row + rows->rank;
    shape.dims[first_row] = shape_product(shape_of(x), first_row, first_column);
    shape.dims[first_row + 1] = shape_product(shape_of(x), first_column, rank_of(x));
    shape.rank = first_row + 2;
    return emit_reshape(rewrite, x, &shape);
}

static void einsum_to_matmul(Rewrite *rewrite, Node *node) {
    OpCall call;
    EinsumEquation equation;
    if (node->input_count != 2 || !holds_floats(node_input(node, 0)) || !holds_floats(node_input(node, 1)) ||
        !rewrite_call(rewrite, node, &call) || !succeeded(rewrite, einsum_equation(&call, &equation)))
        return;
    int first = value_is_constant(node_input(node, 0)) ? 1 : 0; /* weights are packed on the right */
    Value *a = node_input(node, first), *b = node_input(node, 1 - first);
    const EinsumTerm *left = &equation.terms[first], *right = &equation.terms[1 - first],
                     *result = &equation.terms[2];
    LabelRoles roles = {0};
    if (takes_diagonal(left) || takes_diagonal(right) ||
        !assign_roles(left, shape_of(a), right, shape_of(b), result, &roles))
        return;
    a = emit_matrices(rewrite, a, left, &roles.batch, &roles.rows, &roles.depth);
    b = emit_matrices(rewrite, b, right, &roles.batch, &roles.depth, &roles.columns);
    EinsumTerm order = join(&roles.batch, &roles.rows, &roles.columns);
    Shape shape = {.rank = rank_of(node->outputs[0])};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = shape_of(node->outputs[0])->dims[position(result, order.labels[i])];
    Value *y = emit_reshape(rewrite, emit_binary(rewrite, "MatMul", a, b), &shape);
    replace_node(rewrite, node, emit_reordered(rewrite, y, &order, result));
}

const Rule einsum_rules[] = {
    {"Einsum", einsum_to_matmul},
    {0},
};
