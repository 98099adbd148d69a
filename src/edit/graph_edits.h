/* Edits of a model's inputs and outputs. The model stays standard ONNX, and may hold operators that are not
 * supported. What the caller asked for wrongly is INGOT_BAD_OPTION. */
#pragma once

#include "graph/graph.h"
#include "vision/recipe.h"

enum {
    MAX_SPLIT_PARTS = 1024
};

typedef LIST(Value *) Values;

/* For each value's id, whether it is one of `roots` or is computed from one. */
Status find_dependents(const Graph *model, Value *const *roots, size_t count, Region *region, bool **depends);

/* Keeps what lies between `starts`, which become inputs, and `ends`, which replace the outputs unless there
 * are none. No value is listed twice, or is a constant. The inputs that the starts were computed from go, as
 * do those that nothing reads any more; it is an error if an output needs one of them, or none needs a start.
 * Types and shapes are taken from the values as they are. */
Status edit_cut(Graph *model, const Values *starts, const Values *ends);

/* Replaces input `index` by one for each position on `axis`, called NAME_0, NAME_1 and so on. Parts of an
 * input with five or more axes lose that axis; others keep it, with a size of 1. */
Status edit_split(Graph *model, size_t index, int64_t axis, size_t *part_count);

/* Makes input `index`, of three or four axes, take `layout` where it took the other one. */
Status edit_layout(Graph *model, size_t index, Layout layout);

/* Puts a new input of the same name in the place of input `index`. The caller computes the old one, which
 * loses its name, from it. */
Status edit_replace_input(Graph *model, size_t index, Value **input);
