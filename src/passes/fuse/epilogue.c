/* Fuses an activation and a residual Add, in either order, into the convolution or MatMul before them. The
 * fused node takes the later one's place, where all of its inputs are ready. */
#include "ops/integer.h"
#include "passes/fuse/rules.h"

enum {
    /* A residual goes backwards through the views, and longer chains than this tend to need a copy for it. */
    MAX_RESIDUAL_VIEWS = 2,
    MAX_LOOK_BACK = 64
};

static bool trace_fused(const Rewrite *rewrite, const Value *value, ViewChain *chain) {
    return holds_floats(value) && trace_views(rewrite, value, chain) &&
           NODE_IS_ANY(chain->source, FUSED_CONV, FUSED_MATMUL, INTEGER_CONV);
}

static void fuse(Rewrite *rewrite, Node *node, const ViewChain *chain, Value *residual,
                 const Epilogue *epilogue) {
    const Node *source = chain->source;
    rewrite->name = node_label(source);
    OperandList operands = operands_of(source);
    operands.values[RESIDUAL_INPUT] = residual;
    Value *fused = emit_like(rewrite, source, OPERANDS(operands));
    if (fused && succeeded(rewrite, epilogue_to_node(rewrite->graph, fused->producer, epilogue)))
        replace_node(rewrite, node, emit_views(rewrite, chain, fused));
}

static void fuse_activation(Rewrite *rewrite, Node *node) {
    Activation activation;
    ViewChain chain;
    if (!activation_from_node(node, &activation) || !trace_fused(rewrite, node_input(node, 0), &chain) ||
        !same_shape(node_input(node, 0), node->outputs[0]) ||
        epilogue_from_node(chain.source).activation.kind != ACTIVATION_NONE)
        return;
    Value *residual = node_input(chain.source, RESIDUAL_INPUT);
    fuse(rewrite, node, &chain, residual, &(Epilogue){activation, .residual_first = residual != NULL});
}

static bool takes_residual(const Rewrite *rewrite, const Value *value, ViewChain *chain) {
    if (!trace_fused(rewrite, value, chain) || node_input(chain->source, RESIDUAL_INPUT)) return false;
    for (int i = 0; i < chain->count; i++)
        if (i == MAX_RESIDUAL_VIEWS || node_is(chain->views[i], "Slice")) return false;
    return true;
}

/* Of two that could take the residual: the one behind fewer views, or else the later, which moves least. */
static int better_operand(const Node *add, const ViewChain chains[2]) {
    if (chains[0].count != chains[1].count) return chains[1].count < chains[0].count;
    const Node *node = add;
    for (int i = 0; i < MAX_LOOK_BACK && node && node != chains[1].source; i++, node = node_before(node))
        if (node == chains[0].source) return 0;
    return 1;
}

static void fuse_residual(Rewrite *rewrite, Node *node) {
    if (!same_shape(node_input(node, 0), node_input(node, 1))) return;
    ViewChain chains[2];
    bool first = takes_residual(rewrite, node_input(node, 0), &chains[0]);
    bool second = takes_residual(rewrite, node_input(node, 1), &chains[1]);
    if (!first && !second) return;
    int slot = first && second ? better_operand(node, chains) : second;
    const ViewChain *chain = &chains[slot];
    Epilogue epilogue = {epilogue_from_node(chain->source).activation, .residual_first = false};
    fuse(rewrite, node, chain, emit_inverse_views(rewrite, chain, node_input(node, 1 - slot)), &epilogue);
}

const Rule epilogue_rules[] = {
    {"Add", fuse_residual},
    {NULL, fuse_activation},
    {0},
};
