/* The keys of stored tuning are part of file format 1. Every literal here comes from a timing cache that
 * Ingot 0.1.0 wrote, so a failure means that existing engines would lose their tuning. */
#include "backend/tuning_key.h"
#include "base/arith.h"
#include "kernel_check.h"
#include "ops/integer.h"

static int create_graph(void **state) {
    return (*state = graph_create()) ? 0 : -1;
}

static int destroy_graph(void **state) {
    graph_destroy(*state);
    return 0;
}

/* A key reads shapes from the views, so one value serves as every input. */
static Node *add_node(Graph *graph, const char *op, int input_count) {
    Value *x = graph_add_value(graph, "x");
    Node *node = graph_add_node(graph, NULL, op, "", (Value *[]){x, x, x, x}, input_count, 1);
    assert_non_null(node);
    return node;
}

static View dense(Type type, const Shape *shape) {
    return view_packed(type, shape, order_row_major(), 0);
}

static Step keyed(Graph *graph, const Node *node, const View *inputs, View output) {
    Step step = {node, inputs, &output};
    assert_ok(step_set_tuning_keys(&graph->region, &step));
    return (Step){.signature = step.signature, .family = step.family};
}

static const char *signature_of(Graph *graph, const Node *node, Type type, const Shape *in,
                                const Shape *out) {
    View input = dense(type, in);
    return keyed(graph, node, &input, dense(type, out)).signature;
}

typedef enum Residual {
    NO_RESIDUAL,
    BEFORE_ACTIVATION,
    AFTER_ACTIVATION
} Residual;

static Node *add_fused(Graph *graph, const char *op, ActivationKind activation, Residual residual) {
    Node *node = add_node(graph, op, residual ? RESIDUAL_INPUT + 1 : 2);
    assert_ok(epilogue_to_node(graph, node, &(Epilogue){{activation}, residual == BEFORE_ACTIVATION}));
    return node;
}

typedef struct ConvKey {
    const char *key, *op;
    Type type;
    const Shape *in, *out;
    int64_t kernel, strides[2], dilation, groups;
    ActivationKind activation;
    Residual residual;
} ConvKey;

static Step keyed_conv(Graph *graph, const ConvKey *c) {
    Node *node = add_fused(graph, c->op, c->activation, c->residual);
    int64_t pad = c->kernel / 2 * c->dilation;
    assert_ok(attribute_set_ints(graph, node, "strides", c->strides, 2));
    assert_ok(attribute_set_ints(graph, node, "dilations", (int64_t[]){c->dilation, c->dilation}, 2));
    assert_ok(attribute_set_ints(graph, node, "pads", (int64_t[]){pad, pad, pad, pad}, 4));
    assert_ok(attribute_set_int(graph, node, "group", c->groups));
    View inputs[] = {dense(c->type, c->in), dense(c->type, SHAPE(c->out->dims[1], c->in->dims[1] / c->groups,
                                                                 c->kernel, c->kernel))};
    return keyed(graph, node, inputs, dense(c->type, c->out));
}

static void convolutions(void **state) {
    /* clang-format off */
    const ConvKey cases[] = {
        {"Conv 3x3/2x1 8>16 silu float32 ?x8x12x10 to ?x16x6x10",
         FUSED_CONV, INGOT_FLOAT32, SHAPE(1, 8, 12, 10), SHAPE(1, 16, 6, 10), 3, {2, 1}, 1, 1, ACTIVATION_SILU},
        {"Conv 3x3/2 3>16 clamp float32 ?x3x128x192 to ?x16x64x96",
         FUSED_CONV, INGOT_FLOAT32, SHAPE(3, 3, 128, 192), SHAPE(3, 16, 64, 96), 3, {2, 2}, 1, 1, ACTIVATION_CLAMP},
        {"Conv 3x3 d2 16>16 g16 +residual clamp float16 ?x16x6x10 to ?x16x6x10",
         FUSED_CONV, INGOT_FLOAT16, SHAPE(1, 16, 6, 10), SHAPE(1, 16, 6, 10), 3, {1, 1}, 2, 16, ACTIVATION_CLAMP,
         BEFORE_ACTIVATION},
        {"Conv 1x1 16>16 hard_swish +residual float32 ?x16x6x10 to ?x16x6x10",
         FUSED_CONV, INGOT_FLOAT32, SHAPE(1, 16, 6, 10), SHAPE(1, 16, 6, 10), 1, {1, 1}, 1, 1, ACTIVATION_HARD_SWISH,
         AFTER_ACTIVATION},
        {"Conv 1x1 2>8 hard_sigmoid float32 ?x2x1x1 to ?x8x1x1",
         FUSED_CONV, INGOT_FLOAT32, SHAPE(1, 2, 1, 1), SHAPE(1, 8, 1, 1), 1, {1, 1}, 1, 1, ACTIVATION_HARD_SIGMOID},
        {"Conv 1x1 8>16 sigmoid float32 ?x8x1x1 to ?x16x1x1",
         FUSED_CONV, INGOT_FLOAT32, SHAPE(1, 8, 1, 1), SHAPE(1, 16, 1, 1), 1, {1, 1}, 1, 1, ACTIVATION_SIGMOID},
        {"IntegerConv 3x3/2 96>96 g96 uint8 ?x96x112x112 to ?x96x56x56",
         INTEGER_CONV, INGOT_UINT8, SHAPE(1, 96, 112, 112), SHAPE(1, 96, 56, 56), 3, {2, 2}, 1, 96},
        {"IntegerConv 1x1 128>128 +residual float32 ?x128x10x10 to ?x128x10x10",
         INTEGER_CONV, INGOT_FLOAT32, SHAPE(1, 128, 10, 10), SHAPE(1, 128, 10, 10), 1, {1, 1}, 1, 1, ACTIVATION_NONE,
         AFTER_ACTIVATION},
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(keyed_conv(*state, &cases[i]).signature, cases[i].key);
    assert_string_equal(keyed_conv(*state, &cases[0]).family, "Conv 3x3/2x1 8>16 silu float32");
}

static void matmuls(void **state) {
    static const struct {
        ActivationKind activation;
        const char *key;
    } cases[] = {{ACTIVATION_GELU_TANH, "MatMul 16>24 gelu_tanh float32 1x60x16 to 1x60x24"},
                 {ACTIVATION_GELU, "MatMul 16>24 gelu float32 1x60x16 to 1x60x24"},
                 {ACTIVATION_LEAKY, "MatMul 16>24 leaky float32 1x60x16 to 1x60x24"},
                 {ACTIVATION_TANH, "MatMul 16>24 tanh float32 1x60x16 to 1x60x24"},
                 {ACTIVATION_MISH, "MatMul 16>24 mish float32 1x60x16 to 1x60x24"}};
    Graph *graph = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Node *node = add_fused(graph, FUSED_MATMUL, cases[i].activation, NO_RESIDUAL);
        assert_string_equal(signature_of(graph, node, INGOT_FLOAT32, SHAPE(1, 60, 16), SHAPE(1, 60, 24)),
                            cases[i].key);
    }
    Node *node = add_fused(graph, FUSED_MATMUL, ACTIVATION_NONE, BEFORE_ACTIVATION);
    assert_string_equal(signature_of(graph, node, INGOT_FLOAT32, SHAPE(12, 96), SHAPE(12, 96)),
                        "MatMul 96>96 +residual float32 12x96 to 12x96");
}

