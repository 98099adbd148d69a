/* Checks that the shape rules of all families share. An input that is left out passes them all. */
#pragma once

#include "ops/op.h"

/* Sets of element types. */
enum {
    FLOAT_TYPES = 1 << INGOT_FLOAT32 | 1 << INGOT_FLOAT64,
    BYTE_TYPES = 1 << INGOT_INT8 | 1 << INGOT_UINT8,
    INDEX_TYPES = 1 << INGOT_INT32 | 1 << INGOT_INT64,
    INTEGER_TYPES = BYTE_TYPES | INDEX_TYPES | 1 << INGOT_INT16 | 1 << INGOT_UINT16 | 1 << INGOT_UINT32 |
                    1 << INGOT_UINT64,
    NUMBER_TYPES = FLOAT_TYPES | INTEGER_TYPES,
    BOOL_TYPE = 1 << INGOT_BOOL,
    ALL_TYPES = NUMBER_TYPES | BOOL_TYPE | 1 << INGOT_FLOAT16
};

Status expect_type(const OpCall *call, int input, unsigned types);

/* Inputs `begin` to `end` - 1 have one type, which is in the set. */
Status expect_same_type(const OpCall *call, int begin, int end, unsigned types);

Status expect_rank(const OpCall *call, int input, int least, int most);
Status expect_shape(const OpCall *call, int input, Shape shape);
Status expect_one_element(const OpCall *call, int input);

/* Broadcasting the input with `shape` gives `shape`. */
Status expect_broadcasts_to(const OpCall *call, int input, const Shape *shape);

/* Reads an attribute that numbers a type. */
Status expect_type_attribute(const Node *node, const char *attribute, Type fallback, unsigned types,
                             Type *type);

static inline const void *op_variant(const OpCall *call) {
    return op_find(call->node->op)->variant;
}

/* op_input, for an input in whose place exporters may write an empty tensor. */
static inline const Tensor *op_nonempty_input(const OpCall *call, int index) {
    const Tensor *input = op_input(call, index);
    return input && shape_count(&input->shape) > 0 ? input : NULL;
}

/* NULL past the node's last output. */
static inline Tensor *op_output(const OpCall *call, int index) {
    return index < call->node->output_count ? &call->outputs[index] : NULL;
}

/* Does nothing past the node's last output. */
static inline void declare_output(OpCall *call, int index, Type type, Shape shape) {
    if (op_output(call, index)) call->outputs[index] = (Tensor){type, shape, NULL};
}
