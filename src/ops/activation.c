#include "ops/activation.h"

#include <string.h>

#include "ops/formulas.h"

/* False if the bound is given, but not as a constant number. */
static bool read_bound(const Node *clip, int input, float *bound) {
    const Value *value = node_input(clip, input);
    if (!value) return true;
    if (!value_is_constant(value) || shape_count(&value->tensor.shape) != 1) return false;
    *bound = (float)tensor_get_real(&value->tensor, 0);
    return !isnan(*bound);
}

static Activation recognize(const Node *node) {
    if (node_is(node, "Relu")) return (Activation){ACTIVATION_CLAMP, 0, INFINITY};
    if (node_is(node, "LeakyRelu"))
        return (Activation){ACTIVATION_LEAKY, attribute_float(node, "alpha", 0.01f)};
    if (node_is(node, "Sigmoid")) return (Activation){ACTIVATION_SIGMOID};
    if (node_is(node, "Tanh")) return (Activation){ACTIVATION_TANH};
    if (node_is(node, "Mish")) return (Activation){ACTIVATION_MISH};
    if (node_is(node, "Swish") && attribute_float(node, "alpha", 1) == 1)
        return (Activation){ACTIVATION_SILU};
    if (node_is(node, "HardSwish")) return (Activation){ACTIVATION_HARD_SWISH, 1.0f / 6, 0.5f};
    if (node_is(node, "HardSigmoid"))
        return (Activation){ACTIVATION_HARD_SIGMOID, attribute_float(node, "alpha", 0.2f),
                            attribute_float(node, "beta", 0.5f)};
    if (node_is(node, "Gelu")) {
        const char *form = attribute_string(node, "approximate", "none");
        if (strcmp(form, "none") == 0) return (Activation){ACTIVATION_GELU};
        if (strcmp(form, "tanh") == 0) return (Activation){ACTIVATION_GELU_TANH};
    }
    Activation clamp = {ACTIVATION_CLAMP, -INFINITY, INFINITY};
    if (node_is(node, "Clip") && read_bound(node, 1, &clamp.alpha) && read_bound(node, 2, &clamp.beta))
        return clamp;
    return (Activation){ACTIVATION_NONE};
}

bool activation_from_node(const Node *node, Activation *activation) {
    Activation found = recognize(node);
    if (found.kind == ACTIVATION_NONE || node_input(node, 0)->tensor.type != INGOT_FLOAT32) return false;
    *activation = found;
    return true;
}

const char *activation_name(ActivationKind kind) {
    static const char *const names[ACTIVATION_COUNT] = {
        [ACTIVATION_NONE] = "none",
        [ACTIVATION_CLAMP] = "clamp",
        [ACTIVATION_LEAKY] = "leaky",
        [ACTIVATION_SILU] = "silu",
        [ACTIVATION_SIGMOID] = "sigmoid",
        [ACTIVATION_HARD_SIGMOID] = "hard_sigmoid",
        [ACTIVATION_HARD_SWISH] = "hard_swish",
        [ACTIVATION_GELU] = "gelu",
        [ACTIVATION_GELU_TANH] = "gelu_tanh",
        [ACTIVATION_TANH] = "tanh",
        [ACTIVATION_MISH] = "mish",
    };
    return names[kind];
}

float activation_apply(const Activation *activation, float x) {
    double alpha = activation->alpha, beta = activation->beta;
    switch (activation->kind) {
    case ACTIVATION_CLAMP: return (float)real_clamp(x, alpha, beta);
    case ACTIVATION_LEAKY: return (float)real_leaky(x, alpha);
    case ACTIVATION_SILU: return (float)(x * real_sigmoid(x));
    case ACTIVATION_SIGMOID: return (float)real_sigmoid(x);
    case ACTIVATION_HARD_SIGMOID: return (float)real_hard_sigmoid(x, alpha, beta);
    case ACTIVATION_HARD_SWISH: return (float)(x * real_hard_sigmoid(x, alpha, beta));
    case ACTIVATION_GELU: return (float)real_gelu(x);
    case ACTIVATION_GELU_TANH: return (float)real_gelu_tanh(x);
    case ACTIVATION_TANH: return tanhf(x);
    case ACTIVATION_MISH: return (float)real_mish(x);
    default: return x;
    }
}