static void copies(void **state) {
    Graph *graph = *state;
    Node *copy = add_node(graph, COPY_OP, 1);
    assert_string_equal(signature_of(graph, copy, INGOT_FLOAT32, SHAPE(1, 1, 96), SHAPE(1, 1, 96)),
                        "Copy float32 1x1x96 to 1x1x96");
    View planar = dense(INGOT_UINT8, SHAPE(1, 8, 12, 10));
    View channels_last = view_packed(INGOT_UINT8, &planar.shape, (AxisOrder){{0, 2, 3, 1}}, 1);
    assert_string_equal(keyed(graph, copy, &planar, channels_last).signature,
                        "Copy transposing uint8 1x8x12x10 to 1x8x12x10");
}

static void other_operators(void **state) {
    Graph *graph = *state;
    Node *add = add_node(graph, INTEGER_ARITHMETIC, 2);
    assert_ok(attribute_set_string(graph, add, "op", "Add"));
    assert_string_equal(signature_of(graph, add, INGOT_UINT8, SHAPE(1, 24, 56, 56), SHAPE(1, 24, 56, 56)),
                        "IntegerArithmetic Add uint8 1x24x56x56 to 1x24x56x56");
    assert_string_equal(
        signature_of(graph, add_node(graph, LOOKUP, 2), INGOT_UINT8, SHAPE(1, 16, 6, 5), SHAPE(1, 16, 6, 5)),
        "Lookup uint8 1x16x6x5 to 1x16x6x5");
    assert_string_equal(signature_of(graph, add_node(graph, FUSED_ATTENTION, 3), INGOT_FLOAT32,
                                     SHAPE(1, 4, 12, 24), SHAPE(1, 4, 12, 24)),
                        "Attention float32 1x4x12x24 to 1x4x12x24");
    assert_string_equal(
        signature_of(graph, add_node(graph, "ReduceSum", 1), INGOT_FLOAT32, SHAPE(1, 60, 24), &(Shape){0}),
        "ReduceSum float32 1x60x24 to scalar");
}

static void fused_elementwise_chains(void **state) {
    static const char *const links[] = {"Sub", "Abs", "Sqrt"};
    Graph *graph = *state, *body = graph_create();
    Node *chain = add_node(graph, FUSED_ELEMENTWISE, 1);
    Value *last = graph_add_value(body, "");
    assert_ok(LIST_PUSH(&body->inputs, last));
    for (size_t i = 0; i < COUNT_OF(links); i++)
        last = graph_add_node(body, NULL, links[i], "", &last, 1, 1)->outputs[0];
    assert_ok(graph_add_output(body, "", last));
    assert_ok(attribute_set(graph, chain, &(Attribute){"body", ATTRIBUTE_GRAPH, 1, .graph = body}));
    graph_destroy(body);
    assert_string_equal(signature_of(graph, chain, INGOT_FLOAT32, SHAPE(1, 16, 5, 9), SHAPE(1, 16, 5, 9)),
                        "Elementwise Sub Abs Sqrt float32 1x16x5x9 to 1x16x5x9");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(convolutions), cmocka_unit_test(matmuls),
                                       cmocka_unit_test(copies), cmocka_unit_test(other_operators),
                                       cmocka_unit_test(fused_elementwise_chains)};
    return cmocka_run_group_tests(tests, create_graph, destroy_graph);
}
