#include "ops/operands.h"

#include <inttypes.h>

Status expect_type(const OpCall *call, int input, unsigned types) {
    const Tensor *tensor = op_input(call, input);
    if (!tensor || (ingot_type_size(tensor->type) && (types >> tensor->type & 1))) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED, "input %d cannot be of type %s", input, ingot_type_name(tensor->type));
}

Status expect_same_type(const OpCall *call, int begin, int end, unsigned types) {
    TRY(expect_type(call, begin, types));
    for (int i = begin + 1; i < end; i++)
        if (op_input(call, i) && call->inputs[i].type != call->inputs[begin].type)
            return FAIL(INGOT_BAD_INPUT, "inputs %d and %d must be of one type, not %s and %s", begin, i,
                        ingot_type_name(call->inputs[begin].type), ingot_type_name(call->inputs[i].type));
    return INGOT_OK;
}

Status expect_rank(const OpCall *call, int input, int least, int most) {
    const Tensor *tensor = op_input(call, input);
    if (!tensor || (tensor->shape.rank >= least && tensor->shape.rank <= most)) return INGOT_OK;
    if (least == most)
        return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, and must have %d dimensions", input,
                    SHAPE_TEXT(&tensor->shape), least);
    return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, and must have %d to %d dimensions", input,
                SHAPE_TEXT(&tensor->shape), least, most);
}

Status expect_shape(const OpCall *call, int input, Shape shape) {
    const Tensor *tensor = op_input(call, input);
    if (!tensor || shape_equal(&tensor->shape, &shape)) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, and must have %s", input, SHAPE_TEXT(&tensor->shape),
                SHAPE_TEXT(&shape));
}

Status expect_one_element(const OpCall *call, int input) {
    const Tensor *tensor = op_input(call, input);
    if (!tensor || shape_count(&tensor->shape) == 1) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, and must have one element", input,
                SHAPE_TEXT(&tensor->shape));
}

Status expect_broadcasts_to(const OpCall *call, int input, const Shape *shape) {
    const Tensor *tensor = op_input(call, input);
    if (!tensor || shape_broadcasts_to(&tensor->shape, shape)) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, which cannot be broadcast to %s", input,
                SHAPE_TEXT(&tensor->shape), SHAPE_TEXT(shape));
}

Status expect_type_attribute(const Node *node, const char *attribute, Type fallback, unsigned types,
                             Type *type) {
    int64_t number = attribute_int(node, attribute, 0);
    if (number == 0) number = fallback;
    if (number < 0 || number >= 32 || !(types >> number & 1))
        return FAIL(INGOT_UNSUPPORTED,
                    "the attribute '%s' asks for ONNX type %" PRId64 ", which is not supported", attribute,
                    number);
    *type = (Type)number;
    return INGOT_OK;
}
