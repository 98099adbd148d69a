/* Einsum, and its equation as passes read it. */
#pragma once

#include "ops/iterator.h"
#include "ops/op.h"

/* Labels are numbered in the order of an implicit output: the axes under an ellipsis, then A-Z, then a-z. */
enum {
    FIRST_CAPITAL = MAX_RANK,
    FIRST_SMALL = FIRST_CAPITAL + 26,
    LABEL_COUNT = FIRST_SMALL + 26,
    MAX_FACTORS = WALK_MAX_TENSORS - 1
};

typedef struct Term {
    int rank, labels[MAX_RANK];
} Term;

typedef struct Equation {
    Term terms[MAX_FACTORS + 1]; /* of the inputs, then of the output */
    int64_t sizes[LABEL_COUNT];
    int uses[LABEL_COUNT]; /* among the inputs */
} Equation;

Status einsum_equation(const OpCall *call, Equation *equation);
