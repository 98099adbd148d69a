/* The reference kernels of the fused operators, against the ONNX operators that they stand for. */
#include <math.h>

#include "base/arith.h"
#include "base/random.h"
#include "ops/fused.h"
#include "support.h"

#define VALUES(...) (Value *[]){__VA_ARGS__}, (int)COUNT_OF(((Value *[]){__VA_ARGS__}))

static int create_graph(void **state) {
    return (*state = graph_create()) ? 0 : -1;
}

static int destroy_graph(void **state) {
    graph_destroy(*state);
    return 0;
}

static Value *random_constant(Graph *graph, Shape shape) {
    Value *value = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, shape, NULL});
    assert_non_null(value);
    uint64_t seed = value->id;
    for (int64_t i = 0; i < shape_count(&shape); i++)
        tensor_set_real(&value->tensor, i, 2 * random_unit(&seed) - 1);
    return value;
}

static Node *add_node(Graph *graph, const char *op, Value *const *inputs, int count) {
    Node *node = graph_add_node(graph, NULL, op, "", inputs, count, 1);
    assert_non_null(node);
    return node;
}

static Value *evaluate(Graph *graph, Node *node) {
    assert_ok(op_check(node));
    assert_ok(node_fold(graph, node));
    return node->outputs[0];
}

static Value *compute(Graph *graph, const char *op, Value *const *inputs, int count) {
    return evaluate(graph, add_node(graph, op, inputs, count));
}

static void assert_close(const Value *actual, const Value *expected) {
    assert_true(shape_equal(&actual->tensor.shape, &expected->tensor.shape));
    for (int64_t i = 0; i < shape_count(&expected->tensor.shape); i++)
        assert_true(fabs(tensor_get_real(&actual->tensor, i) - tensor_get_real(&expected->tensor, i)) < 1e-5);
}

/* `sum` is the product of `a` and `b` with the bias added. */
static void check_epilogues(Graph *graph, const char *fused_op, Value *a, Value *b, Value *bias, Value *sum) {
    static const char *const activations[] = {"Relu",        "Clip",      "LeakyRelu", "Swish", "Sigmoid",
                                              "HardSigmoid", "HardSwish", "Gelu",      "Tanh",  "Mish"};
    Value *residual = random_constant(graph, sum->tensor.shape);
    assert_close(compute(graph, fused_op, VALUES(a, b, bias)), sum);
    for (size_t i = 0; i < 2 * COUNT_OF(activations); i++) {
        Epilogue epilogue = {.residual_first = i % 2};
        Value *argument = epilogue.residual_first ? compute(graph, "Add", VALUES(sum, residual)) : sum;
        Node *activation = add_node(graph, activations[i / 2], VALUES(argument));
        if (node_is(activation, "Clip"))
            assert_ok(node_set_input(graph, activation, 2, graph_add_float(graph, 0.5f)));
        if (node_is(activation, "Gelu") && i % 2)
            assert_ok(attribute_set_string(graph, activation, "approximate", "tanh"));
        assert_true(activation_from_node(activation, &epilogue.activation));
        Value *expected = evaluate(graph, activation);
        if (!epilogue.residual_first) expected = compute(graph, "Add", VALUES(expected, residual));

        Node *fused = add_node(graph, fused_op, VALUES(a, b, bias, residual));
        assert_ok(epilogue_to_node(graph, fused, &epilogue));
        assert_close(evaluate(graph, fused), expected);
    }
}

static void test_fused_conv(void **state) {
    Graph *graph = *state;
    Value *x = random_constant(graph, (Shape){4, {2, 3, 11, 12}}),
          *w = random_constant(graph, (Shape){4, {5, 3, 3, 2}}),
          *bias = random_constant(graph, (Shape){1, {5}});
    check_epilogues(graph, FUSED_CONV, x, w, bias, compute(graph, "Conv", VALUES(x, w, bias)));
    assert_fails(node_infer(add_node(graph, FUSED_CONV, VALUES(x, w, bias, x))), INGOT_BAD_INPUT, "2x5x9x11");
}

static void test_fused_matmul(void **state) {
    Graph *graph = *state;
    Value *a = random_constant(graph, (Shape){3, {2, 5, 9}}),
          *b = random_constant(graph, (Shape){2, {9, 70}}), *bias = random_constant(graph, (Shape){1, {70}}),
          *product = compute(graph, "MatMul", VALUES(a, b));
    check_epilogues(graph, FUSED_MATMUL, a, b, bias, compute(graph, "Add", VALUES(product, bias)));
}

static void test_fused_attention(void **state) {
    Graph *graph = *state;
    Value *q = random_constant(graph, (Shape){4, {2, 3, 70, 8}}),
          *k = random_constant(graph, (Shape){4, {2, 3, 8, 67}}),
          *v = random_constant(graph, (Shape){4, {2, 3, 67, 5}}),
          *mask = random_constant(graph, (Shape){3, {3, 1, 67}});
    Value *scale = graph_add_float(graph, 0.4f), *scores = compute(graph, "MatMul", VALUES(q, k));
    scores = compute(graph, "Mul", VALUES(scores, scale));
    scores = compute(graph, "Add", VALUES(scores, mask));
    scores = compute(graph, "Softmax", VALUES(scores));
    Value *expected = compute(graph, "MatMul", VALUES(scores, v));

    Node *fused = add_node(graph, FUSED_ATTENTION, VALUES(q, k, v, mask));
    assert_ok(attribute_set_float(graph, fused, "scale", 0.4f));
    assert_close(evaluate(graph, fused), expected);
}

static void test_only_constant_float_functions_are_activations(void **state) {
    Graph *graph = *state;
    Value *x = graph_add_float(graph, 1), *bound = graph_add_value(graph, "bound"),
          *integers = graph_add_integers(graph, (int64_t[]){1}, 1);
    Node *swish = add_node(graph, "Swish", VALUES(x));
    assert_ok(attribute_set_float(graph, swish, "alpha", 2));
    Activation activation;
    assert_false(activation_from_node(swish, &activation));
    assert_false(activation_from_node(add_node(graph, "Clip", VALUES(x, bound)), &activation));
    assert_false(activation_from_node(add_node(graph, "Relu", VALUES(integers)), &activation));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_fused_conv, create_graph, destroy_graph),
        cmocka_unit_test_setup_teardown(test_fused_matmul, create_graph, destroy_graph),
        cmocka_unit_test_setup_teardown(test_fused_attention, create_graph, destroy_graph),
        cmocka_unit_test_setup_teardown(test_only_constant_float_functions_are_activations, create_graph,
                                        destroy_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
