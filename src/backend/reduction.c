#include "backend/reduction.h"

#include "ops/geometry.h"

bool reduction_axes(const Node *node, unsigned *axes) {
    Tensor inputs[2] = {node_input(node, 0)->tensor,
                        node_input(node, 1) ? node_input(node, 1)->tensor : (Tensor){0}};
    bool reduced[MAX_RANK];
    if (!node_can_infer(node) || reduce_axes(&(OpCall){node, inputs}, reduced) != INGOT_OK) return false;
    *axes = 0;
    for (int i = 0; i < inputs[0].shape.rank; i++)
        if (reduced[i]) *axes |= AXIS_BIT(i);
    return true;
}

View reduction_output(const View *output, const Shape *input, unsigned axes) {
    View view = *output;
    view.shape = *input;
    for (int i = 0, own = 0; i < input->rank; i++) {
        bool is_reduced = axes & AXIS_BIT(i);
        view.strides[i] = is_reduced ? 0 : output->strides[own];
        own += !is_reduced || output->shape.rank == input->rank;
    }
    return view;
}
