/* Every optimized kernel against the reference kernel, at sizes below, at and above its tile. */
#include <math.h>

#include "backend/backend.h"
#include "base/arith.h"
#include "base/random.h"
#include "integer_cases.h"
#include "kernel_check.h"
#include "ops/fused.h"

#define EXACT 0
#define ROUNDING 3e-6
#define LONG_SUMS 1e-5
#define WINOGRAD 1e-4

/* Around the vector widths 4, 8 and 16, and the tile widths up to 80. */
static const int64_t widths[] = {1,  3,  4,  5,  7,  8,  9,  15, 16, 17, 23, 24, 25,
                                 31, 32, 33, 47, 48, 49, 63, 64, 65, 79, 80, 81, 163};

static Node *add_node(Graph *graph, const char *op, Value *a, Value *b, Value *c, Value *d) {
    Node *node = graph_add_node(graph, NULL, op, "", (Value *[]){a, b, c, d}, d ? 4 : c ? 3 : b ? 2 : 1, 1);
    assert_non_null(node);
    return node;
}

static void set_pair(Graph *graph, Node *node, const char *name, int64_t y, int64_t x) {
    assert_ok(attribute_set_ints(graph, node, name, (int64_t[]){y, x}, 2));
}

/* Successive calls go through every activation, without a residual, and with one before and after. */
static void add_next_epilogue(Graph *graph, Node *node) {
    static int turn;
    ActivationKind kind = (ActivationKind)(turn % ACTIVATION_COUNT);
    int residual = turn++ % 3;
    Epilogue epilogue = {{kind, kind == ACTIVATION_CLAMP ? -0.5f : 0.2f, 0.75f}, residual == 1};
    assert_ok(epilogue_to_node(graph, node, &epilogue));
    assert_ok(node_infer(node));
    if (residual)
        assert_ok(node_set_input(graph, node, RESIDUAL_INPUT,
                                 random_input(graph, &node->outputs[0]->tensor.shape, 1)));
}

typedef struct ConvCase {
    int64_t inputs, outputs, height, width, kernel, stride, pad, groups, dilation, batch, kernel_width;
} ConvCase;

static void check_conv(ConvCase c) {
    Graph *graph = graph_create();
    int64_t groups = max64(c.groups, 1), kernel_width = c.kernel_width ? c.kernel_width : c.kernel;
    float range = 3 / sqrtf((float)(c.inputs * c.kernel * kernel_width) / (float)groups);
    Node *node = add_node(
        graph, FUSED_CONV, random_input(graph, SHAPE(max64(c.batch, 1), c.inputs, c.height, c.width), 1),
        random_constant(graph, SHAPE(c.outputs, c.inputs / groups, c.kernel, kernel_width), range),
        c.width % 4 ? random_constant(graph, SHAPE(c.outputs), 1) : NULL, NULL);
    assert_ok(attribute_set_int(graph, node, "group", groups));
    assert_ok(
        attribute_set_ints(graph, node, "pads", (int64_t[]){c.pad, c.pad, c.pad, c.pad + c.height % 2}, 4));
    set_pair(graph, node, "strides", c.stride, c.stride);
    set_pair(graph, node, "dilations", max64(c.dilation, 1), max64(c.dilation, 1));
    add_next_epilogue(graph, node);
    check_tactics(graph, c.kernel == 3 && c.inputs >= 8 && groups < c.inputs ? WINOGRAD : LONG_SUMS);
}

static void pointwise_convolution(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        check_conv((ConvCase){5 + (int64_t)i % 7, widths[i], 2, 7, 1, 1});
    for (int64_t pixels = 1; pixels <= 21; pixels++)
        check_conv((ConvCase){pixels, 20, pixels * 2, 1, 1, 2, .batch = 1 + pixels % 2});
    for (size_t i = 0; i < COUNT_OF(widths); i++) /* single columns */
        check_conv((ConvCase){widths[i], 1 + (int64_t)i % 4 / 3, 5, 3 + (int64_t)i, 1 + 2 * (i % 5 == 0), 1,
                              i % 5 == 0});
    check_conv((ConvCase){700, 300, 6, 5, 1, 1}); /* weights past L2 */
    check_conv((ConvCase){40, 24, 30, 31, 1, 1}); /* many blocks */
}

