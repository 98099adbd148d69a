/* The queue, batching and closing, under many threads. `make test-threads` runs this under ThreadSanitizer,
 * so it uses nothing but the runtime. Nothing here depends on timing: a test that needs busy streams holds
 * them. */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "backend/schedule.h"
#include "base/arith.h"
#include "base/random.h"
#include "graph/attribute.h"
#include "runtime/engine.h"
#include "support.h"

enum {
    SIDE = 4,
    MAX_SIDE = 24,
    CHANNELS = 4,
    MAX_BATCH = 4,
    INPUT_COUNT = 64,
    INPUT_SIZE = 3 * SIDE * SIDE,
    OUTPUT_SIZE = CHANNELS * SIDE * SIDE,
    AN_HOUR_MS = 3600 * 1000
};

static float pixels[MAX_BATCH * 3 * MAX_SIDE * MAX_SIDE], expected[INPUT_COUNT][OUTPUT_SIZE];
static Tensor inputs[INPUT_COUNT];

static Value *convolve(Graph *graph, Value *input, int64_t from, int64_t to) {
    Value *weights = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, {4, {to, from, 3, 3}}});
    tensor_fill_sample(&weights->tensor, (uint64_t)from);
    Node *node = graph_add_node(graph, NULL, "Conv", "Conv", (Value *[]){input, weights}, 2, 1);
    assert_ok(attribute_set_ints(graph, node, "pads", (int64_t[]){1, 1, 1, 1}, 4));
    return node->outputs[0];
}

/* Two convolutions with `width` channels between them. Start the options from zero. */
static Engine *start_wide(int64_t width, ingot_load_options options) {
    static InputSpec spec = {
        {4, {1, 3, 1, 1}}, {4, {1, 3, SIDE, SIDE}}, {4, {MAX_BATCH, 3, MAX_SIDE, MAX_SIDE}}};
    EngineDef *def = engine_def_create();
    Graph *graph = def->model = graph_create();
    def->inputs = &spec;
    Value *input = graph_add_value(graph, "image");
    input->tensor = (Tensor){INGOT_FLOAT32, {4, {UNKNOWN, 3, UNKNOWN, UNKNOWN}}};
    assert_ok(LIST_PUSH(&graph->inputs, input));
    assert_ok(graph_add_output(graph, "features",
                               convolve(graph, convolve(graph, input, 3, width), width, CHANNELS)));
    options.size = sizeof options;
    Engine *engine;
    assert_ok(engine_create(def, &options, &engine));
    return engine;
}

#define START(...) start_wide(CHANNELS, (ingot_load_options){__VA_ARGS__})

static int set_up(void **state) {
    (void)state;
    tensor_fill_sample(&(Tensor){INGOT_FLOAT32, {1, {COUNT_OF(pixels)}}, pixels}, 1);
    Engine *engine = START(.threads = 1);
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        inputs[i] = (Tensor){INGOT_FLOAT32, {4, {1, 3, SIDE, SIDE}}, pixels + i * INPUT_SIZE};
        ingot_result *result;
        assert_ok(ingot_run(engine, &inputs[i], 1, &result));
        memcpy(expected[i], ingot_result_output(result, 0)->data, sizeof expected[i]);
        ingot_result_free(result);
        if (i > 0) assert_memory_not_equal(expected[i], expected[i - 1], sizeof expected[i]);
    }
    ingot_engine_release(engine);
    return 0;
}

static ingot_request request_for(int input) {
    return (ingot_request){sizeof(ingot_request), &inputs[input], .input_count = 1};
}

/* Frees the result. */
static bool answers(ingot_result *result, int input) {
    const Tensor *output = ingot_result_output(result, 0);
    const void *bits = expected[input];
    bool right = output && tensor_bytes(output) == sizeof expected[0] &&
                 !memcmp(output->data, bits, sizeof expected[0]);
    ingot_result_free(result);
    return right;
}

static ingot_future *submit(Engine *engine, int input) {
    ingot_request request = request_for(input);
    ingot_future *future;
    assert_ok(ingot_submit_future(engine, &request, &future));
    return future;
}

static void assert_answers(ingot_future *future, int input) {
    ingot_result *result;
    assert_ok(ingot_future_take(future, &result));
    assert_true(answers(result, input));
}

