/* Runs the cases of tests/passes/rewrites.txt, whose notation is described there,
 * and checks the bookkeeping. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/os/file.h"
#include "base/random.h"
#include "graph/copy.h"
#include "ops/fused.h"
#include "passes/pipeline.h"
#include "passes/rewrite/match.h"
#include "support.h"

enum {
    MAX_WORDS = 16,
    MAX_NUMBERS = 16,
    MAX_CASES = 256
};

/* ---- Reading a case ---- */

typedef struct Case {
    Graph *model;
    Map values;
    const char *simplified, *optimized;
    uint64_t seed;
} Case;

static int split(char *text, const char *separators, char *words[MAX_WORDS]) {
    int count = 0;
    for (char *rest, *word = strtok_r(text, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        assert_true(count < MAX_WORDS);
        words[count++] = word;
    }
    return count;
}

typedef struct Numbers {
    int count;
    float floats[MAX_NUMBERS];
    int64_t ints[MAX_NUMBERS];
} Numbers;

static Numbers parse_numbers(char *text) {
    char *words[MAX_WORDS];
    Numbers numbers = {split(text, "+#[]{}(),", words)};
    for (int i = 0; i < numbers.count; i++) {
        numbers.floats[i] = strtof(words[i], NULL);
        numbers.ints[i] = strtoll(words[i], NULL, 10);
    }
    return numbers;
}

static Shape parse_shape(char *text) {
    Numbers numbers = parse_numbers(text);
    Shape shape = {numbers.count};
    memcpy(shape.dims, numbers.ints, sizeof(shape.dims));
    return shape;
}

static void fill_random(const Tensor *tensor, float low, float high, uint64_t *seed) {
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] = low + (high - low) * random_unit(seed);
}

static Value *parse_operand(Case *test, char *word) {
    char first = *word;
    if (first == '_') return NULL;
    if (first >= 'a' && first <= 'z') {
        assert_non_null(map_get(&test->values, word));
        return map_get(&test->values, word);
    }
    if (first == '[' || first == '+') {
        Value *value = graph_add_constant(test->model, &(Tensor){INGOT_FLOAT32, parse_shape(word)});
        fill_random(&value->tensor, first == '+' ? 0.5f : -1, first == '+' ? 1.5f : 1, &test->seed);
        return value;
    }
    Numbers numbers = parse_numbers(word);
    Shape shape = {first == '{' || first == '(', {numbers.count}};
    if (first == '{' || first == '#')
        return graph_add_constant(test->model, &(Tensor){INGOT_INT64, shape, numbers.ints});
    return graph_add_constant(test->model, &(Tensor){INGOT_FLOAT32, shape, numbers.floats});
}

static bool declares(const Node *node, const char *name, const char *kind) {
    char list[1024], entry[64];
    snprintf(list, sizeof(list), " %s ", op_find(node->op)->attributes);
    snprintf(entry, sizeof(entry), " %s:%s ", name, kind);
    return strstr(list, entry) != NULL;
}

static void parse_attribute(Graph *graph, Node *node, char *name) {
    char *text = strchr(name, '=');
    *text++ = '\0';
    if (declares(node, name, "string")) {
        assert_ok(attribute_set_string(graph, node, name, text));
        return;
    }
    Numbers numbers = parse_numbers(text);
    if (declares(node, name, "float"))
        assert_ok(attribute_set_float(graph, node, name, numbers.floats[0]));
    else if (declares(node, name, "int"))
        assert_ok(attribute_set_int(graph, node, name, numbers.ints[0]));
    else
        assert_ok(attribute_set_ints(graph, node, name, numbers.ints, (size_t)numbers.count));
}

static void name_value(Case *test, Value *value, const char *name) {
    value->name = name;
    assert_ok(map_put(&test->values, name, value));
}

/* A node is named after its first result. */
static void parse_node(Case *test, char **words, int count) {
    char *results[MAX_WORDS];
    Value *inputs[MAX_WORDS];
    int result_count = split(words[0], ",", results), next = 3;
    for (; next < count && !strchr(words[next], '='); next++)
        inputs[next - 3] = parse_operand(test, words[next]);
    Node *node = graph_add_node(test->model, NULL, words[2], words[0], inputs, next - 3, result_count);
    for (; next < count; next++)
        parse_attribute(test->model, node, words[next]);
    for (int i = 0; i < result_count; i++)
        name_value(test, node->outputs[i], results[i]);
    assert_ok(op_check(node));
}

