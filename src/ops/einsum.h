/* Einsum, and its equation as passes read it. */
#pragma once

#include "ops/iterator.h"
#include "ops/op.h"

/* Labels are numbered in the order of an implicit output: the axes under an ellipsis, then A-Z, then a-z. */
enum {
    FIRST_CAPITAL_LABEL = MAX_RANK,
    FIRST_SMALL_LABEL = FIRST_CAPITAL_LABEL + 26,
    LABEL_COUNT = FIRST_SMALL_LABEL + 26,
    EINSUM_MAX_INPUTS = ITERATOR_MAX_TENSORS - 1
};

typedef struct EinsumTerm {
    int rank, labels[MAX_RANK];
} EinsumTerm;

typedef struct EinsumEquation {
    EinsumTerm terms[EINSUM_MAX_INPUTS + 1]; /* of the inputs, then of the output */
    int64_t sizes[LABEL_COUNT];
    int uses[LABEL_COUNT]; /* among the inputs */
} EinsumEquation;

Status einsum_equation(const OpCall *call, EinsumEquation *equation);
