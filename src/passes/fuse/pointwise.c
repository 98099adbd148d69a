/* A pointwise (1x1) convolution only mixes channels, which lets it change places with other linear steps. */
#include <string.h>

#include "ops/fused.h"
#include "ops/window.h"
#include "passes/fuse/rules.h"

enum {
    MAX_PARTS = 16,           /* inputs of a Concat */
    MIN_MOVED_CHANNELS = 32,  /* with fewer, the work saved may be less than a wider Resize */
    MAX_COMPOSITION = 1 << 26 /* multiplications to compose two layers' weights, paid for each plan */
};

static bool is_pointwise(Rewrite *rewrite, const Node *conv) {
    const Shape *weights = shape_of(node_input(conv, 1));
    Window window;
    if (has_epilogue(conv) || attribute_int(conv, "group", 1) != 1 ||
        !succeeded(rewrite, window_from_node(conv, shape_of(node_input(conv, 0)), weights, &window)))
        return false;
    for (int i = 0; i < window.rank; i++) {
        const WindowAxis *axis = &window.axes[i];
        if (axis->kernel != 1 || axis->stride != 1 || axis->pad_begin || axis->pad_end) return false;
    }
    return true;
}

/* ---- Before an enlargement ----
 *
 * Decoders and feature pyramids enlarge a map, join it with others, and mix the channels:
 *     Conv(Concat(Resize(a), b)) = Resize(Conv(a)) + Conv(b)
 * where each Conv has its share of the weights. The first then works on the small map. */

/* The entry of a Resize's scales or sizes that is for the channels; UNKNOWN if there is none. */
static int channel_entry(const Node *resize) {
    size_t count;
    const int64_t *axes = attribute_ints(resize, "axes", &count);
    for (size_t i = 0; i < count; i++)
        if (axes[i] == 1 || axes[i] == -3) return (int)i;
    return count ? UNKNOWN : 1;
}

static const Tensor *given(const Value *value) {
    return value && shape_count(shape_of(value)) > 0 ? &value->tensor : NULL;
}

/* TensorFlow's modes may shift channels, or fill with a constant. */
static bool treats_channels_alike(const Node *resize) {
    const Tensor *scales = given(node_input(resize, RESIZE_SCALES_INPUT));
    int entry = channel_entry(resize);
    return strncmp(attribute_string(resize, "coordinate_transformation_mode", ""), "tf_", 3) != 0 &&
           strcmp(attribute_string(resize, "keep_aspect_ratio_policy", "stretch"), "stretch") == 0 &&
           shape_of(node_input(resize, 0))->dims[1] == shape_of(resize->outputs[0])->dims[1] &&
           (!scales || entry == UNKNOWN || tensor_get_real(scales, entry) == 1);
}

/* The Resize that makes `part`, if it pays to mix its input into `outputs` channels instead. */
static const Node *enlargement_of(const Value *part, int64_t outputs) {
    const Node *resize = sole_producer_of(part, "Resize");
    if (!resize || !holds_floats(part) || !treats_channels_alike(resize)) return NULL;
    bool pays = shape_count(shape_of(node_input(resize, 0))) <= shape_count(shape_of(part)) / 2 &&
                shape_of(part)->dims[1] >= min64(outputs, MIN_MOVED_CHANNELS);
    return pays ? resize : NULL;
}

static Value *emit_resized(Rewrite *rewrite, const Node *resize, Value *x) {
    Value *sizes = node_input(resize, RESIZE_SIZES_INPUT);
    if (x && given(sizes) && channel_entry(resize) != UNKNOWN) {
        int64_t entries[MAX_RANK];
        int count = (int)shape_count(shape_of(sizes));
        for (int i = 0; i < count; i++)
            entries[i] = tensor_get_integer(&sizes->tensor, i);
        entries[channel_entry(resize)] = shape_of(x)->dims[1];
        sizes = emit_integers(rewrite, entries, count);
    }
    return emit_like(
        rewrite, resize,
        INPUTS(x, node_input(resize, RESIZE_ROI_INPUT), node_input(resize, RESIZE_SCALES_INPUT), sizes));
}

static Value *emit_sum(Rewrite *rewrite, Value *sum, Value *term) {
    return sum ? emit_binary(rewrite, "Add", sum, term) : term;
}

/* The parts that stay at full size share the last convolution, whose epilogue can then add the others. If
 * none stays, the bias goes through a Resize, whose weights sum to 1. */
