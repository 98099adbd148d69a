/* Each operator once: its attributes, its shape rule (shape inference) and its reference kernel.
 *
 * Reference kernels are short and obvious. They fold constants, run whatever has no fast kernel, and are the
 * oracle for what has one. They see operators in the form of opset ONNX_OPSET only, and float16 only in Cast:
 * passes/specialize.h widens it everywhere else. */
#pragma once

#include "base/cancel.h"
#include "graph/attribute.h"

enum {
    ONNX_OPSET = 24
};

/* The operands of one node. */
typedef struct OpCall {
    const Node *node;     /* for attributes and counts; never read tensors through it */
    const Tensor *inputs; /* one per input slot: read optional ones with op_input() */
    Tensor *outputs;
    size_t scratch_bytes; /* asked for by the shape rule ... */
    void *scratch;        /* ... and given to the kernel, uninitialized and aligned to 64 bytes */
} OpCall;

enum {
    VARIADIC = 1 << 30
};

#define READS(input) (1u << (input))

typedef enum OpFlags {
    OP_ELEMENTWISE = 1, /* an output element depends only on the broadcast inputs' elements at its position */
    OP_RESHAPES = 2,    /* the first output is the first input's elements, in the same order */
    OP_SHAPE_ONLY = 4   /* the kernel reads no input's data, so it folds as soon as shapes are known */
} OpFlags;

typedef struct Op {
    const char *name;
    int min_inputs, max_inputs, max_outputs; /* the first `min_inputs` cannot be left out */
    /* Every attribute that is honoured, with its kind, or NULL: "axis:int pads:ints mode:string". A kind is
     * int, float, string, tensor, graph, ints, floats or strings. Any other attribute is refused by name. */
    const char *attributes;
    /* Sets the type and shape of each output, and refuses whatever the kernel could not run safely. It has
     * the data of the inputs in `shape_reads` only. */
    Status (*infer)(OpCall *call);
    /* Fills the outputs, without allocating. Not called if they are all empty. Fails only on data, such as an
     * index out of range. A long loop gives up once cancelled_after() says so, which op_run() reports. */
    Status (*run)(const OpCall *call);
    uint32_t shape_reads; /* READS(i) for each input whose elements decide an output's shape */
    unsigned flags;
    const void *variant; /* for operators that share a kernel; see op_find() */
} Op;

/* A family is one file's operators; its last entry has no name. */
#define OP_FAMILY(family) const Op family##_ops[]

/* NULL if there is no such operator. */
const Op *op_find(const char *name);

/* Enumerates the table; NULL past the end. */
const Op *op_at(size_t index);

/* Checks all that needs no shapes: that the operator exists, and its operand counts and attributes. */
Status op_check(const Node *node);

/* Call the shape rule (checking the shapes that it gives) and the kernel. Failures name the node. */
Status op_infer(const Op *op, OpCall *call);
Status op_run(const Op *op, const OpCall *call);

/* NULL if the input is left out. */
static inline const Tensor *op_input(const OpCall *call, int index) {
    return index < call->node->input_count && call->inputs[index].type != INGOT_NO_TYPE ? &call->inputs[index]
                                                                                        : NULL;
}

/* Turns an axis that may count from the end into one in [0, rank). */
Status op_axis(int64_t axis, int rank, int *result);

/* ---- Operators applied to a graph's values ---- */

/* Points `call` at copies of the node's own tensors, which live in `region`. */
Status op_call_from_node(Region *region, const Node *node, OpCall *call);

/* Whether all inputs have known types and shapes, and those that the shape rule reads are constant. */
bool node_can_infer(const Node *node);

/* Sets the types and shapes of the node's outputs. */
Status node_infer(Node *node);

/* Runs the node now, turns its outputs into constants and removes it. Its inputs must be constant, or for an
 * OP_SHAPE_ONLY operator have known shapes. */
Status node_fold(Graph *graph, Node *node);