static ingot_stats stats_of(const Engine *engine) {
    ingot_stats stats = INGOT_STATS;
    assert_ok(ingot_engine_stats(engine, INGOT_ALL_STREAMS, &stats));
    return stats;
}

/* ---- Holding streams ---- */

typedef struct Hold {
    Engine *engine;
    int streams;
    void (*action)(struct Hold *hold); /* done while they are held; may be NULL */
    ingot_future *futures[8];
    pthread_t thread;
    atomic_bool returned;
    Status status;
} Hold;

static Status hold_more(void *context, Plan *plan, Queue *queue, const Tensor *given, const Tensor *outputs) {
    (void)plan, (void)queue, (void)given, (void)outputs;
    Hold *hold = context;
    if (hold->streams-- > 0) return engine_observe(hold->engine, inputs, &(Observer){hold_more, hold});
    if (hold->action) hold->action(hold);
    return INGOT_OK;
}

/* Each of the streams also runs once. */
static void while_holding(Hold *hold) {
    assert_ok(hold_more(hold, NULL, NULL, NULL, NULL));
}

/* ---- Many callers ---- */

typedef struct Caller Caller;

typedef struct Ticket {
    Caller *caller;
    int input;
} Ticket;

struct Caller {
    Engine *engine;
    int requests;
    uint64_t seed;
    Ticket tickets[INPUT_COUNT];
    atomic_int right;
    pthread_t thread;
};

static void check_ticket(void *context, Status status, ingot_result *result) {
    Ticket *ticket = context;
    ticket->caller->right += answers(result, ticket->input) && status == INGOT_OK;
}

/* Takes turns among a blocking call, one into the caller's buffer, a future and a callback. */
static void *call_in_all_ways(void *argument) {
    Caller *caller = argument;
    for (int i = 0; i < caller->requests; i++) {
        int input = (int)(random_next(&caller->seed) % INPUT_COUNT);
        float elements[OUTPUT_SIZE];
        Tensor buffer = {INGOT_FLOAT32, {4, {1, CHANNELS, SIDE, SIDE}}, elements};
        ingot_request request = request_for(input);
        ingot_future *future;
        ingot_result *result = NULL;
        if (i % 4 == 1) request.outputs = &buffer, request.output_count = 1;
        if (i % 4 < 2) ingot_call(caller->engine, &request, &result);
        if (i % 4 == 2 && ingot_submit_future(caller->engine, &request, &future) == INGOT_OK)
            ingot_future_take(future, &result);
        if (i % 4 == 3) ingot_submit(caller->engine, &request, check_ticket, &caller->tickets[input]);
        bool placed = !result || (ingot_result_output(result, 0)->data == elements) == (i % 4 == 1);
        caller->right += answers(result, input) && placed;
    }
    return NULL;
}

/* Closes the engine. */
static void assert_all_get_their_own_bits(Engine *engine, int requests) {
    static Caller callers[16];
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = (Caller){engine, requests / (int)COUNT_OF(callers), i};
        for (int input = 0; input < INPUT_COUNT; input++)
            callers[i].tickets[input] = (Ticket){&callers[i], input};
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_in_all_ways, &callers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        assert_in_range(stats_of(engine).frames, 0, requests);
        pthread_join(callers[i].thread, NULL);
    }
    ingot_engine_close(engine, INGOT_CLOSE_DRAIN);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(callers[i].right, callers[i].requests);
    assert_int_equal(stats_of(engine).frames, requests);
}

static void sixteen_threads_on_eight_streams_get_their_own_bits_in_flat_memory(void **state) {
    (void)state;
    Engine *engine = START(.threads = 8, .streams = 8);
    while_holding(&(Hold){engine, 8});
    size_t before = memory_in_use();
    assert_all_get_their_own_bits(engine, 100000);
    assert_int_equal(memory_in_use(), before);
    assert_int_equal(stats_of(engine).inferences, 100000);
    ingot_engine_release(engine);
}

static void so_they_do_in_batches_on_streams_of_several_threads(void **state) {
    (void)state;
    Engine *engine = START(.threads = 4, .streams = 2, .batch_wait_ms = 0.2f);
    assert_all_get_their_own_bits(engine, 3200);
    ingot_engine_release(engine);
}

