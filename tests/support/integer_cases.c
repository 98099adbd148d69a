#include "integer_cases.h"

#include <math.h>
#include <string.h>

#include "accuracy/tolerances.h"
#include "base/arith.h"
#include "kernel_check.h"
#include "ops/integer.h"

#define EXACT 0
#define FEW_TIES (0.05 * KERNEL_TOLERANCE) /* one value in twenty may round the other way */
#define ROUGH_SILU 5e-4

static const int64_t widths[] = {1, 4, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 80, 81, 163};

static Value *scalar(Graph *graph, Type type, double number) {
    Value *value = graph_add_constant(graph, &(Tensor){type});
    assert_non_null(value);
    tensor_set_real(&value->tensor, 0, number);
    return value;
}

static void set_quant_params(Graph *graph, Node *node, const char *name, float scale, int32_t zero) {
    float numbers[2];
    Attribute attribute = quant_params_attribute(name, (QuantParams){INGOT_UINT8, scale, zero}, numbers);
    assert_ok(attribute_set(graph, node, &attribute));
}

typedef struct Case {
    int64_t inputs, outputs, height, width, kernel, stride, groups, batch, dilation;
    bool is_linear;
} Case;

static Node *add_convolution(Graph *graph, Case c, bool has_weight_zero) {
    int64_t groups = max64(c.groups, 1), pad = c.kernel / 2, dilation = max64(c.dilation, 1);
    Value *inputs[INTEGER_CONV_INPUTS] = {
        as_input(graph,
                 random_bits(graph, INGOT_UINT8, SHAPE(max64(c.batch, 1), c.inputs, c.height, c.width))),
        random_bits(graph, INGOT_INT8, SHAPE(c.outputs, c.inputs / groups, c.kernel, c.kernel)),
        c.width % 3 ? random_constant(graph, SHAPE(c.outputs), 1) : NULL,
        [WEIGHT_SCALE_INPUT] = random_constant(
            graph, SHAPE(c.outputs), 0.02f / sqrtf((float)(c.inputs * c.kernel * c.kernel) / (float)groups)),
        [WEIGHT_ZERO_POINT_INPUT] = has_weight_zero ? random_bits(graph, INGOT_INT8, SHAPE(c.outputs)) : NULL,
        [DATA_SCALE_INPUT] = scalar(graph, INGOT_FLOAT32, 0.021),
        [DATA_ZERO_POINT_INPUT] = scalar(graph, INGOT_UINT8, (double)(c.outputs * 37 % 256))};
    Node *node = graph_add_node(graph, NULL, INTEGER_CONV, "", inputs, INTEGER_CONV_INPUTS, 1);
    assert_non_null(node);
    assert_ok(attribute_set_int(graph, node, "group", groups));
    assert_ok(attribute_set_ints(graph, node, "pads", (int64_t[]){pad, pad, pad, pad}, 4));
    assert_ok(attribute_set_ints(graph, node, "strides", (int64_t[]){c.stride, c.stride}, 2));
    assert_ok(attribute_set_ints(graph, node, "dilations", (int64_t[]){dilation, dilation}, 2));
    return node;
}

/* First the exact accumulators, then with the next of all mixtures of activation, residual and quantization.
 */
static void check_convolution(Case c) {
    static int turn;
    turn++;
    Graph *graph;
    if (c.groups != c.outputs) {
        graph = graph_create();
        assert_ok(attribute_set_int(graph, add_convolution(graph, c, turn % 2), "raw", 1));
        check_tactics(graph, EXACT);
    }
    graph = graph_create();
    Node *node = add_convolution(graph, c, turn % 4 == 0);
    ActivationKind kind = c.is_linear ? ACTIVATION_NONE : (ActivationKind)(turn % ACTIVATION_COUNT);
    assert_ok(epilogue_to_node(
        graph, node, &(Epilogue){{kind, kind == ACTIVATION_CLAMP ? -0.5f : 0.2f, 0.75f}, turn % 2}));
    assert_ok(node_infer(node));
    Shape shape = node->outputs[0]->tensor.shape;
    if (turn % 3 == 1) use_set(&node->inputs[RESIDUAL_INPUT], random_input(graph, &shape, 1));
    if (turn % 3 == 2) {
        use_set(&node->inputs[RESIDUAL_INPUT], as_input(graph, random_bits(graph, INGOT_UINT8, &shape)));
        set_quant_params(graph, node, RESIDUAL_QUANT, 0.0113f, 91);
    }
    if (turn % 5) set_quant_params(graph, node, RESULT_QUANT, 0.0317f, turn % 200);
    check_tactics(graph, turn % 5 ? FEW_TIES : ROUGH_SILU);
}

