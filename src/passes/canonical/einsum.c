/* An Einsum of two operands that is a batched matrix product becomes views around a MatMul. */
#include <ctype.h>
#include <string.h>

#include "passes/canonical/rules.h"

/* A label for each axis: its letter, or under an ellipsis 1, 2, ... counted from the right. */
typedef struct Term {
    char labels[MAX_RANK + 1];
} Term;

enum {
    LEFT,
    RIGHT,
    RESULT,
    TERM_COUNT
};

static bool has(const Term *term, char label) {
    return strchr(term->labels, label) != NULL;
}

static int position(const Term *term, char label) {
    return (int)(strchr(term->labels, label) - term->labels);
}

static void append(Term *term, char label) {
    term->labels[strlen(term->labels)] = label;
}

/* Reads up to the next comma or arrow. A repeated label takes a diagonal, which no product does. */
static bool parse_term(const char **cursor, int rank, Term *term) {
    const char *text = *cursor, *end = *cursor = text + strcspn(text, ",-");
    int unnamed = rank, count = 0;
    for (const char *c = text; c < end; c++)
        unnamed -= isalpha((unsigned char)*c) != 0;
    if (unnamed < 0) return false;
    for (; text < end; text++) {
        if (isalpha((unsigned char)*text) && has(term, *text)) return false;
        if (isalpha((unsigned char)*text)) term->labels[count++] = *text;
        while (*text == '.' && unnamed > 0 && count < MAX_RANK)
            term->labels[count++] = (char)unnamed--;
    }
    return count == rank;
}

/* Without an arrow, the result has the ellipsis and then the letters that occur once, in order. */
static bool imply_result(Term terms[TERM_COUNT], int rank) {
    int count = 0;
    for (int i = 0; i <= 'z'; i++) {
        char label = (char)(i < MAX_RANK ? MAX_RANK - i : i < 'A' ? ' ' : i);
        int uses = has(&terms[LEFT], label) + has(&terms[RIGHT], label);
        if (uses == 0 || (uses == 2 && label >= 'A')) continue;
        if (count == rank) return false;
        terms[RESULT].labels[count++] = label;
    }
    return count == rank;
}

static bool parse_equation(const Node *node, Term terms[TERM_COUNT]) {
    const char *text = attribute_string(node, "equation", "");
    if (!parse_term(&text, rank_of(node_input(node, 0)), &terms[LEFT]) || *text++ != ',' ||
        !parse_term(&text, rank_of(node_input(node, 1)), &terms[RIGHT]))
        return false;
    if (!*text) return imply_result(terms, rank_of(node->outputs[0]));
    text++;
    return parse_term(&text, rank_of(node->outputs[0]), &terms[RESULT]);
}

/* The labels by their part in [batch..., rows, depth] x [batch..., depth, columns]. */
typedef struct Roles {
    Term batch, rows, depth, columns;
} Roles;

static bool assign_roles(const Term *left, const Shape *a, const Term *right, const Shape *b,
                         const Term *result, Roles *roles) {
    for (int i = 0; i < a->rank; i++) {
        char label = left->labels[i];
        if (has(right, label) ? b->dims[position(right, label)] != a->dims[i] : !has(result, label))
            return false;
        append(!has(right, label) ? &roles->rows : has(result, label) ? &roles->batch : &roles->depth, label);
    }
    for (int i = 0; i < b->rank; i++) {
        char label = right->labels[i];
        if (has(left, label)) continue;
        if (!has(result, label)) return false;
        append(&roles->columns, label);
    }
    size_t batch_rank = strlen(roles->batch.labels);
    return batch_rank + 2 <= MAX_RANK &&
           batch_rank + strlen(roles->rows.labels) + strlen(roles->columns.labels) == strlen(result->labels);
}

static Term join(const Term *a, const Term *b, const Term *c) {
    Term joined = *a;
    for (const char *label = b->labels; *label; label++)
        append(&joined, *label);
    for (const char *label = c->labels; *label; label++)
        append(&joined, *label);
    return joined;
}

static Value *emit_reordered(Rewrite *rewrite, Value *x, const Term *from, const Term *to) {
    int permutation[MAX_RANK] = {0};
    for (int i = 0; to->labels[i]; i++)
        permutation[i] = position(from, to->labels[i]);
    return emit_transpose(rewrite, x, permutation);
}

static Value *emit_matrices(Rewrite *rewrite, Value *x, const Term *term, const Term *batch, const Term *rows,
                            const Term *columns) {
    Term order = join(batch, rows, columns);
    x = emit_reordered(rewrite, x, term, &order);
    if (!x) return NULL;
    Shape shape = *shape_of(x);
    int first_row = (int)strlen(batch->labels), first_column = first_row + (int)strlen(rows->labels);
    shape.dims[first_row] = shape_product(shape_of(x), first_row, first_column);
    shape.dims[first_row + 1] = shape_product(shape_of(x), first_column, rank_of(x));
    shape.rank = first_row + 2;
    return emit_reshape(rewrite, x, &shape);
}

static void einsum_to_matmul(Rewrite *rewrite, Node *node) {
    Term terms[TERM_COUNT] = {0};
    if (node->input_count != 2 || !holds_floats(node_input(node, 0)) || !holds_floats(node_input(node, 1)) ||
        !parse_equation(node, terms))
        return;
    int first =
        value_is_constant(node_input(node, LEFT)) ? RIGHT : LEFT; /* weights are packed on the right */
    Value *a = node_input(node, first), *b = node_input(node, 1 - first);
    const Term *left = &terms[first], *right = &terms[1 - first];
    Roles roles = {0};
    if (!assign_roles(left, shape_of(a), right, shape_of(b), &terms[RESULT], &roles)) return;
    a = emit_matrices(rewrite, a, left, &roles.batch, &roles.rows, &roles.depth);
    b = emit_matrices(rewrite, b, right, &roles.batch, &roles.depth, &roles.columns);
    Term order = join(&roles.batch, &roles.rows, &roles.columns);
    Shape shape = {.rank = rank_of(node->outputs[0])};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = shape_of(node->outputs[0])->dims[position(&terms[RESULT], order.labels[i])];
    Value *product = emit_reshape(rewrite, emit_binary(rewrite, "MatMul", a, b), &shape);
    replace_node(rewrite, node, emit_reordered(rewrite, product, &order, &terms[RESULT]));
}

const Rule einsum_rules[] = {
    {"Einsum", einsum_to_matmul},
    {0},
};