static void a_stream_costs_only_its_arena_and_scratch(void **state) {
    (void)state;
    enum {
        BOOKKEEPING = sizeof(Statistics) + 2048
    };
    size_t base = memory_in_use(), used[2], working = 0;
    for (int i = 0; i < 2; i++) {
        int streams = i ? 8 : 1;
        Engine *engine = start_wide(2048, (ingot_load_options){.threads = streams, .streams = streams});
        while_holding(&(Hold){engine, streams});
        used[i] = memory_in_use() - base;
        Plan *plan;
        assert_ok(engine_first_plan(engine, inputs, &plan));
        working = plan->schedule.arena_bytes + schedule_workspace_bytes(&plan->schedule, 1);
        plan_release(plan);
        ingot_engine_release(engine);
    }
    assert_in_range((used[1] - used[0]) / 7, working, working + BOOKKEEPING);
}

static void memory_levels_off_over_ten_thousand_random_shapes(void **state) {
    (void)state;
    Engine *engine = START(.threads = 1);
    uint64_t seed = 1;
    size_t peaks[2] = {0};
    for (int i = 0; i < 10000; i++) {
        Tensor input = {INGOT_FLOAT32, {4, {MAX_BATCH, 3, MAX_SIDE, MAX_SIDE}}, pixels};
        for (int axis = 0; axis < 4; axis += axis ? 1 : 2)
            input.shape.dims[axis] = 1 + (int64_t)(random_next(&seed) % (uint64_t)input.shape.dims[axis]);
        ingot_result *result;
        assert_ok(ingot_run(engine, &input, 1, &result));
        ingot_result_free(result);
        if (memory_in_use() > peaks[i >= 2000]) peaks[i >= 2000] = memory_in_use();
    }
    assert_in_range(peaks[1], 0, peaks[0] + peaks[0] / 20);
    ingot_engine_release(engine);
}

/* ---- A full queue ---- */

static void submit_two(Hold *hold) {
    hold->futures[0] = submit(hold->engine, 0);
    hold->futures[1] = submit(hold->engine, 1);
    assert_false(ingot_future_wait(hold->futures[0], 1));
}

static void be_refused(Hold *hold) {
    submit_two(hold);
    ingot_request request = request_for(2);
    assert_fails(ingot_submit_future(hold->engine, &request, &hold->futures[2]), INGOT_QUEUE_FULL,
                 "queue_size is 2");
    assert_null(hold->futures[2]);
}

static void a_full_queue_can_refuse(void **state) {
    (void)state;
    Hold hold = {START(.threads = 2, .streams = 2, .queue_size = 2, .when_full = INGOT_FULL_FAIL), 2,
                 be_refused};
    while_holding(&hold);
    assert_answers(hold.futures[0], 0);
    assert_answers(hold.futures[1], 1);
    assert_int_equal(stats_of(hold.engine).dropped, 1);
    ingot_engine_release(hold.engine);
}

static void push_out_the_oldest(Hold *hold) {
    ingot_result *result;
    for (int i = 0; i < 5; i++)
        hold->futures[i] = submit(hold->engine, i);
    for (int i = 0; i < 3; i++)
        assert_fails(ingot_future_take(hold->futures[i], &result), INGOT_QUEUE_FULL, "dropped");
}

static void a_full_queue_can_drop_the_oldest(void **state) {
    (void)state;
    Hold hold = {START(.threads = 1, .queue_size = 2, .when_full = INGOT_FULL_DROP_OLDEST), 1,
                 push_out_the_oldest};
    while_holding(&hold);
    assert_answers(hold.futures[3], 3);
    assert_answers(hold.futures[4], 4);
    assert_int_equal(stats_of(hold.engine).dropped, 3);
    assert_true(stats_of(hold.engine).queued_ms > 0);
    ingot_engine_reset_stats(hold.engine);
    assert_int_equal(stats_of(hold.engine).dropped + stats_of(hold.engine).frames, 0);
    ingot_engine_release(hold.engine);
}