static void windowed_convolution(void **state) {
    (void)state;
    for (int64_t size = 1; size <= 10; size++)
        check_conv((ConvCase){9, 18, size, 11 - size, 3, 1, 1, .batch = 1 + size % 2});
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        check_conv((ConvCase){8 + (int64_t)i, widths[i], 6, 7, 3, 1, (int64_t)i % 3});
    check_conv((ConvCase){16, 8, 42, 37, 3, 1, 1}); /* many blocks of patches */
    for (int64_t size = 3; size <= 18; size++)
        check_conv((ConvCase){6 + size, 5 * size, size, 21 - size, 3, 2, size % 2});
    check_conv((ConvCase){16, 8, 52, 47, 3, 2, 1});
    check_conv((ConvCase){6, 20, 11, 14, 3, 2, 1});
    for (int64_t dilation = 2; dilation <= 7; dilation++)
        check_conv((ConvCase){5 + dilation, 20, 9 + dilation % 3, 13, 3, 1, dilation, .dilation = dilation});
    check_conv((ConvCase){7, 9, 8, 12, 5, 3, 6});
    check_conv((ConvCase){5, 9, 4, 13, 1, 1, 3, .kernel_width = 7});
}

static void grouped_convolution(void **state) {
    (void)state;
    check_conv((ConvCase){32, 32, 6, 6, 3, 1, 1, 8});
    check_conv((ConvCase){18, 15, 5, 7, 3, 1, 1, 3});
    check_conv((ConvCase){10, 170, 5, 5, 3, 2, 1, 2});
    check_conv((ConvCase){14, 28, 5, 6, 3, 1, 1, 14}); /* two outputs for each input */
    check_conv((ConvCase){60, 100, 3, 5, 1, 1, 0, 5});
}

static void stem_convolution(void **state) {
    (void)state;
    for (int64_t channels = 1; channels <= 4; channels++)
        for (int64_t kernel = 1; kernel <= 7; kernel += 2)
            check_conv((ConvCase){channels, 7 * kernel + channels, 9 + channels, 13 + 5 * kernel, kernel,
                                  1 + (channels + kernel / 2) % 2, kernel / 2, .batch = 2});
    check_conv((ConvCase){3, 16, 70, 66, 3, 2, 1});             /* many bands */
    for (int64_t i = 0; i < 4 * (int64_t)COUNT_OF(widths); i++) /* a quarter of the layouts are planar */
        check_conv((ConvCase){1 + i / 3 % 4, widths[i / 4], 3 + i % 5, 3 + i * 7 % 110, 3, 2,
                              i % 7 == 0 ? 40 : i % 3, .batch = 1 + i % 2});
    check_conv((ConvCase){3, 24, 16, 34, 8, 8});
    check_conv((ConvCase){3, 8, 2, 2, 1, 3, 5});
}

/* Methods make exceptions of single pixels, channels and samples, and those can meet in any mixture. */
static void tiny_convolution(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 300; i++) {
        int64_t dice[8];
        for (size_t j = 0; j < COUNT_OF(dice); j++)
            dice[j] = (int64_t)(random_next(&seed) >> 24) % 3;
        int64_t groups = 1 + dice[0] * dice[0], kernel = dice[7] ? 1 : 3;
        check_conv((ConvCase){groups * (dice[1] ? 1 : 9), groups * (dice[2] ? 1 : 2), 1 + dice[3] / 2,
                              1 + dice[4] / 2, kernel, 1 + dice[5] % 2, kernel / 2, groups,
                              .batch = 1 + dice[6]});
    }
}