static void parse_line(Case *test, char *line) {
    char *words[MAX_WORDS];
    if (strncmp(line, "simplified ", 11) == 0) test->simplified = line + 11;
    if (strncmp(line, "optimized ", 10) == 0) test->optimized = line + 10;
    if (*line == '#' || !strpbrk(line, ":=")) return;
    int count = split(line, " ", words);
    if (count < 3) {
        fail_msg("cannot read '%s'", line);
    } else if (*words[1] == ':') {
        Value *input = graph_add_value(test->model, "");
        input->tensor = (Tensor){INGOT_FLOAT32, parse_shape(words[2])};
        assert_ok(LIST_PUSH(&test->model->inputs, input));
        name_value(test, input, words[0]);
    } else if (*words[2] == '[') {
        name_value(test, parse_operand(test, words[2]), words[0]);
    } else {
        parse_node(test, words, count);
    }
}

static Case parse_case(const char *text) {
    Case test = {.model = graph_create()};
    char *rest, *copy = region_string(&test.model->region, text, strlen(text));
    for (char *line = strtok_r(copy, ";\n", &rest); line; line = strtok_r(NULL, ";\n", &rest))
        parse_line(&test, line);
    FOR_EACH_NODE (node, test.model)
        for (int i = 0; i < node->output_count; i++)
            if (!node->outputs[i]->uses || strncmp(node->outputs[i]->name, "out", 3) == 0)
                assert_ok(graph_add_output(test.model, node->outputs[i]->name, node->outputs[i]));
    map_free(&test.values);
    return test;
}

/* ---- Checking a result ---- */

/* What specializing does for a graph with fixed shapes. */
static Status infer_and_fold(Graph *graph) {
    FOR_EACH_NODE (node, graph)
        TRY(inputs_are_constant(node) ? node_fold(graph, node) : node_infer(node));
    return INGOT_OK;
}

static Status optimize(Graph *graph) {
    TRY(infer_and_fold(graph));
    return passes_optimize(graph);
}

/* A copy whose outputs are constants, computed by the reference kernels from the same inputs each time. */
static Graph *evaluate(const Graph *graph) {
    Graph *copy;
    uint64_t seed = 1;
    assert_ok(graph_copy(graph, &copy));
    for (size_t i = 0; i < copy->inputs.count; i++) {
        Value *data = graph_add_constant(copy, &copy->inputs.items[i]->tensor);
        fill_random(&data->tensor, -2, 2, &seed);
        graph_replace_uses(copy, copy->inputs.items[i], data);
    }
    assert_ok(infer_and_fold(copy));
    assert_int_equal(copy->node_count, 0); /* or a node ran before its inputs */
    return copy;
}

static void assert_same_results(const Graph *graph, const Graph *original) {
    Graph *actual = evaluate(graph), *expected = evaluate(original);
    for (size_t i = 0; i < expected->outputs.count; i++) {
        const Value *a = actual->outputs.items[i].value, *b = expected->outputs.items[i].value;
        assert_true(same_shape(a, b));
        for (int64_t j = 0; j < shape_count(shape_of(b)); j++) {
            double got = tensor_get_real(&a->tensor, j), wanted = tensor_get_real(&b->tensor, j);
            if (!(fabs(got - wanted) <= 1e-5 * (1 + fabs(wanted))))
                fail_msg("%s[%d] is %g, not %g", expected->outputs.items[i].name, (int)j, got, wanted);
        }
    }
    graph_destroy(actual);
    graph_destroy(expected);
}

static void describe_node(FILE *stream, const Node *node) {
    bool is_own = strncmp(node->op, "ingot.", 6) == 0;
    fputs(node->op + (is_own ? 6 : 0), stream);
    if (node_is(node, FUSED_CONV) || node_is(node, FUSED_MATMUL)) {
        Epilogue epilogue = epilogue_from_node(node);
        const char *residual = node_input(node, RESIDUAL_INPUT) ? "+residual" : "";
        if (epilogue.residual_first) fputs(residual, stream);
        if (epilogue.activation.kind) fprintf(stream, "+%s", activation_name(epilogue.activation.kind));
        if (!epilogue.residual_first) fputs(residual, stream);
    }
    fputc(' ', stream);
}

