/* Following one element of a tensor back through the operators that only move elements. */
#pragma once

#include "graph/graph.h"

/* `index` counts in row-major order. It is UNKNOWN, for "any", where the value's shape is. */
typedef struct Element {
    const Value *value;
    int64_t index;
} Element;

static inline bool same_element(Element a, Element b) {
    return a.value == b.value && a.index == b.index;
}

/* The element that this one is a copy of; its value is NULL if it is computed, or if that cannot be told.
 * Where the data selects among rows, as after a TopK, it takes row `pick` and sets `*selected`. */
Element element_origin(Element element, int64_t pick, bool *selected);

/* The element of its producer's input that an elementwise operator reads for it. */
Element element_operand(Element element, int input);

/* One of the elements of the first input that a pooling, a reduction or a layer is likely to read for it. */
Element element_nearby(Element element);
