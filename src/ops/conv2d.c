#include "ops/conv2d.h"

bool conv2d_from_node(const Node *node, Conv2d *conv) {
    bool quantized = node_is(node, INTEGER_CONV);
    if ((!quantized && !node_is(node, FUSED_CONV)) || !value_is_constant(node_input(node, 1))) return false;
    const Shape *input = &node_input(node, 0)->tensor.shape, *weights = &node_input(node, 1)->tensor.shape;
    Window window;
    if (input->rank != 4 || window_from_node(node, input, weights, &window) != INGOT_OK) return false;
    int64_t groups = attribute_int(node, "group", 1);
    *conv = (Conv2d){window.axes[0],   window.axes[1], input->dims[0], input->dims[1],
                     weights->dims[0], groups,         quantized};
    return window_is_modest(&conv->y) && window_is_modest(&conv->x);
}