static void assert_nodes(const Graph *graph, const char *expected) {
    char text[1024] = "";
    bool hides_views = strstr(expected, "...") != NULL;
    FILE *stream = fmemopen(text, sizeof(text), "w");
    FOR_EACH_NODE (node, graph)
        if (!hides_views || !node_is_view(node)) describe_node(stream, node);
    if (hides_views) fputs("... ", stream);
    fclose(stream);
    if (*text) text[strlen(text) - 1] = '\0';
    assert_string_equal(text, expected);
}

typedef struct Work {
    const Graph *model;
    Status (*pipeline)(Graph *graph);
} Work;

static Status run_on_copy(void *context) {
    const Work *work = context;
    Graph *copy;
    TRY(graph_copy(work->model, &copy));
    Status status = work->pipeline(copy);
    graph_destroy(copy);
    return status;
}

static void check_pipeline(const Graph *model, Status (*pipeline)(Graph *), const char *expected) {
    Graph *graph;
    assert_ok(graph_copy(model, &graph));
    assert_ok(pipeline(graph));
    if (expected) assert_nodes(graph, expected);
    FOR_EACH_NODE (node, graph) {
        assert_ok(op_check(node));
        assert_true(pipeline != optimize || shape_is_known(shape_of(node->outputs[0])));
    }
    assert_same_results(graph, model);
    graph_destroy(graph);
    assert_survives_failed_allocations(run_on_copy, &(Work){model, pipeline});
}

static void check_case(void **state) {
    Case test = parse_case(*state);
    assert_non_null(test.optimized);
    check_pipeline(test.model, passes_simplify_model, test.simplified);
    check_pipeline(test.model, optimize, test.optimized);
    graph_destroy(test.model);
}

/* ---- What the notation cannot say ---- */

static void test_fused_node_keeps_names_and_its_output(void **state) {
    (void)state;
    Graph *graph = parse_case("x : 1,2,4,4; c = Conv x [2,2,1,1]; n = BatchNormalization c [2] [2] [2] +[2];"
                              "s = Sigmoid n; m = Mul n s; y = Add m x")
                       .model;
    const Value *output = graph->outputs.items[0].value;
    assert_ok(optimize(graph));
    assert_int_equal(graph->node_count, 1);
    assert_string_equal(graph->first->name, "c");
    assert_ptr_equal(graph->first->outputs[0], output);
    char covered[8] = "";
    for (const Origin *origin = graph->first->absorbed; origin && strlen(covered) < 7; origin = origin->next)
        covered[strlen(covered)] = *origin->name;
    assert_int_equal(strlen(covered), 4);
    for (const char *name = "nsmy"; *name; name++)
        assert_non_null(strchr(covered, *name));
    graph_destroy(graph);
}

static void test_joined_slices_become_their_source(void **state) {
    (void)state;
    Graph *graph =
        parse_case("x : 1,8; a,b = Split x {4,4} axis=1; c = Exp b; y = Concat a b c axis=1").model;
    assert_ok(optimize(graph));
    assert_int_equal(graph->last->input_count, 2);
    assert_ptr_equal(node_input(graph->last, 0), graph->inputs.items[0]);
    graph_destroy(graph);
}

static void test_run_time_shapes_are_left_alone(void **state) {
    (void)state;
    Graph *graph = parse_case("x : 2,3; a = Reshape x {2,3}; y = Flatten a axis=0").model;
    assert_ok(infer_and_fold(graph));
    Value *dims = graph_add_value(graph, "dims");
    dims->tensor = (Tensor){INGOT_INT64, {1, {2}}};
    assert_ok(LIST_PUSH(&graph->inputs, dims));
    assert_ok(node_set_input(graph, graph->first, 1, dims));
    assert_ok(passes_optimize(graph));
    assert_nodes(graph, "Reshape Reshape");
    assert_ptr_equal(node_input(graph->first, 1), dims);
    graph_destroy(graph);
}

