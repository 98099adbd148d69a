/* Layers that take turns on bands of rows must give the bits that they give one after another. */
#include <math.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/queue.h"
#include "backend/schedule.h"
#include "backend/tactics.h"
#include "base/arith.h"
#include "base/random.h"
#include "kernel_check.h"
#include "ops/integer.h"

static uint64_t seed = 11;
static int chained_runs;

static int64_t pick(int64_t count) {
    return (int64_t)(random_next(&seed) % (uint64_t)count);
}

/* Any window down the map: overlapping or with gaps, and for a convolution, with rows that see only padding.
 */
static void set_window(Graph *graph, Node *node, int64_t kernel, bool pools) {
    int64_t most_pad = pools ? kernel : kernel + 2, stride = pick(5) ? 1 : 2 + pick(2);
    assert_ok(attribute_set_ints(graph, node, "kernel_shape", (int64_t[]){kernel, kernel}, 2));
    assert_ok(attribute_set_ints(graph, node, "strides", (int64_t[]){stride, 1}, 2));
    assert_ok(attribute_set_ints(graph, node, "dilations", (int64_t[]){pools || pick(4) ? 1 : 2, 1}, 2));
    assert_ok(attribute_set_ints(graph, node, "pads",
                                 (int64_t[]){pick(most_pad), kernel / 2, pick(most_pad), kernel / 2}, 4));
}

static Value *scalar(Graph *graph, Type type, double number) {
    Value *value = graph_add_constant(graph, &(Tensor){type});
    tensor_set_real(&value->tensor, 0, number);
    return value;
}

static Node *add_integer_conv(Graph *graph, Value *input, const Shape *weights, float range) {
    Value *inputs[INTEGER_CONV_INPUTS] = {input, random_bits(graph, INGOT_INT8, weights),
                                          [WEIGHT_SCALE_INPUT] =
                                              random_constant(graph, SHAPE(weights->dims[0]), range / 64),
                                          [DATA_SCALE_INPUT] = scalar(graph, INGOT_FLOAT32, 1),
                                          [DATA_ZERO_POINT_INPUT] = scalar(graph, INGOT_UINT8, 128)};
    Node *node = graph_add_node(graph, NULL, INTEGER_CONV, "", inputs, INTEGER_CONV_INPUTS, 1);
    float numbers[2];
    Attribute quant = quant_params_attribute(RESULT_QUANT, (QuantParams){INGOT_UINT8, 1, 128}, numbers);
    assert_ok(attribute_set(graph, node, &quant));
    return node;
}

static Value *add_layer(Graph *graph, Value *input, bool may_pool) {
    int64_t channels = input->tensor.shape.dims[1], groups = pick(3) ? 1 : channels,
            kernel = 1 + pick(groups > 1 ? 5 : 2);
    bool pools = may_pool && pick(5) == 0;
    Shape weights = {4,
                     {groups > 1 ? channels
                      : pick(5)  ? 20 + pick(20)
                                 : 4,
                      channels / groups, kernel, kernel}};
    float range = 2 / sqrtf((float)(weights.dims[1] * kernel * kernel));
    Node *node = pools ? graph_add_node(graph, NULL, "MaxPool", "", &input, 1, 1)
                 : input->tensor.type == INGOT_UINT8
                     ? add_integer_conv(graph, input, &weights, range)
                     : graph_add_node(graph, NULL, FUSED_CONV, "",
                                      (Value *[]){input, random_constant(graph, &weights, range)}, 2, 1);
    if (!pools) assert_ok(attribute_set_int(graph, node, "group", groups));
    set_window(graph, node, kernel, pools);
    assert_ok(node_infer(node));
    return node->outputs[0];
}

/* Narrow, and so tall that most of its maps overflow L2. */
static Graph *random_network(Type type) {
    Graph *graph = graph_create();
    int64_t width = 9 + pick(40);
    int64_t height = (int64_t)(machine()->l2_bytes / ingot_type_size(type)) / (16 * width) + pick(7);
    Shape shape = {4, {1 + (pick(4) == 0), 3, height, width}};
    Value *value = type == INGOT_UINT8 ? as_input(graph, random_bits(graph, type, &shape))
                                       : random_input(graph, &shape, 1);
    assert_ok(LIST_PUSH(&graph->inputs, value));
    for (int64_t i = 0, layers = 3 + pick(4); i < layers; i++)
        value = add_layer(graph, value, i > 0);
    assert_ok(graph_add_output(graph, "output", value));
    return graph;
}

static void prepare_any_tactics(const Device *device, Schedule *schedule) {
    for (Step *step = schedule->steps.items; step < schedule->steps.items + schedule->steps.count; step++) {
        Candidates candidates;
        assert_ok(tactics_for_step(device, &(TacticPolicy){.workspace_bytes = SIZE_MAX}, step, &candidates));
        assert_ok(step_prepare(step, &candidates.items[pick(clamp64((int64_t)candidates.count - 1, 1, 4))]));
    }
}

/* With no threads, step by step. */
static void *run(const Device *device, const Graph *graph, const Schedule *schedule, int threads) {
    Tensor output = graph->outputs.items[0].value->tensor;
    output.data = test_calloc(1, tensor_bytes(&output));
    Pool *pool;
    Queue *queue;
    assert_ok(pool_create(threads ? threads : 1, &pool));
    assert_ok(device->calls->queue_create(device, pool, &queue));
    assert_ok(device->calls->begin(queue, schedule, &graph->inputs.items[0]->tensor, &output, 0));
    char *rings =
        threads == 1 && schedule->has_chains ? memset(cpu_rings(queue, 0), 0, cpu_ring_bytes()) : NULL;
    if (threads) assert_ok(device->calls->run(queue, NULL));
    chained_runs += rings && memcmp(rings, rings + 1, cpu_ring_bytes() - 1) != 0;
    for (size_t i = 0; !threads && i < schedule->steps.count; i++)
        assert_ok(schedule->steps.items[i].tactic->method->enqueue(&schedule->steps.items[i], queue));
    device->calls->queue_destroy(queue);
    pool_destroy(pool);
    return output.data;
}

static void check_networks(Type type, int count) {
    static const int threads[] = {1, 2, 5};
    Isa isa;
    Device *device;
    assert_ok(isa_select(&isa));
    assert_ok(cpu_device_create(isa, &device));
    chained_runs = 0;
    for (int trial = 0; trial < count; trial++) {
        Graph *graph = random_network(type);
        Schedule schedule;
        assert_ok(schedule_create(device, graph, &schedule));
        prepare_any_tactics(device, &schedule);
        void *expected = run(device, graph, &schedule, 0);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            void *actual = run(device, graph, &schedule, threads[i]);
            assert_int_equal(memcmp(actual, expected, tensor_bytes(&graph->outputs.items[0].value->tensor)),
                             0);
            test_free(actual);
        }
        test_free(expected);
        schedule_free(&schedule);
        graph_destroy(graph);
    }
    assert_true(chained_runs >= count / 2);
    device->calls->destroy(device);
}

static void float_chains(void **state) {
    (void)state;
    check_networks(INGOT_FLOAT32, 60);
}

static void quantized_chains(void **state) {
    (void)state;
    check_networks(INGOT_UINT8, 15);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(float_chains), cmocka_unit_test(quantized_chains)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
