/* Engines, streams, plans and the tuner, on a small network with a free batch and size. */
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "accuracy/compare.h"
#include "base/arith.h"
#include "build/tune.h"
#include "graph/copy.h"
#include "kernel_check.h"
#include "runtime/profile.h"

enum {
    SIDE = 12,
    MAX_SIDE = 64,
    MAX_BATCH = 4
};

static Graph *network, *data_dependent;
static float pixels[MAX_BATCH * 3 * MAX_SIDE * MAX_SIDE];

static Value *add(Graph *graph, const char *op, Value *a, Value *b) {
    Node *node = graph_add_node(graph, NULL, op, op, (Value *[]){a, b}, b ? 2 : 1, 1);
    if (node_is(node, "Conv")) assert_ok(attribute_set_ints(graph, node, "pads", (int64_t[]){1, 1, 1, 1}, 4));
    if (node_is(node, "Concat")) assert_ok(attribute_set_int(graph, node, "axis", 1));
    return node->outputs[0];
}

static Graph *make_network(bool finds_positives) {
    Graph *graph = graph_create();
    Value *input = graph_add_value(graph, "image");
    input->tensor = (Tensor){INGOT_FLOAT32, *SHAPE(UNKNOWN, 3, UNKNOWN, UNKNOWN)};
    assert_ok(LIST_PUSH(&graph->inputs, input));
    Value *a =
        add(graph, "Relu", add(graph, "Conv", input, random_constant(graph, SHAPE(16, 3, 3, 3), 0.3f)), NULL);
    Value *b = add(graph, "Add", add(graph, "Conv", a, random_constant(graph, SHAPE(16, 16, 3, 3), 0.1f)), a);
    Value *output = add(graph, "Sin", add(graph, "Concat", a, b), NULL);
    if (finds_positives) output = add(graph, "Neg", add(graph, "NonZero", a, NULL), NULL);
    assert_ok(graph_add_output(graph, "features", output));
    graph_remove_dead(graph);
    return graph;
}

static int set_up(void **state) {
    (void)state;
    network = make_network(false);
    data_dependent = make_network(true);
    tensor_fill_sample(&(Tensor){INGOT_FLOAT32, *SHAPE(COUNT_OF(pixels)), pixels}, 1);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    graph_destroy(network);
    graph_destroy(data_dependent);
    return 0;
}

static Status make_engine_def(const Graph *model, EngineDef **result) {
    static InputSpec spec = {
        {4, {1, 3, 1, 1}}, {4, {1, 3, SIDE, SIDE}}, {4, {MAX_BATCH, 3, MAX_SIDE, MAX_SIDE}}};
    TRY_ALLOC(*result = engine_def_create());
    (*result)->inputs = &spec;
    Status status = graph_copy(model, &(*result)->model);
    if (status != INGOT_OK) engine_def_destroy(*result);
    return status;
}

static Engine *start(EngineDef *def, int threads, int streams) {
    Engine *engine;
    if (!def) assert_ok(make_engine_def(network, &def));
    assert_ok(
        engine_create(def, &(ingot_load_options){sizeof(ingot_load_options), threads, streams}, &engine));
    return engine;
}

static Tensor image(int64_t batch, int64_t side, int64_t first_sample) {
    return (Tensor){INGOT_FLOAT32, {4, {batch, 3, side, side}}, pixels + first_sample * 3 * side * side};
}

static ingot_result *run(Engine *engine, Tensor input) {
    ingot_result *result;
    assert_ok(ingot_run(engine, &input, 1, &result));
    return result;
}

static void a_sample_gets_the_same_bits_in_any_batch_and_on_any_threads(void **state) {
    (void)state;
    Engine *one = start(NULL, 1, 1), *three = start(NULL, 3, 1);
    ingot_result *together = run(three, image(MAX_BATCH, 30, 0));
    ingot_engine_release(three); /* the result outlives it */
    for (int sample = 0; sample < MAX_BATCH; sample++) {
        ingot_result *alone = run(one, image(1, 30, sample));
        size_t bytes = tensor_bytes(ingot_result_output(alone, 0));
        assert_memory_equal(ingot_result_output(alone, 0)->data,
                            (char *)ingot_result_output(together, 0)->data + sample * bytes, bytes);
        ingot_result_free(alone);
    }
    ingot_result_free(together);
    ingot_engine_release(one);
}

