/* Views against element-by-element arithmetic, and what the layout and arena planners make of a graph. */
#include "backend/cpu/cpu.h"
#include "backend/schedule.h"
#include "base/arith.h"
#include "base/random.h"
#include "kernel_check.h"
#include "ops/fused.h"

static uint64_t seed = 7;

static int pick(int count) {
    return (int)(random_next(&seed) % (uint64_t)count);
}

/* Deals the factors of 144 out to a random number of axes. */
static Shape random_shape(void) {
    static const int factors[] = {2, 2, 2, 2, 3, 3};
    Shape shape = {1 + pick(5), {1, 1, 1, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        shape.dims[pick(shape.rank)] *= factors[i];
    return shape;
}

static AxisOrder random_order(int rank) {
    AxisOrder order = order_row_major();
    for (int i = 1; i < rank; i++) {
        int j = pick(i + 1);
        order.axes[i] = order.axes[j];
        order.axes[j] = i;
    }
    return order;
}

/* Where the n-th element in row-major order lies. */
static int64_t address_of(const View *view, int64_t n) {
    int64_t address = view->offset;
    for (int i = view->shape.rank - 1; i >= 0; n /= view->shape.dims[i--])
        address += n % view->shape.dims[i] * view->strides[i];
    return address;
}

static bool same_elements(const View *a, const View *b) {
    for (int64_t n = 0; n < shape_count(&a->shape); n++)
        if (address_of(a, n) != address_of(b, n)) return false;
    return true;
}

static void a_reshape_is_a_view_exactly_when_strides_exist(void **state) {
    (void)state;
    int views = 0;
    for (int trial = 0; trial < 3000; trial++) {
        Shape from = random_shape(), to = random_shape();
        View view = view_packed(INGOT_FLOAT32, &from, random_order(from.rank), 0), reshaped,
             guess = {.shape = to};
        for (int i = 0; i < to.rank; i++) /* the only strides that could work */
            guess.strides[i] = address_of(&view, shape_product(&to, i + 1, to.rank));
        bool possible = view_reshape(&view, &to, &reshaped);
        assert_int_equal(possible, same_elements(&view, &guess));
        assert_true(!possible || same_elements(&view, &reshaped));
        views += possible;

        View copy = view_packed(INGOT_FLOAT32, &from, order_for_reshape(&view, &to), 0);
        assert_true(view_reshape(&copy, &to, &reshaped));
    }
    assert_in_range(views, 500, 2500);
}

static Value *add(Graph *graph, const char *op, Value *const *inputs, int count, int64_t axis) {
    Node *node = graph_add_node(graph, NULL, op, "", inputs, count, 1);
    if (node_is(node, "Concat")) assert_ok(attribute_set_int(graph, node, "axis", axis));
    assert_ok(node_infer(node));
    return node->outputs[0];
}

static Value *conv(Graph *graph, Value *input, int64_t channels) {
    return add(
        graph, FUSED_CONV,
        (Value *[]){input, random_constant(graph, SHAPE(channels, input->tensor.shape.dims[1], 1, 1), 1)}, 2,
        0);
}

static Value *integer(Graph *graph, int64_t number) {
    return graph_add_integers(graph, &number, 1);
}

static Value *image_input(Graph *graph) {
    Value *input = random_input(graph, SHAPE(2, 3, 6, 5), 1);
    assert_ok(LIST_PUSH(&graph->inputs, input));
    return input;
}

static void plan(Graph *graph, Value *output, Schedule *schedule) {
    Device *device;
    assert_ok(graph_add_output(graph, "output", output));
    assert_ok(cpu_device_create(ISA_PORTABLE, &device));
    assert_ok(schedule_create(device, graph, schedule));
    device->calls->destroy(device);
}

static void slices_and_concats_cost_no_copy(void **state) {
    (void)state;
    Graph *graph = graph_create();
    Value *trunk = conv(graph, image_input(graph), 16), *heads[2];
    Value *half = add(graph, "Slice",
                      (Value *[]){trunk, integer(graph, 8), integer(graph, 16), integer(graph, 1)}, 4, 0);
    Value *joined = add(graph, "Concat", (Value *[]){trunk, conv(graph, half, 8)}, 2, 1);
    for (int i = 0; i < 2; i++) /* as in a detector's head: flattened, and joined along the pixels */
        heads[i] = add(
            graph, "Reshape",
            (Value *[]){conv(graph, joined, 12), graph_add_integers(graph, (int64_t[]){2, 12, 30}, 3)}, 2, 0);
    Schedule schedule;
    plan(graph, add(graph, "Concat", heads, 2, 2), &schedule);

    /* The four convolutions, and one transposition into the output for each head. */
    assert_int_equal(schedule.steps.count, 6);
    const Step *steps = schedule.steps.items;
    assert_int_equal(steps[0].outputs[0].buffer, steps[1].outputs[0].buffer);
    assert_int_equal(steps[1].inputs[0].offset, 8);
    assert_int_equal(steps[1].outputs[0].offset, 16);
    assert_int_equal(view_pixel_stride(&steps[1].outputs[0]), 24);
    schedule_free(&schedule);
    graph_destroy(graph);
}

typedef struct Tenancy {
    size_t first, last;
    bool used;
} Tenancy;

static void note_use(Tenancy *tenancy, size_t step) {
    *tenancy = (Tenancy){tenancy->used ? tenancy->first : step, step, true};
}

static void live_buffers_never_overlap_and_dead_ones_are_reused(void **state) {
    (void)state;
    enum {
        NODES = 200
    };
    Graph *graph = graph_create();
    Value *values[NODES] = {image_input(graph)};
    for (int i = 1; i < NODES; i++)
        values[i] = conv(graph, values[i - 1 - pick((int)min64(i, 6))], 1 + pick(40));
    Schedule schedule;
    plan(graph, values[NODES - 1], &schedule);

    Tenancy *tenancies = test_calloc(schedule.buffers.count, sizeof(Tenancy));
    for (size_t i = 0; i < schedule.steps.count; i++) {
        note_use(&tenancies[schedule.steps.items[i].inputs[0].buffer], i);
        note_use(&tenancies[schedule.steps.items[i].outputs[0].buffer], i);
    }
    const Buffer *buffers = schedule.buffers.items;
    size_t total = 0;
    for (size_t a = 0; a < schedule.buffers.count; a++) {
        if (!tenancies[a].used || buffers[a].kind != BUFFER_ARENA) continue;
        total += buffers[a].bytes;
        assert_true(buffers[a].place + buffers[a].bytes <= schedule.arena_bytes);
        for (size_t b = 0; b < a; b++)
            if (tenancies[b].used && buffers[b].kind == BUFFER_ARENA &&
                tenancies[a].first <= tenancies[b].last && tenancies[b].first <= tenancies[a].last)
                assert_true(buffers[a].place + buffers[a].bytes <= buffers[b].place ||
                            buffers[b].place + buffers[b].bytes <= buffers[a].place);
    }
    assert_true(schedule.arena_bytes < total / 10);
    test_free(tenancies);
    schedule_free(&schedule);
    graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reshape_is_a_view_exactly_when_strides_exist),
        cmocka_unit_test(slices_and_concats_cost_no_copy),
        cmocka_unit_test(live_buffers_never_overlap_and_dead_ones_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