static void depthwise_convolution(void **state) {
    (void)state;
    int64_t turn = 0;
    for (int64_t kernel = 2; kernel <= 7; kernel++)
        for (int64_t stride = 1; stride <= 2; stride++)
            for (int64_t width = 6; width <= 17; width += width == 9 ? 8 : 1, turn++) {
                int64_t channels = widths[1 + turn % 15];
                check_conv((ConvCase){channels, channels, 2 + turn % 9, width * stride, kernel, stride,
                                      kernel / 2, channels, .batch = 1 + turn % 2});
            }
    check_conv((ConvCase){20, 20, 9, 10, 3, 1, 2, 20, 2});
    check_conv((ConvCase){32, 32, 1, 1, 1, 2, 0, 32, .batch = 4}); /* single pixels */
}

static void check_matmul(const Shape *left, const Shape *right, bool constant) {
    Graph *graph = graph_create();
    float range = 3 / sqrtf((float)left->dims[left->rank - 1]);
    Node *node = add_node(graph, FUSED_MATMUL, random_input(graph, left, 1),
                          (constant ? random_constant : random_input)(graph, right, range),
                          random_constant(graph, SHAPE(right->dims[right->rank - 1]), 1), NULL);
    add_next_epilogue(graph, node);
    check_tactics(graph, LONG_SUMS);
}

static void matmuls(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        int64_t rows = 1 + (int64_t)i % 12, depth = widths[(i * 7) % 16];
        check_matmul(SHAPE(rows, depth), SHAPE(depth, widths[i]), true);
        check_matmul(SHAPE(2, rows, depth), SHAPE(2, depth, widths[i]), false);
    }
    check_matmul(SHAPE(2, 3, 50, 90), SHAPE(90, 20), true);
    check_matmul(SHAPE(3, 1, 5, 6), SHAPE(4, 6, 7), true);
    check_matmul(SHAPE(5, 6), SHAPE(2, 3, 6, 7), false);
    check_matmul(SHAPE(4, 1, 9), SHAPE(4, 9, 1), false);
}

static void attention(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        int64_t queries = widths[(i * 5) % 19], keys = widths[i], depth = widths[i % 11],
                values = widths[(i * 3) % 23];
        const Shape *masks[] = {NULL, SHAPE(queries, keys), SHAPE(2, 1, 1, keys), SHAPE(3, queries, 1)},
                    *mask = masks[i % 4];
        Node *node = add_node(graph, FUSED_ATTENTION, random_input(graph, SHAPE(2, 3, queries, depth), 2),
                              random_input(graph, SHAPE(2, 3, depth, keys), 2),
                              random_input(graph, SHAPE(2, 3, keys, values), 1),
                              mask ? random_input(graph, mask, 3) : NULL);
        assert_ok(attribute_set_float(graph, node, "scale", 0.4f));
        check_tactics(graph, LONG_SUMS);
    }
}

static void recurrent_layers(void **state) {
    (void)state;
    static const char *const directions[] = {"forward", "reverse", "bidirectional"};
    for (int64_t i = 0; i < 18; i++) {
        Graph *graph = graph_create();
        int64_t hidden = widths[i], features = widths[i * 5 % 17], gates = (i % 2 ? 3 : 4) * hidden,
                ways = i % 3 == 2 ? 2 : 1, batch = 1 + i / 2 % 3;
        const Shape *start = SHAPE(ways, batch, hidden);
        Value *inputs[] = {random_input(graph, SHAPE(1 + i, batch, features), 1),
                           random_constant(graph, SHAPE(ways, gates, features), 0.5f),
                           random_constant(graph, SHAPE(ways, gates, hidden), 0.2f),
                           i % 5 ? random_constant(graph, SHAPE(ways, 2 * gates), 1) : NULL,
                           NULL,
                           i % 7 ? random_input(graph, start, 1) : NULL,
                           random_input(graph, start, 1)};
        Node *node = graph_add_node(graph, NULL, i % 2 ? "GRU" : "LSTM", "", inputs, i % 2 ? 6 : 7, 1);
        assert_non_null(node);
        assert_ok(attribute_set_string(graph, node, "direction", directions[i % 3]));
        if (i % 2) assert_ok(attribute_set_int(graph, node, "linear_before_reset", 1));
        check_tactics(graph, LONG_SUMS);
    }
}