void integer_convolution(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        int64_t n = (int64_t)i;
        check_convolution((Case){5 + n, widths[i], 2 + n % 3, 17 + n, 1, 1});
        check_convolution((Case){5 + n % 9, widths[i], 6, 7 + n % 4, 3, 1 + n % 2, .batch = 1 + n % 2});
        check_convolution((Case){widths[i] + 1, widths[i] + 1, 5, 6 + n, 1 + 2 * (1 + n % 4), 1 + n / 4 % 2,
                                 widths[i] + 1});
        check_convolution((Case){9 + n, widths[i], 3, 11, 1, 1, .is_linear = true});
        for (int64_t turn = 0; turn < 4; turn++)
            check_convolution((Case){widths[i] + 1, widths[i] + 1, 1 + n % 5, 1 + n + turn / 2, 3,
                                     1 + turn % 2, widths[i] + 1, .is_linear = n % 2});
    }
    for (int64_t channels = 1; channels <= 4; channels++)
        check_convolution(
            (Case){channels, 9 * channels, 9, 37, 9 - 2 * channels, 1 + channels % 2, .batch = 2});
    for (int64_t i = 0; i < 4 * (int64_t)COUNT_OF(widths); i++) /* a quarter of the layouts are planar */
        check_convolution((Case){1 + i / 3 % 4, widths[i / 4], 1 + i % 5, 3 + i * 7 % 110, 3, 2,
                                 .batch = 1 + i % 2, .is_linear = i % 3});
    for (int64_t i = 0; i < 8; i++) /* large depthwise windows; one in four has a weight zero point */
        check_convolution((Case){19, 19, 7, 9 + i, 5, 1 + i / 4, 19, .is_linear = i % 3});
    check_convolution((Case){3, 16, 1, 1, 1, 1, .batch = 19}); /* MatMuls */
    check_convolution((Case){70, 50, 1, 1, 1, 1, .batch = 23});
    check_convolution((Case){32, 32, 1, 1, 1, 1, 32, .batch = 4});
    check_convolution((Case){32, 32, 6, 6, 3, 1, 8});
    for (int64_t i = 0; i < 8; i++) /* Winograd's patches and blocks */
        check_convolution((Case){8 + 13 * i, widths[2 * i + 3], 1 + 4 * i, 20 - i, 3, 1, .batch = 1 + i % 2,
                                 .dilation = 1 + (i == 6), .is_linear = i % 3});
    check_convolution((Case){18, 15, 5, 7, 3, 1, 3});
    check_convolution((Case){12, 20, 9, 11, 3, 1, .dilation = 2});
    check_convolution((Case){20, 20, 9, 11, 3, 1, 20, .dilation = 2});
    check_convolution((Case){40, 24, 30, 31, 1, 1}); /* many blocks */
}

/* Where accumulators in 16 bits would saturate, and where a zero point takes weights furthest from int8. */
void extreme_int8_accumulators(void **state) {
    (void)state;
    static const int8_t weights[] = {127, -128, 127, -128}, zeros[] = {0, 0, -128, 127};
    for (size_t turn = 0; turn < 2 * COUNT_OF(weights); turn++) {
        size_t i = turn / 2;
        Graph *graph = graph_create();
        Node *node = add_convolution(graph, (Case){258, 20, 2, 3, 1, 1}, zeros[i]);
        const Tensor *x = &node_input(node, 0)->tensor, *w = &node_input(node, 1)->tensor;
        memset(x->data, turn % 2 ? 0 : UINT8_MAX, tensor_bytes(x)); /* on Arm, 0 becomes -128 */
        memset(w->data, weights[i], tensor_bytes(w));
        if (zeros[i]) memset(node_input(node, WEIGHT_ZERO_POINT_INPUT)->tensor.data, zeros[i], 20);
        assert_ok(attribute_set_int(graph, node, "raw", 1));
        check_tactics(graph, EXACT);
    }
}

/* Winograd's method is exact up to 114 channels of the largest weights, and must stand back beyond that. */
void extreme_winograd_accumulators(void **state) {
    (void)state;
    for (int turn = 0; turn < 8; turn++) {
        Graph *graph = graph_create();
        Node *node = add_convolution(graph, (Case){114 + turn / 4, 8, 6, 6, 3, 1}, false);
        const Tensor *x = &node_input(node, 0)->tensor, *w = &node_input(node, 1)->tensor;
        tensor_set_real(&node_input(node, DATA_ZERO_POINT_INPUT)->tensor, 0, turn % 2 ? UINT8_MAX : 0);
        for (size_t i = 0; i < tensor_bytes(x); i++) /* flat, or a chessboard */
            ((uint8_t *)x->data)[i] = (turn + turn / 2 % 2 * (i + i / 6)) % 2 ? 0 : UINT8_MAX;
        memset(w->data, INT8_MIN, tensor_bytes(w));
        assert_ok(attribute_set_int(graph, node, "raw", 1));
        check_tactics(graph, EXACT);
    }
}