static void *submit_a_third(void *argument) {
    Hold *hold = argument;
    ingot_request request = request_for(2);
    hold->status = ingot_submit_future(hold->engine, &request, &hold->futures[2]);
    hold->returned = true;
    return NULL;
}

static void block_a_thread(Hold *hold) {
    submit_two(hold);
    assert_int_equal(pthread_create(&hold->thread, NULL, submit_a_third, hold), 0);
    assert_false(ingot_future_wait(hold->futures[0], 50));
    assert_false(hold->returned);
}

static void a_full_queue_can_block(void **state) {
    (void)state;
    Hold hold = {START(.threads = 1, .queue_size = 2), 1, block_a_thread};
    while_holding(&hold);
    pthread_join(hold.thread, NULL);
    assert_int_equal(hold.status, INGOT_OK);
    ingot_engine_release(hold.engine); /* it drains, and the futures outlive it */
    for (int i = 0; i < 3; i++) {
        assert_true(ingot_future_wait(hold.futures[i], 0));
        assert_answers(hold.futures[i], i);
    }
}

/* ---- Closing ---- */

static void *close_and_cancel(void *argument) {
    Hold *hold = argument;
    ingot_engine_close(hold->engine, INGOT_CLOSE_CANCEL);
    hold->returned = true;
    return NULL;
}

static void *run_blocking(void *argument) {
    Hold *hold = argument;
    ingot_result *result;
    hold->status = ingot_run(hold->engine, inputs, 1, &result);
    return NULL;
}

static void cancel_all_that_wait(Hold *hold) {
    Hold submitter = {hold->engine}, caller = {hold->engine};
    block_a_thread(&submitter);
    assert_int_equal(pthread_create(&caller.thread, NULL, run_blocking, &caller), 0);
    assert_false(ingot_future_wait(submitter.futures[0], 20));
    assert_int_equal(pthread_create(&hold->thread, NULL, close_and_cancel, hold), 0);
    ingot_result *result;
    for (int i = 0; i < 2; i++)
        assert_fails(ingot_future_take(submitter.futures[i], &result), INGOT_CANCELLED, "closed");
    pthread_join(submitter.thread, NULL);
    pthread_join(caller.thread, NULL);
    assert_int_equal(submitter.status, INGOT_CANCELLED);
    assert_int_equal(caller.status, INGOT_CANCELLED);
    assert_false(hold->returned); /* the call that holds the stream has yet to end */
}

static void closing_can_cancel_all_but_what_runs(void **state) {
    (void)state;
    Hold hold = {START(.threads = 1, .queue_size = 2), 1, cancel_all_that_wait};
    while_holding(&hold);
    pthread_join(hold.thread, NULL);
    ingot_result *result;
    assert_fails(ingot_run(hold.engine, inputs, 1, &result), INGOT_CANCELLED, "closed");
    ingot_engine_release(hold.engine);
}

static void cancel_the_middle_one(Hold *hold) {
    for (int i = 0; i < 3; i++)
        hold->futures[i] = submit(hold->engine, i);
    ingot_future_cancel(hold->futures[1]);
    ingot_result *result;
    assert_fails(ingot_future_take(hold->futures[1], &result), INGOT_CANCELLED, "cancelled");
}

static void one_call_can_be_cancelled(void **state) {
    (void)state;
    Hold hold = {START(.threads = 1, .queue_size = 3), 1, cancel_the_middle_one};
    while_holding(&hold);
    assert_answers(hold.futures[0], 0);
    assert_answers(hold.futures[2], 2);
    ingot_engine_release(hold.engine);
}

/* Whether it waits, runs in a batch or has ended by then. */
static void cancelling_a_call_never_harms_the_others(void **state) {
    (void)state;
    Engine *engine = START(.threads = 4, .streams = 2, .max_batch = MAX_BATCH);
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        ingot_future *futures[2 * MAX_BATCH];
        int count = COUNT_OF(futures), unwanted = (int)(random_next(&seed) % COUNT_OF(futures));
        for (int i = 0; i < count; i++)
            futures[i] = submit(engine, i);
        ingot_future_cancel(futures[unwanted]);
        for (int i = 0; i < count; i++) {
            ingot_result *result;
            Status status = ingot_future_take(futures[i], &result);
            assert_true(status == INGOT_OK ? answers(result, i) : status == INGOT_CANCELLED && i == unwanted);
        }
    }
    ingot_engine_release(engine);
}