static void pooling(void **state) {
    (void)state;
    for (int64_t i = 0; i < 2 * (int64_t)COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        int64_t kernel = 2 + i / 2 % 4, pad = i / 2 % 3 % kernel;
        Node *node =
            add_node(graph, i % 2 ? "MaxPool" : "AveragePool",
                     random_input(graph, SHAPE(2, widths[i / 2], 5 + i % 3, 8), 1), NULL, NULL, NULL);
        set_pair(graph, node, "kernel_shape", kernel, kernel);
        set_pair(graph, node, "strides", 1 + i % 3, 2);
        assert_ok(attribute_set_ints(graph, node, "pads", (int64_t[]){pad, pad, pad, 0}, 4));
        assert_ok(attribute_set_int(graph, node, "ceil_mode", i / 4 % 2));
        if (i % 2 == 0) assert_ok(attribute_set_int(graph, node, "count_include_pad", i / 8 % 2));
        check_tactics(graph, i % 2 ? EXACT : ROUNDING);
    }
}

static void resizing_and_sampling(void **state) {
    (void)state;
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    for (int64_t i = 0; i < (int64_t)COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        Value *sizes = graph_add_integers(graph, (int64_t[]){2, widths[i], 1 + i % 11, 14 - i / 2}, 4);
        Node *node =
            add_node(graph, "Resize", random_input(graph, SHAPE(2, widths[i], 4, 5), 1), NULL, NULL, sizes);
        assert_ok(attribute_set_string(graph, node, "mode", modes[i % 3]));
        check_tactics(graph, i % 3 ? ROUNDING : EXACT);

        graph = graph_create();
        node = add_node(graph, "GridSample", random_input(graph, SHAPE(2, widths[i], 1 + i % 5, 6), 1),
                        random_input(graph, SHAPE(2, 3, 7, 2), 1.7f), NULL, NULL);
        assert_ok(attribute_set_string(graph, node, "padding_mode", i % 2 ? "zeros" : "border"));
        assert_ok(attribute_set_int(graph, node, "align_corners", i / 2 % 2));
        check_tactics(graph, ROUNDING);
    }
}

static void normalizations(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        int64_t n = widths[i];
        Graph *graph = graph_create();
        Node *node =
            add_node(graph, "Softmax", random_input(graph, SHAPE(3, n, 1 + n % 10), 40), NULL, NULL, NULL);
        assert_ok(attribute_set_int(graph, node, "axis", 1));
        check_tactics(graph, ROUNDING);

        graph = graph_create();
        add_node(graph, "LayerNormalization", random_input(graph, SHAPE(2, 3, n), 300),
                 random_constant(graph, SHAPE(n), 2), n % 2 ? random_constant(graph, SHAPE(n), 1) : NULL,
                 NULL);
        check_tactics(graph, ROUNDING);

        graph = graph_create();
        add_node(graph, "InstanceNormalization",
                 random_input(graph, i % 2 ? SHAPE(2, n, 17, 16) : SHAPE(2, n, 30 * n), 5),
                 random_constant(graph, SHAPE(n), 2), random_constant(graph, SHAPE(n), 1), NULL);
        check_tactics(graph, ROUNDING);
    }
}