/* A linear layer skips the saturation before rounding, but only where no value can pass an int32. */
void huge_values_saturate(void **state) {
    (void)state;
    for (int turn = 0; turn < 4; turn++) {
        Graph *graph = graph_create();
        Node *node = add_convolution(graph, (Case){20, 20, 3, 5, 3, 1, turn % 2 ? 20 : 1}, false);
        ((float *)node_input(node, turn / 2 ? BIAS_INPUT : WEIGHT_SCALE_INPUT)->tensor.data)[17] = 1e12f;
        set_quant_params(graph, node, RESULT_QUANT, 0.0317f, 100);
        check_tactics(graph, FEW_TIES);
    }
}

static Node *add_node(Graph *graph, const char *op, Value *a, Value *b, Value *c) {
    Node *node = graph_add_node(graph, NULL, op, "", (Value *[]){a, b, c}, c ? 3 : b ? 2 : 1, 1);
    assert_non_null(node);
    return node;
}

void quantize_and_dequantize(void **state) {
    (void)state;
    static const Type types[] = {INGOT_UINT8, INGOT_UINT16, INGOT_UINT8, INGOT_INT16};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        Type type = types[i % COUNT_OF(types)];
        const Shape *shape = SHAPE(widths[i], widths[(i + 5) % COUNT_OF(widths)]);
        Graph *graph = graph_create();
        Value *floats = random_input(graph, shape, type == INGOT_UINT8 ? 100 : 30000);
        float *data = floats->tensor.data;
        data[0] = i % 2 ? INFINITY : -1e30f;
        for (int64_t j = 1; j < shape_count(shape); j += 3)
            data[j] = floorf(data[j]) + 0.25f; /* ties */
        add_node(graph, "QuantizeLinear", floats, scalar(graph, INGOT_FLOAT32, 0.5), scalar(graph, type, 77));
        check_tactics(graph, EXACT);

        graph = graph_create();
        add_node(graph, "DequantizeLinear", as_input(graph, random_bits(graph, type, shape)),
                 scalar(graph, INGOT_FLOAT32, 0.3), i % 3 ? scalar(graph, type, 77) : NULL);
        check_tactics(graph, EXACT);

        graph = graph_create();
        add_node(graph, LOOKUP, as_input(graph, random_bits(graph, i % 2 ? INGOT_INT8 : INGOT_UINT8, shape)),
                 random_bits(graph, INGOT_UINT8, SHAPE(LOOKUP_ENTRIES)), NULL);
        check_tactics(graph, EXACT);
    }
}

void quantized_arithmetic(void **state) {
    (void)state;
    static const char *const ops[] = {"Add", "Sub", "Mul"};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        const Shape *shapes[] = {SHAPE(3, widths[i], 21), SHAPE(widths[i], 1), SHAPE(21), SHAPE(1)};
        const Shape *second = shapes[i % COUNT_OF(shapes)];
        Node *node = add_node(
            graph, INTEGER_ARITHMETIC, as_input(graph, random_bits(graph, INGOT_UINT8, shapes[0])),
            i % 5 ? as_input(graph, random_bits(graph, INGOT_UINT8, second)) : random_input(graph, second, 2),
            NULL);
        assert_ok(attribute_set_string(graph, node, "op", ops[i % COUNT_OF(ops)]));
        assert_ok(
            epilogue_to_node(graph, node, &(Epilogue){{i % 2 ? ACTIVATION_LEAKY : ACTIVATION_NONE, 0.1f}}));
        set_quant_params(graph, node, OPERAND_QUANT(0), 0.0171f, 120);
        if (i % 5) set_quant_params(graph, node, OPERAND_QUANT(1), 0.0093f, 33);
        set_quant_params(graph, node, RESULT_QUANT, 0.0227f, 101);
        check_tactics(graph, FEW_TIES);
    }
}

void quantized_pooling_and_resizing(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        Graph *graph = graph_create();
        Value *x = as_input(graph, random_bits(graph, INGOT_UINT8, SHAPE(2, widths[i], 5, 6)));
        if (i % 2) {
            Node *pool = add_node(graph, "MaxPool", x, NULL, NULL);
            assert_ok(attribute_set_ints(graph, pool, "kernel_shape", (int64_t[]){3, 2}, 2));
            assert_ok(attribute_set_ints(graph, pool, "pads", (int64_t[]){1, 1, 2, 0}, 4));
        } else {
            add_node(graph, "Resize", x, NULL,
                     graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, {1, {4}}, (float[]){1, 1, 2, 1.5f}}));
        }
        check_tactics(graph, EXACT);
    }
}