static int always(void *context) {
    (void)context;
    return 1;
}

static void *wait_and_give_up(void *argument) {
    ingot_set_cancel_callback(always, NULL);
    return run_blocking(argument);
}

static void let_a_caller_give_up(Hold *hold) {
    assert_int_equal(pthread_create(&hold->thread, NULL, wait_and_give_up, hold), 0);
    pthread_join(hold->thread, NULL);
}

static void a_cancel_callback_ends_a_wait_without_a_leak(void **state) {
    (void)state;
    size_t before = memory_in_use();
    Hold hold = {START(.threads = 1), 1, let_a_caller_give_up};
    while_holding(&hold);
    assert_int_equal(hold.status, INGOT_CANCELLED);
    assert_answers(submit(hold.engine, 0), 0);
    ingot_engine_release(hold.engine);
    assert_int_equal(memory_in_use(), before);
}

static void count_answer(void *context, Status status, ingot_result *result) {
    ((Caller *)context)->right += answers(result, 0) && status == INGOT_OK;
}

/* On the only worker, each of these would wait for ever if it waited as other threads do. */
static void use_the_engine_up(void *context, Status status, ingot_result *result) {
    Caller *caller = context;
    count_answer(caller, status, result);
    ingot_request request = request_for(0);
    for (int i = 0; i < 5; i++)
        ingot_submit(caller->engine, &request, count_answer, caller);
    status = ingot_call(caller->engine, &request, &result);
    count_answer(caller, status, result);
    ingot_engine_close(caller->engine, INGOT_CLOSE_DRAIN);
    ingot_engine_release(caller->engine);
}

static void a_callback_may_call_submit_close_and_release(void **state) {
    (void)state;
    size_t before = memory_in_use();
    static Caller caller;
    caller.engine = START(.threads = 1, .queue_size = 1);
    ingot_request request = request_for(0);
    assert_ok(ingot_submit(caller.engine, &request, use_the_engine_up, &caller));
    while (memory_in_use() != before)
        sched_yield();
    assert_int_equal(caller.right, 7);
}

/* ---- Batches and buffers ---- */

static void a_full_batch_does_not_wait_and_closing_sends_off_the_rest(void **state) {
    (void)state;
    Engine *engine = START(.threads = 1, .batch_wait_ms = AN_HOUR_MS);
    ingot_future *futures[MAX_BATCH + 2];
    for (int i = 0; i < MAX_BATCH + 2; i++)
        futures[i] = submit(engine, i);
    for (int i = 0; i < MAX_BATCH; i++)
        assert_answers(futures[i], i);
    assert_false(ingot_future_wait(futures[MAX_BATCH], 10));
    ingot_engine_close(engine, INGOT_CLOSE_DRAIN);
    for (int i = MAX_BATCH; i < MAX_BATCH + 2; i++)
        assert_answers(futures[i], i);
    assert_int_equal(stats_of(engine).inferences, 2);
    assert_true(stats_of(engine).mean_batch == 3);
    ingot_engine_release(engine);
}

static void a_lone_call_leaves_at_its_deadline(void **state) {
    (void)state;
    Engine *engine = START(.threads = 1, .batch_wait_ms = 20);
    assert_answers(submit(engine, 0), 0);
    assert_true(stats_of(engine).queued_ms >= 20);
    ingot_engine_release(engine);
}

