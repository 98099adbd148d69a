/* Epilogues as attributes. The fused operators are defined beside the ones that they extend. */
#include "ops/fused.h"

#include <string.h>

Epilogue epilogue_from_node(const Node *node) {
    Epilogue epilogue = {{ACTIVATION_NONE, attribute_float(node, "activation_alpha", 0),
                          attribute_float(node, "activation_beta", 0)},
                         attribute_int(node, "residual_first", 0) != 0};
    const char *name = attribute_string(node, "activation", "none");
    for (ActivationKind kind = ACTIVATION_NONE; kind < ACTIVATION_COUNT; kind++)
        if (strcmp(name, activation_name(kind)) == 0) epilogue.activation.kind = kind;
    return epilogue;
}

bool has_epilogue(const Node *node) {
    return node_input(node, RESIDUAL_INPUT) || epilogue_from_node(node).activation.kind != ACTIVATION_NONE;
}

Status epilogue_to_node(Graph *graph, Node *node, const Epilogue *epilogue) {
    TRY(attribute_set_string(graph, node, "activation", activation_name(epilogue->activation.kind)));
    TRY(attribute_set_float(graph, node, "activation_alpha", epilogue->activation.alpha));
    TRY(attribute_set_float(graph, node, "activation_beta", epilogue->activation.beta));
    return attribute_set_int(graph, node, "residual_first", epilogue->residual_first);
}