static void a_run_allocates_only_its_result(void **state) {
    (void)state;
    enum {
        PLENTY = 1000,
        FOR_THE_RESULT = 3 /* itself, its list and its tensor */
    };
    Engine *engine = start(NULL, 2, 1);
    ingot_result_free(run(engine, image(1, SIDE, 0)));
    memory_fail_after(PLENTY);
    ingot_result_free(run(engine, image(1, SIDE, 0)));
    assert_int_equal(PLENTY - memory_fail_after(-1), FOR_THE_RESULT);
    ingot_engine_release(engine);
}

static void memory_levels_off_while_shapes_keep_changing(void **state) {
    (void)state;
    Engine *engine = start(NULL, 1, 1);
    size_t after_lap[3];
    for (int lap = 0; lap < 3; lap++) {
        for (int side = 1; side <= 3 * PLAN_CACHE_SIZE; side++)
            ingot_result_free(run(engine, image(1, side, 0)));
        after_lap[lap] = memory_in_use();
    }
    assert_int_equal(after_lap[2], after_lap[1]);
    ingot_engine_release(engine);
}

static void a_step_takes_a_few_kilobytes(void **state) {
    (void)state;
    enum {
        STEPS = 1000
    };
    Graph *chain;
    assert_ok(graph_copy(network, &chain));
    for (int i = 0; i < STEPS; i++)
        graph_set_output(chain, 0, add(chain, "Tanh", chain->outputs.items[0].value, NULL));
    EngineDef *def;
    assert_ok(make_engine_def(chain, &def));
    size_t before = memory_in_use();
    Engine *engine = start(def, 1, 1);
    assert_in_range((memory_in_use() - before) / STEPS, 1 << 10, 8 << 10);
    ingot_engine_release(engine);
    graph_destroy(chain);
}

static void wrong_inputs_are_refused_with_what_would_do(void **state) {
    (void)state;
    Engine *engine = start(NULL, 1, 1);
    ingot_result *result;
    Tensor input = image(MAX_BATCH + 1, SIDE, 0);
    assert_fails(ingot_run(engine, &input, 1, &result), INGOT_BAD_INPUT, "takes 1x3x1x1 to 4x3x64x64");
    input = (Tensor){INGOT_FLOAT32, *SHAPE(1, SIDE, SIDE, 3), pixels};
    assert_fails(ingot_run(engine, &input, 1, &result), INGOT_BAD_INPUT,
                 "'image' must have the shape ?x3x?x?, not 1x12x12x3");
    input = (Tensor){INGOT_UINT8, *SHAPE(1, 3, SIDE, SIDE), pixels};
    assert_fails(ingot_run(engine, &input, 1, &result), INGOT_BAD_INPUT, "must be float32, not uint8");
    input = (Tensor){INGOT_FLOAT32, *SHAPE(1, 3, SIDE, SIDE), (char *)pixels + 1};
    assert_fails(ingot_run(engine, &input, 1, &result), INGOT_BAD_INPUT, "not aligned");
    assert_fails(ingot_run(engine, &input, 2, &result), INGOT_BAD_INPUT, "1 input tensors, not 2");
    ingot_engine_release(engine);
}

typedef struct Caller {
    Engine *engine;
    Tensor input;
    ingot_result *expected;
    int mistakes;
    pthread_t thread;
} Caller;

static void *call_repeatedly(void *argument) {
    Caller *caller = argument;
    const Tensor *expected = ingot_result_output(caller->expected, 0);
    for (int i = 0; i < 100; i++) {
        ingot_result *result = NULL;
        bool ran = ingot_run(caller->engine, &caller->input, 1, &result) == INGOT_OK;
        caller->mistakes +=
            !ran || memcmp(ingot_result_output(result, 0)->data, expected->data, tensor_bytes(expected)) != 0;
        ingot_result_free(result);
    }
    return NULL;
}

static void each_caller_gets_its_own_answer(void **state) {
    (void)state;
    Caller callers[6];
    Engine *engine = start(NULL, 4, 3);
    for (int i = 0; i < (int)COUNT_OF(callers); i++) {
        Tensor input = image(1, SIDE + i % 2, i);
        callers[i] = (Caller){engine, input, run(engine, input)};
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].mistakes, 0);
        ingot_result_free(callers[i].expected);
    }
    ingot_engine_release(engine);
}

