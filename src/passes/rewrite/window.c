#include "passes/rewrite/window.h"

#include <string.h>

bool absorb_padding(Rewrite *rewrite, Value **x, float fill, Window *window) {
    const Node *pad = producer_of(*x, "Pad");
    float actual = 0;
    if (!pad || strcmp(attribute_string(pad, "mode", "constant"), "constant") != 0 ||
        !holds_floats(node_input(pad, 0)) ||
        (node_input(pad, 2) && !scalar_of(node_input(pad, 2), &actual)) || actual != fill)
        return false;
    int64_t before[MAX_RANK], after[MAX_RANK];
    if (!read_pads(rewrite, pad, before, after)) return false;
    for (int axis = 0; axis < 2 + window->rank; axis++)
        if (axis < 2 ? before[axis] || after[axis] : before[axis] < 0 || after[axis] < 0) return false;
    for (int i = 0; i < window->rank; i++) {
        window->axes[i].input -= before[2 + i] + after[2 + i];
        window->axes[i].pad_begin += before[2 + i];
        window->axes[i].pad_end += after[2 + i];
    }
    *x = node_input(pad, 0);
    return true;
}

Shape shape_in_2d(const Value *value) {
    const int64_t *dims = shape_of(value)->dims;
    return rank_of(value) == 4 ? *shape_of(value) : (Shape){4, {dims[0], dims[1], 1, dims[2]}};
}

Value *emit_in_2d(Rewrite *rewrite, Value *value) {
    Shape shape = shape_in_2d(value);
    return emit_reshape(rewrite, value, &shape);
}

void window_to_2d(Window *window) {
    if (window->rank == 1) *window = (Window){2, {{1, 1, 1, 1, 1, 0, 0}, window->axes[0]}};
}

Value *emit_windowed(Rewrite *rewrite, const char *op, Value *const *inputs, int input_count,
                     const Window *window, const Attribute *extra) {
    int64_t kernel[MAX_SPATIAL], strides[MAX_SPATIAL], dilations[MAX_SPATIAL], pads[2 * MAX_SPATIAL];
    int rank = window->rank;
    for (int i = 0; i < rank; i++) {
        kernel[i] = window->axes[i].kernel;
        strides[i] = window->axes[i].stride;
        dilations[i] = window->axes[i].dilation;
        pads[i] = window->axes[i].pad_begin;
        pads[rank + i] = window->axes[i].pad_end;
    }
    return emit(rewrite, op, inputs, input_count,
                ATTRIBUTES(INTS_ATTRIBUTE("kernel_shape", kernel, rank),
                           INTS_ATTRIBUTE("strides", strides, rank),
                           INTS_ATTRIBUTE("dilations", dilations, rank),
                           INTS_ATTRIBUTE("pads", pads, 2 * rank), extra[0], extra[1]));
}