static Value *emit_split_convolution(Rewrite *rewrite, const Node *conv, Value *const *parts, int count) {
    Value *weights = node_input(conv, 1), *bias = node_input(conv, BIAS_INPUT), *sum = NULL;
    Value *kept[MAX_PARTS], *kept_shares[MAX_PARTS];
    int kept_count = 0;
    int64_t first = 0;
    for (int i = 0; i < count; first += shape_of(parts[i++])->dims[1]) {
        Value *share = emit_range(rewrite, weights, (AxisRange){1, first, 1, shape_of(parts[i])->dims[1]});
        const Node *resize = enlargement_of(parts[i], shape_of(weights)->dims[0]);
        if (resize) {
            bool last = i == count - 1 && kept_count == 0;
            Value *mixed = emit_like(rewrite, conv, INPUTS(node_input(resize, 0), share, last ? bias : NULL));
            sum = emit_sum(rewrite, sum, emit_resized(rewrite, resize, mixed));
        } else {
            kept[kept_count] = parts[i];
            kept_shares[kept_count++] = share;
        }
    }
    if (kept_count == 0) return sum;
    Value *x = emit_concat(rewrite, kept, kept_count, 1);
    weights = emit_concat(rewrite, kept_shares, kept_count, 1);
    return emit_sum(rewrite, sum, emit_like(rewrite, conv, INPUTS(x, weights, bias)));
}

static void mix_before_enlarging(Rewrite *rewrite, Node *node) {
    Value *parts[MAX_PARTS] = {node_input(node, 0)};
    const Node *concat = sole_producer_of(parts[0], "Concat");
    int count = concat ? concat->input_count : 1;
    if (count > MAX_PARTS || (concat && axis_of(concat, 0, 4) != 1)) return;
    bool moves = false;
    for (int i = 0; i < count; i++) {
        if (concat) parts[i] = node_input(concat, i);
        if (!holds_floats(parts[i])) return;
        moves |= enlargement_of(parts[i], shape_of(node->outputs[0])->dims[1]) != NULL;
    }
    if (moves && is_pointwise(rewrite, node))
        replace_node(rewrite, node, emit_split_convolution(rewrite, node, parts, count));
}

const Rule conv_before_resize_rules[] = {
    {FUSED_CONV, mix_before_enlarging},
    {0},
};

/* ---- Into the layer before ---- */

/* The axis of the channels that a layer computes from constant weights; UNKNOWN for any other node. */
static int mixed_axis(const Node *layer) {
    if (node_is(layer, FUSED_CONV) && attribute_int(layer, "group", 1) == 1) return 1;
    if (!node_is(layer, FUSED_MATMUL)) return UNKNOWN;
    const Value *weights = node_input(layer, 1);
    return is_float_constant(weights) && rank_of(weights) == 2 ? rank_of(layer->outputs[0]) - 1 : UNKNOWN;
}

/* `matrix` times a constant whose first axis is the channels. */
static Value *emit_mixed(Rewrite *rewrite, Value *matrix, Value *x) {
    if (!x) return NULL;
    Shape shape = *shape_of(x);
    x = emit_reshape(rewrite, x, &(Shape){2, {shape.dims[0], shape_count(&shape) / shape.dims[0]}});
    return emit_reshape(rewrite, emit_binary(rewrite, "MatMul", matrix, x), &shape);
}

/* A pointwise convolution that keeps the number of channels merges into the layer before it, whose cost stays
 * the same, as do the views between. */
static void compose_with_layer(Rewrite *rewrite, Node *node) {
    ViewChain chain;
    if (!same_shape(node_input(node, 0), node->outputs[0]) || !is_pointwise(rewrite, node) ||
        !trace_views(rewrite, node_input(node, 0), &chain) || mixed_axis(chain.source) == UNKNOWN ||
        has_epilogue(chain.source) || trace_axis(rewrite, &chain, 1) != mixed_axis(chain.source))
        return;
    const Node *layer = chain.source;
    Value *weights = node_input(layer, 1), *bias = node_input(node, BIAS_INPUT);
    int64_t channels = shape_of(node->outputs[0])->dims[1];
    if (shape_count(shape_of(weights)) > MAX_COMPOSITION / channels) return;
    Value *matrix = emit_reshape(rewrite, node_input(node, 1), &(Shape){2, {channels, channels}});
    weights = node_is(layer, FUSED_CONV)
                  ? emit_mixed(rewrite, matrix, weights)
                  : emit_binary(rewrite, "MatMul", weights, emit_swap(rewrite, matrix));
    if (node_input(layer, BIAS_INPUT))
        bias = emit_sum(rewrite, bias, emit_mixed(rewrite, matrix, node_input(layer, BIAS_INPUT)));
    rewrite->name = node_label(layer);
    Value *composed = emit_like(rewrite, layer, INPUTS(node_input(layer, 0), weights, bias));
    replace_node(rewrite, node, emit_views(rewrite, &chain, composed));
}

const Rule pointwise_merge_rules[] = {
    {FUSED_CONV, compose_with_layer},
    {0},
};