static void unsuitable_requests_are_refused(void **state) {
    (void)state;
    Engine *engine = START(.threads = 1);
    ingot_result *result;
    ingot_future *future;
    assert_fails(ingot_call(engine, &(ingot_request){0}, &result), INGOT_BAD_OPTION, "INGOT_REQUEST");
    struct {
        ingot_request known;
        int64_t later;
    } of_later_release = {{sizeof of_later_release}, 1};
    assert_fails(ingot_call(engine, &of_later_release.known, &result), INGOT_BAD_OPTION, "lacks");
    assert_fails(ingot_submit_future(engine, &(ingot_request)INGOT_REQUEST, &future), INGOT_BAD_INPUT,
                 "not 0");
    ingot_request request = request_for(0);
    Tensor buffer = {INGOT_FLOAT32, {4, {1, CHANNELS, SIDE, SIDE}}, pixels + 1};
    request.outputs = &buffer;
    assert_fails(ingot_call(engine, &request, &result), INGOT_BAD_INPUT, "buffers for 0");
    request.output_count = 1;
    assert_fails(ingot_call(engine, &request, &result), INGOT_BAD_INPUT, "overlaps");
    buffer = (Tensor){INGOT_FLOAT32, {1, {2}}, (float[2]){0}};
    assert_ok(ingot_submit_future(engine, &request, &future));
    assert_fails(ingot_future_take(future, &result), INGOT_BAD_INPUT,
                 "output 'features': its buffer must be float32 1x4x4x4, not float32 2");
    assert_fails(ingot_engine_stats(engine, 1, &(ingot_stats)INGOT_STATS), INGOT_BAD_OPTION, "no stream 1");
    ingot_engine_release(engine);
}

/* A batch that fails is run call by call, so a failed allocation need not fail any call. */
static void any_allocation_may_fail(void **state) {
    (void)state;
    size_t before = memory_in_use();
    for (long successes = 0, left = -1; left < 0; successes++) {
        Engine *engine = START(.threads = 1, .batch_wait_ms = AN_HOUR_MS);
        ingot_future *futures[3];
        memory_fail_after(successes);
        for (int i = 0; i < 3; i++) {
            ingot_request request = request_for(i);
            if (ingot_submit_future(engine, &request, &futures[i]) != INGOT_OK) assert_null(futures[i]);
        }
        ingot_engine_release(engine);
        left = memory_fail_after(-1);
        int right = 0;
        for (int i = 0; i < 3; i++) {
            ingot_result *result;
            Status status = futures[i] ? ingot_future_take(futures[i], &result) : INGOT_OUT_OF_MEMORY;
            assert_true(status == INGOT_OK ? answers(result, i) : status == INGOT_OUT_OF_MEMORY);
            right += status == INGOT_OK;
        }
        assert_in_range(right, left < 0 ? 2 : 3, 3);
        assert_int_equal(memory_in_use(), before);
    }
}

/* ---- Percentiles ---- */

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void percentiles_are_within_one_percent_from_microseconds_to_hours(void **state) {
    (void)state;
    static double samples[1001];
    static LatencyHistogram halves[2];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        samples[i] = 1e-3 * exp2((double)(random_next(&seed) % 32000) / 1000);
        latency_add(&halves[i % 2], samples[i]);
    }
    latency_merge(&halves[0], &halves[1]);
    qsort(samples, COUNT_OF(samples), sizeof(double), compare_doubles);
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        assert_true(fabs(latency_percentile(&halves[0], (double)i / 10) / samples[i] - 1) < 0.01);
}

int main(void) {
#ifdef __SANITIZE_THREAD__
    cmocka_set_skip_filter("*random_shapes"); /* long, and on one thread */
#endif
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_threads_on_eight_streams_get_their_own_bits_in_flat_memory),
        cmocka_unit_test(so_they_do_in_batches_on_streams_of_several_threads),
        cmocka_unit_test(a_stream_costs_only_its_arena_and_scratch),
        cmocka_unit_test(memory_levels_off_over_ten_thousand_random_shapes),
        cmocka_unit_test(a_full_queue_can_refuse),
        cmocka_unit_test(a_full_queue_can_drop_the_oldest),
        cmocka_unit_test(a_full_queue_can_block),
        cmocka_unit_test(closing_can_cancel_all_but_what_runs),
        cmocka_unit_test(one_call_can_be_cancelled),
        cmocka_unit_test(cancelling_a_call_never_harms_the_others),
        cmocka_unit_test(a_cancel_callback_ends_a_wait_without_a_leak),
        cmocka_unit_test(a_callback_may_call_submit_close_and_release),
        cmocka_unit_test(a_full_batch_does_not_wait_and_closing_sends_off_the_rest),
        cmocka_unit_test(a_lone_call_leaves_at_its_deadline),
        cmocka_unit_test(unsuitable_requests_are_refused),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(percentiles_are_within_one_percent_from_microseconds_to_hours),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