static void denormals_are_the_callers_again_after_a_run(void **state) {
    (void)state;
    Engine *engine = start(NULL, 2, 1);
    ingot_result_free(run(engine, image(1, 40, 0)));
    volatile float tiny = 1e-40f;
    assert_true(tiny * 2 > 0);
    ingot_engine_release(engine);
}

static void a_forked_child_is_told_to_load_again(void **state) {
    (void)state;
    Engine *engine = start(NULL, 2, 1);
    Tensor input = image(1, 40, 0);
    ingot_result_free(run(engine, input));
    pid_t child = fork();
    if (child == 0) {
        ingot_result *result;
        bool refused = ingot_run(engine, &input, 1, &result) == INGOT_UNSUPPORTED &&
                       strstr(ingot_error_message(), "fork");
        ingot_engine_release(engine);
        _exit(!refused);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    ingot_engine_release(engine);
}

static Status load_and_run(void *model) {
    EngineDef *def;
    Engine *engine;
    TRY(make_engine_def(model, &def));
    TRY(engine_create(def, &(ingot_load_options){sizeof(ingot_load_options), 1, 1}, &engine));
    ingot_result *result;
    Tensor input = image(2, 5, 0);
    Status status = ingot_run(engine, &input, 1, &result);
    ingot_result_free(result);
    ingot_engine_release(engine);
    return status;
}

static Status tune_briefly(void *model) {
    EngineDef *def;
    TRY(make_engine_def(model, &def));
    Status status = tune(def, &(TuneOptions){1, 1}, &(TuneSummary){0});
    engine_def_destroy(def);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    assert_survives_failed_allocations(load_and_run, network);
    assert_survives_failed_allocations(load_and_run, data_dependent);
    assert_survives_failed_allocations(tune_briefly, network);
}

/* The tactic of the second convolution, once the tuner's choice for it has been replaced. */
static void assert_tactic(const char *choice, const char *device, const char *filter, const char *expected) {
    EngineDef *def;
    assert_ok(make_engine_def(network, &def));
    assert_ok(tune(def, &(TuneOptions){1, 1}, &(TuneSummary){0}));
    Choice changed = *def->choices.list.items[1];
    assert_non_null(strstr(changed.step, "16>16"));
    def->choices.list.items[1]->tactic = "forgotten";
    changed.tactic = choice;
    if (device) changed.device = device;
    assert_ok(choices_put(&def->choices, &changed));
    def->policy.filter = filter;

    Engine *engine = start(def, 2, 1);
    Tensor input = image(3, SIDE, 0);
    Profile profile;
    assert_ok(engine_profile(engine, &input, 0, &profile));
    assert_memory_equal(profile.layers.items[1].tactic, expected, strlen(expected));
    profile_free(&profile);
    ingot_engine_release(engine);
}

static void choices_are_hints(void **state) {
    (void)state;
    assert_tactic("plain", NULL, NULL, "plain"); /* for other threads and another batch too */
    assert_tactic("plain", "another processor", "-winograd", "direct");
    assert_tactic("from.the.future", NULL, "-all,+winograd2", "winograd2");
}

static void the_check_sees_a_wrong_element(void **state) {
    (void)state;
    Tensor expected = {INGOT_FLOAT32, *SHAPE(3), (float[]){100, -2, NAN}};
    assert_true(kernel_error(&(Tensor){INGOT_FLOAT32, .data = (float[]){100.001f, -2, 0}}, &expected) <
                KERNEL_TOLERANCE);
    assert_true(kernel_error(&(Tensor){INGOT_FLOAT32, .data = (float[]){100, -2.2f, 0}}, &expected) >
                KERNEL_TOLERANCE);
    assert_true(kernel_error(&(Tensor){INGOT_FLOAT32, .data = (float[]){100, NAN, 0}}, &expected) >
                KERNEL_TOLERANCE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_gets_the_same_bits_in_any_batch_and_on_any_threads),
        cmocka_unit_test(a_run_allocates_only_its_result),
        cmocka_unit_test(memory_levels_off_while_shapes_keep_changing),
        cmocka_unit_test(a_step_takes_a_few_kilobytes),
        cmocka_unit_test(wrong_inputs_are_refused_with_what_would_do),
        cmocka_unit_test(each_caller_gets_its_own_answer),
        cmocka_unit_test(denormals_are_the_callers_again_after_a_run),
        cmocka_unit_test(a_forked_child_is_told_to_load_again),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(choices_are_hints),
        cmocka_unit_test(the_check_sees_a_wrong_element),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