static void test_narrow_weights_stay_narrow(void **state) {
    (void)state;
    Graph *graph =
        parse_case("h = Cast [4] to=10; y = Cast h to=1; q = Cast [4] to=3; z = DequantizeLinear q 0.5")
            .model;
    assert_ok(passes_simplify_model(graph));
    assert_nodes(graph, "Cast DequantizeLinear");
    graph_destroy(graph);
}

/* ONNX Runtime, which runs the cases of the file too, takes only matrices. */
static void test_gemm_of_a_stack_or_a_vector(void **state) {
    (void)state;
    Graph *model =
        parse_case(
            "x : 2,5,4; v : 5; e = Exp x; a = Gemm e [5,4] [4] transA=1;"
            "y = BatchNormalization a [4] [4] [4] +[4]; b = Gemm v [5,4] [4] transA=1; z = Mul b [1,4]")
            .model;
    check_pipeline(model, passes_simplify_model, "Exp Gemm BatchNormalization Gemm Mul");
    check_pipeline(model, optimize, "Exp FusedMatMul Mul Add FusedMatMul Mul ...");
    graph_destroy(model);
}

/* Simplifying comes before any check of shapes. */
static void test_malformed_layers_are_left_for_lowering(void **state) {
    (void)state;
    const char *models[] = {
        "x : 1,2,3,3; a = Conv x [4,2,1,1]; y = BatchNormalization a [3] [3] [3] [3]",
        "x : 1,2,3,3; a = Conv x [4,2,1,1]; y = BatchNormalization a [4] [4] [1] [4]",
        "x : 1,2,3,3; a = Conv x [4,2,1,1] [2]; y = Mul a 2",
        "x : 1,2,3,3; a = Conv x 1; y = Mul a 2",
        "x : 1,2,3,3; a = ConvTranspose x [2,2,1,1] group=0; y = Mul a 2",
        "x : 1,2,3,3; a = ConvTranspose x [2,2,1,1] group=3; y = Mul a 2",
        "x : 1,2; a = Gemm x [2]; y = Mul a 2",
    };
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        Graph *graph = parse_case(models[i]).model;
        assert_ok(passes_simplify_model(graph));
        assert_int_equal(graph->node_count, 2);
        assert_int_not_equal(infer_and_fold(graph), INGOT_OK);
        graph_destroy(graph);
    }
}

static void test_long_chains_need_no_deep_stack(void **state) {
    (void)state;
    Graph *graph = parse_case("x : 2,2; y = Exp x").model;
    const char *ops[] = {"Identity", "Transpose", "Flatten", "Transpose"};
    for (int i = 0; i < 40000; i++)
        assert_non_null(graph_add_node(graph, NULL, ops[i % 4], "", graph->last->outputs, 1, 1));
    graph_set_output(graph, 0, graph->last->outputs[0]);
    assert_ok(optimize(graph));
    assert_nodes(graph, "Exp");
    graph_destroy(graph);
}

int main(void) {
    static struct CMUnitTest tests[MAX_CASES] = {
        cmocka_unit_test(test_fused_node_keeps_names_and_its_output),
        cmocka_unit_test(test_joined_slices_become_their_source),
        cmocka_unit_test(test_run_time_shapes_are_left_alone),
        cmocka_unit_test(test_narrow_weights_stay_narrow),
        cmocka_unit_test(test_gemm_of_a_stack_or_a_vector),
        cmocka_unit_test(test_malformed_layers_are_left_for_lowering),
        cmocka_unit_test(test_long_chains_need_no_deep_stack),
    };
    size_t count = 0;
    while (tests[count].name)
        count++;
    Blob *file;
    assert_ok(file_read(TESTS_FOLDER "/passes/rewrites.txt", &file));
    Region region = {0};
    char *text = region_string(&region, blob_data(file), blob_size(file));
    while ((text = strstr(text, "\ncase "))) {
        *text = '\0';
        char *name = text + strlen("\ncase ");
        text = strchr(name, '\n');
        *text++ = '\0';
        assert_true(count < MAX_CASES);
        tests[count++] = (struct CMUnitTest){.name = name, .test_func = check_case, .initial_state = text};
    }
    int failures = _cmocka_run_group_tests("passes", tests, count, NULL, NULL);
    region_free(&region);
    blob_release(file);
    return failures;
}
