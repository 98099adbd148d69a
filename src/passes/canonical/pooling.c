/* Pools over a whole map become reductions, and the others take in the Pad before them. */
#include <math.h>

#include "ops/activation.h"
#include "passes/canonical/rules.h"
#include "passes/rewrite/window.h"

static void pool_to_reduction(Rewrite *rewrite, Node *node) {
    static const int64_t spatial_axes[] = {2, 3, 4, 5, 6, 7};
    Value *x = node_input(node, 0);
    if (!holds_floats(x) || rank_of(x) < 3) return;
    bool averages = node_is(node, "GlobalAveragePool") || node_is(node, "AveragePool");
    Value *axes = emit_integers(rewrite, spatial_axes, rank_of(x) - 2);
    replace_node(rewrite, node, emit_binary(rewrite, averages ? "ReduceMean" : "ReduceMax", x, axes));
}

static bool is_padded(const Window *window) {
    for (int i = 0; i < window->rank; i++)
        if (window->axes[i].pad_begin || window->axes[i].pad_end) return true;
    return false;
}

static bool covers_map(const Window *window) {
    for (int i = 0; i < window->rank; i++)
        if (window->axes[i].kernel != window->axes[i].input || window->axes[i].dilation != 1 ||
            window->axes[i].output != 1)
            return false;
    return !is_padded(window);
}

/* Adaptive pooling to the size that the map already has is exported as this. */
static bool copies_map(const Window *window) {
    for (int i = 0; i < window->rank; i++)
        if (window->axes[i].kernel != 1 || window->axes[i].stride != 1) return false;
    return !is_padded(window);
}

/* Every position of the window holds some of the input. */
static bool always_overlaps(const Window *window) {
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        if (axis->dilation != 1 || axis->pad_begin >= axis->kernel || axis->pad_end >= axis->kernel)
            return false;
    }
    return true;
}

static bool is_never_negative(const Value *value) {
    Activation activation;
    return value->producer && activation_from_node(value->producer, &activation) &&
           activation.kind == ACTIVATION_CLAMP && activation.alpha >= 0 && activation.beta >= 0;
}

/* A maximum ignores its own padding, which is the same as padding with a value that cannot win. */
static bool absorb_losers(Rewrite *rewrite, Value **x, Window *window) {
    return absorb_padding(rewrite, x, -INFINITY, window) ||
           (absorb_padding(rewrite, x, 0, window) && is_never_negative(*x));
}

static void simplify_pool(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    Window window;
    if (!holds_floats(x) || !only_first_output_is_used(node) ||
        !succeeded(rewrite, window_from_node(node, shape_of(x), NULL, &window)))
        return;
    if (copies_map(&window)) {
        replace_node(rewrite, node, x);
        return;
    }
    if (covers_map(&window)) {
        pool_to_reduction(rewrite, node);
        return;
    }
    if (attribute_int(node, "ceil_mode", 0)) return;
    bool averages = node_is(node, "AveragePool");
    if (averages && is_padded(&window) && !attribute_int(node, "count_include_pad", 0)) return;
    if (!(averages ? absorb_padding(rewrite, &x, 0, &window) : absorb_losers(rewrite, &x, &window)) ||
        !always_overlaps(&window))
        return;
    const Attribute *extra = ATTRIBUTES(INT_ATTRIBUTE(averages ? "count_include_pad" : NULL, 1));
    replace_node(rewrite, node, emit_windowed(rewrite, node->op, INPUTS(x), &window, extra));
}

/* The largest of a window is the largest of its rows' largest, which takes 2k taps in place of k squared. */
static void separate_maximum(Rewrite *rewrite, Node *node) {
    enum {
        MIN_KERNEL = 5
    };
    Value *x = node_input(node, 0);
    Window window;
    if (rank_of(x) != 4 || !only_first_output_is_used(node) || attribute_int(node, "ceil_mode", 0) ||
        !succeeded(rewrite, window_from_node(node, shape_of(x), NULL, &window)) || !always_overlaps(&window))
        return;
    Window passes[2] = {window, window};
    for (int i = 0; i < 2; i++) {
        if (window.axes[i].kernel < MIN_KERNEL || window.axes[i].stride > 1) return;
        passes[i].axes[1 - i] = (WindowAxis){.kernel = 1, .stride = 1, .dilation = 1};
    }
    x = emit_windowed(rewrite, node->op, INPUTS(x), &passes[0], ATTRIBUTES({0}));
    replace_node(rewrite, node, emit_windowed(rewrite, node->op, INPUTS(x), &passes[1], ATTRIBUTES({0})));
}

const Rule separable_max_pool_rules[] = {
    {"MaxPool", separate_maximum},
    {0},
};

const Rule pooling_rules[] = {
    {"GlobalAveragePool", pool_to_reduction},
    {"GlobalMaxPool", pool_to_reduction},
    {"AveragePool", simplify_pool},
    {"MaxPool", simplify_pool},
    {0},
};