static void reductions(void **state) {
    (void)state;
    static const char *const ops[] = {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"};
    for (int64_t i = 0; i < 90; i++) {
        Graph *graph = graph_create();
        int64_t axes[4];
        int count = 0;
        for (int axis = 0; axis < 4; axis++)
            if ((1 + i % 15) >> axis & 1) axes[count++] = axis;
        Node *node =
            add_node(graph, ops[i / 15 % 3], random_input(graph, SHAPE(2, widths[i % 26], 1 + i % 4, 5), 1),
                     graph_add_integers(graph, axes, count), NULL, NULL);
        for (int64_t k = 0; k < shape_count(&node_input(node, 0)->tensor.shape); k++)
            ((float *)node_input(node, 0)->tensor.data)[k] -=
                2; /* so that a stray zero would be the maximum */
        assert_ok(attribute_set_int(graph, node, "keepdims", i / 45));
        check_tactics(graph, LONG_SUMS);
    }
}

static void elementwise(void **state) {
    (void)state;
    static const char *const unary[] = {"Relu",      "LeakyRelu", "Swish", "Sigmoid",   "HardSigmoid",
                                        "HardSwish", "Gelu",      "Tanh",  "Mish",      "Sqrt",
                                        "Exp",       "Neg",       "Abs",   "Reciprocal"};
    static const char *const binary[] = {"Add", "Sub", "Mul", "Div", "Min", "Max", "PRelu"};
    static const float ranges[] = {1, 8, 80};
    for (size_t i = 0; i < 3 * COUNT_OF(unary); i++) {
        Graph *graph = graph_create();
        add_node(graph, unary[i / 3], random_input(graph, SHAPE(3, widths[i % 26], 17), ranges[i % 3]), NULL,
                 NULL, NULL);
        check_tactics(graph, LONG_SUMS);
    }
    for (size_t i = 0; i < 5 * COUNT_OF(binary); i++) {
        Graph *graph = graph_create();
        int64_t n = widths[i % 26];
        const Shape *others[] = {SHAPE(2, n, 9, 33), SHAPE(n, 1, 1), SHAPE(33), SHAPE(1), SHAPE(2, 1, 9, 1)};
        Value *whole = random_input(graph, others[0], 2), *other = random_input(graph, others[i % 5], 2);
        bool swapped = i % 2 && i / 5 < COUNT_OF(binary) - 1;
        add_node(graph, binary[i / 5], swapped ? other : whole, swapped ? whole : other, NULL, NULL);
        check_tactics(graph, EXACT);
    }
}

static void fp16_casts(void **state) {
    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        Value *input = random_input(graph, SHAPE(3, widths[i / 2], 35), i % 3 ? 70000 : 1e-4f);
        Tensor floats = input->tensor;
        if (i % 2) input->tensor.type = INGOT_FLOAT16;
        for (int64_t k = 0; k < shape_count(&floats.shape); k++)
            tensor_set_real(&input->tensor, k, tensor_get_real(&floats, k));
        assert_ok(attribute_set_int(graph, add_node(graph, "Cast", input, NULL, NULL, NULL), "to",
                                    i % 2 ? INGOT_FLOAT32 : INGOT_FLOAT16));
        check_tactics(graph, EXACT);
    }
}

static void copies(void **state) {
    (void)state;
    static const Type types[] = {INGOT_FLOAT32, INGOT_UINT8,   INGOT_FLOAT32,
                                 INGOT_INT16,   INGOT_FLOAT32, INGOT_INT64};
    for (size_t i = 0; i < 3 * COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        Shape shape = *SHAPE(widths[i % 26], 1 + (int64_t)i % 3, widths[i * 7 % 25]);
        Value *input = random_input(graph, SHAPE(2 * shape_count(&shape)), 1);
        input->tensor = (Tensor){types[i % COUNT_OF(types)], shape, input->tensor.data};
        add_node(graph, COPY_OP, input, NULL, NULL, NULL);
        check_tactics(graph, EXACT);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pointwise_convolution),
        cmocka_unit_test(windowed_convolution),
        cmocka_unit_test(grouped_convolution),
        cmocka_unit_test(stem_convolution),
        cmocka_unit_test(tiny_convolution),
        cmocka_unit_test(depthwise_convolution),
        cmocka_unit_test(matmuls),
        cmocka_unit_test(attention),
        cmocka_unit_test(recurrent_layers),
        cmocka_unit_test(pooling),
        cmocka_unit_test(resizing_and_sampling),
        cmocka_unit_test(normalizations),
        cmocka_unit_test(reductions),
        cmocka_unit_test(elementwise),
        cmocka_unit_test(fp16_casts),
        cmocka_unit_test(copies),
        cmocka_unit_test(integer_convolution),
        cmocka_unit_test(extreme_int8_accumulators),
        cmocka_unit_test(extreme_winograd_accumulators),
        cmocka_unit_test(huge_values_saturate),
        cmocka_unit_test(quantize_and_dequantize),
        cmocka_unit_test(quantized_arithmetic),
        cmocka_unit_test(quantized_pooling_and_resizing),

        cmocka_unit_test(assert_all_tactics_were_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
