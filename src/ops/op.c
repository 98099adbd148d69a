#include "ops/op.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"

/* Whether a list such as "axis:int pads:ints" has the attribute, and if so with which kind. */
static const char *declared_kind(const char *list, const char *name, size_t *kind_length) {
    size_t name_length = strlen(name);
    for (const char *entry = list; entry && *entry; entry += strcspn(entry, " "), entry += *entry == ' ') {
        if (strcspn(entry, ":") != name_length || strncmp(entry, name, name_length) != 0) continue;
        *kind_length = strcspn(entry + name_length + 1, " ");
        return entry + name_length + 1;
    }
    return NULL;
}

static Status check_attribute(const Op *op, const Attribute *attribute) {
    static const char *const kinds[] = {"",      "float",  "int",  "string", "tensor",
                                        "graph", "floats", "ints", "strings"};
    size_t length;
    const char *wanted = declared_kind(op->attributes, attribute->name, &length),
               *given = kinds[attribute->kind];
    if (!wanted) return FAIL(INGOT_UNSUPPORTED, "the attribute '%s' is not supported", attribute->name);
    if (strlen(given) != length || strncmp(given, wanted, length) != 0)
        return FAIL(INGOT_BAD_FILE, "the attribute '%s' must be of kind %.*s, not %s", attribute->name,
                    (int)length, wanted, given);
    return INGOT_OK;
}

Status op_check(const Node *node) {
    const Op *op = op_find(node->op);
    if (!op) return FAIL(INGOT_UNSUPPORTED, "the operator is not supported");
    if (node->input_count > op->max_inputs)
        return FAIL(INGOT_UNSUPPORTED, "it has %d inputs, and at most %d are supported", node->input_count,
                    op->max_inputs);
    for (int i = 0;
         i < (op->max_inputs == VARIADIC ? max64(node->input_count, op->min_inputs) : op->min_inputs); i++)
        if (!node_input(node, i)) return FAIL(INGOT_BAD_FILE, "input %d is missing", i);
    if (node->output_count < 1 || node->output_count > op->max_outputs)
        return FAIL(INGOT_UNSUPPORTED, "it has %d outputs, and 1 to %d are supported", node->output_count,
                    op->max_outputs);
    for (const Attribute *attribute = node->attributes; attribute; attribute = attribute->next)
        TRY(check_attribute(op, attribute));
    return INGOT_OK;
}

static Status infer_checked(const Op *op, OpCall *call) {
    call->scratch_bytes = 0;
    for (int i = 0; i < call->node->output_count; i++)
        call->outputs[i] = (Tensor){0};
    Status status = op->infer(call);
    if (op->shape_reads) TRY(check_abandoned());
    TRY(status);
    for (int i = 0; i < call->node->output_count; i++) {
        if (!ingot_type_size(call->outputs[i].type))
            return FAIL(INGOT_UNSUPPORTED, "the type of output %d is not supported", i);
        TRY(shape_check(&call->outputs[i].shape));
    }
    return INGOT_OK;
}

Status op_infer(const Op *op, OpCall *call) {
    TRY_IN(infer_checked(op, call), "node '%s' (%s)", node_label(call->node), op->name);
    return INGOT_OK;
}

Status op_run(const Op *op, const OpCall *call) {
    bool has_work = false;
    for (int i = 0; i < call->node->output_count; i++)
        has_work |= shape_count(&call->outputs[i].shape) > 0;
    Status status = has_work ? op->run(call) : INGOT_OK;
    TRY(check_abandoned());
    TRY_IN(status, "node '%s' (%s)", node_label(call->node), op->name);
    return INGOT_OK;
}

Status op_axis(int64_t axis, int rank, int *result) {
    if (axis < -rank || axis >= rank)
        return FAIL(INGOT_BAD_INPUT, "axis %" PRId64 " is out of range for %d dimensions", axis, rank);
    *result = (int)(axis < 0 ? axis + rank : axis);
    return INGOT_OK;
}

Status op_call_from_node(Region *region, const Node *node, OpCall *call) {
    Tensor *inputs = REGION_NEW(region, Tensor, (size_t)node->input_count + (size_t)node->output_count);
    TRY_ALLOC(inputs);
    *call = (OpCall){.node = node, .inputs = inputs, .outputs = inputs + node->input_count};
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i)) inputs[i] = node_input(node, i)->tensor;
    for (int i = 0; i < node->output_count; i++)
        call->outputs[i] = node->outputs[i]->tensor;
    return INGOT_OK;
}

bool node_can_infer(const Node *node) {
    const Op *op = op_find(node->op);
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node_input(node, i);
        if (!input) continue;
        if (input->tensor.type == INGOT_NO_TYPE || !shape_is_known(&input->tensor.shape)) return false;
        if (i < 32 && (op->shape_reads & READS(i)) && !value_is_constant(input)) return false;
    }
    return true;
}

static Status infer_in(Region *region, Node *node, OpCall *call) {
    TRY(op_call_from_node(region, node, call));
    TRY(op_infer(op_find(node->op), call));
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->tensor = (Tensor){call->outputs[i].type, call->outputs[i].shape, NULL};
    return INGOT_OK;
}

Status node_infer(Node *node) {
    SCOPED(region_free) Region region = {0};
    return infer_in(&region, node, &(OpCall){0});
}

static Status evaluate(Node *node) {
    SCOPED(region_free) Region region = {0};
    const Op *op = op_find(node->op);
    OpCall call;
    TRY(infer_in(&region, node, &call));
    if ((op->flags & OP_RESHAPES) && node->output_count == 1) { /* weights stay in memory once */
        call.outputs[0].data = call.inputs[0].data;
        value_set_constant(node->outputs[0], &call.outputs[0], node_input(node, 0)->blob);
        return INGOT_OK;
    }
    for (int i = 0; i < node->output_count; i++) {
        Value *output = node->outputs[i];
        output->blob = blob_create(tensor_bytes(&output->tensor));
        if (!output->blob) return FAIL_IN(INGOT_OUT_OF_MEMORY, "node '%s' (%s)", node_label(node), node->op);
        output->tensor.data = call.outputs[i].data = blob_data(output->blob);
    }
    SCOPED_POINTER(memory_free) void *scratch = memory_alloc(1, call.scratch_bytes);
    TRY_ALLOC(call.scratch = scratch);
    return op_run(op, &call);
}

Status node_fold(Graph *graph, Node *node) {
    TRY(evaluate(node));
    graph_remove_node(graph, node);
    return INGOT_OK;
}
