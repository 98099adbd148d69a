/* Symbolic evaluation of a model's tail: how one element of an output is computed from the last learned
 * layers.
 *
 * The first column of a YOLOv8 table comes out as 4 - 4 left + 4 right, where `left` and `right` are elements
 * of the layer that predicts distances; a score, as one term between 0 and 1. Only the graph's structure and
 * the constants of its tail enter into this: no input, and no weight of a layer. */
#pragma once

#include "vision/identify/element.h"

enum {
    MAX_TERMS = 8
};

/* An element that is no linear function of others: a layer's, or a sigmoid's. */
typedef struct Term {
    Element element;
    double weight;
} Term;

/* offset + the sum of the weighted terms */
typedef struct Formula {
    double offset;
    Term terms[MAX_TERMS];
    int term_count;
    double low, high; /* bounds for any input, by interval arithmetic */
    Element layer;    /* of the first learned layer behind it; its value is NULL if there is none */
    bool opaque;      /* a missing bound may be this analysis's fault, so it is no sign of a logit */
    bool whole;       /* it is an index or a class */
    bool selected;    /* the data selects it from among others, as a TopK does */
} Formula;

/* `pick` is as for element_origin. The work is bounded: what lies too deep is opaque. */
Formula formula_of(Element element, int64_t pick);

/* The weight of an element in a formula, or 0. */
double formula_weight(const Formula *formula, Element element);

/* Whether it is one term, which this operator computes. */
static inline bool formula_is_made_by(const Formula *formula, const char *op) {
    return formula->term_count == 1 && node_is(formula->terms[0].element.value->producer, op);
}

bool node_is_layer(const Node *node);

static inline bool formula_is_probability(const Formula *formula) {
    return formula->term_count > 0 && !formula->whole && formula->low >= -1e-6 && formula->high <= 1 + 1e-6;
}
