#include "kernel_check.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "accuracy/difference.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/methods/methods.h"
#include "backend/tactics.h"
#include "backend/tuning_key.h"
#include "base/arith.h"
#include "base/random.h"
#include "build/check_tactics.h"

enum {
    MAX_OPERANDS = 9,
    GAP = 3,
    GUARD_BYTE = 0xff,
    MAX_TACTICS = 128
};

static uint64_t seed = 1;
static bool checked[ISA_COUNT][MAX_TACTICS];

Value *random_constant(Graph *graph, const Shape *shape, float range) {
    Value *value = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, *shape});
    assert_non_null(value);
    for (int64_t i = 0; i < shape_count(shape); i++)
        ((float *)value->tensor.data)[i] = (2 * random_unit(&seed) - 1) * range;
    return value;
}

Value *random_bits(Graph *graph, Type type, const Shape *shape) {
    Value *value = graph_add_constant(graph, &(Tensor){type, *shape});
    assert_non_null(value);
    for (size_t i = 0; i < tensor_bytes(&value->tensor); i++)
        ((uint8_t *)value->tensor.data)[i] = (uint8_t)(random_next(&seed) >> 24);
    return value;
}

/* The data stays behind for check_tactics, but without a blob the value is no constant. */
Value *as_input(Graph *graph, const Value *constant) {
    Value *value = graph_add_value(graph, "input");
    assert_non_null(value);
    value->tensor = constant->tensor;
    return value;
}

Value *random_input(Graph *graph, const Shape *shape, float range) {
    return as_input(graph, random_constant(graph, shape, range));
}

typedef struct Fenced {
    char *mapping, *data;
    size_t mapped_bytes, bytes;
} Fenced;

static Fenced fence(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE),
           usable = (size_t)round_up((int64_t)bytes + 64, (int64_t)page);
    char *mapping = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(mapping != MAP_FAILED && mprotect(mapping + usable, page, PROT_NONE) == 0);
    memset(mapping, GUARD_BYTE, usable);
    return (Fenced){mapping, mapping + usable - bytes, usable + page, bytes};
}

/* An operand takes a random rotation of its axes, as far as `access` leaves a choice. */
static View lay_out(const Tensor *tensor, Access access, uint32_t buffer) {
    int rank = tensor->shape.rank, rotation = (int)(random_next(&seed) % 12);
    AxisOrder order = order_row_major();
    for (int i = 0; i < rank; i++)
        order.axes[i] = (i + rotation) % rank;
    order = order_for_access(access, rank, order);
    Shape padded = tensor->shape;
    if (access.kind != ACCESS_DENSE && rank > 0) padded.dims[order.axes[rank - 1]] += GAP;
    View view = view_packed(tensor->type, &padded, order, buffer);
    view.shape = tensor->shape;
    return view;
}

static size_t extent_bytes(const View *view) {
    int64_t last = 0;
    for (int i = 0; i < view->shape.rank; i++)
        last += (view->shape.dims[i] - 1) * view->strides[i];
    return (size_t)(last + 1) * ingot_type_size(view->type);
}

typedef struct Bench {
    Device *device;
    Step step;
    Schedule schedule;
    View views[MAX_OPERANDS];
    Buffer buffers[MAX_OPERANDS];
    Tensor tensors[MAX_OPERANDS];
    Fenced memory[MAX_OPERANDS];
    int output;
} Bench;

static const Value *operand(const Node *node, int index) {
    return index < node->input_count ? node_input(node, index) : node->outputs[0];
}

static void set_up(Bench *bench, const Node *node) {
    int output = bench->output = node->input_count;
    bool is_copy = node_is(node, COPY_OP);
    Access wanted[MAX_OPERANDS] = {{is_copy ? ACCESS_ANY : ACCESS_DENSE},
                                   {is_copy ? ACCESS_ANY : ACCESS_DENSE}};
    for (int i = 0; i < output; i++)
        if (operand(node, i))
            bench->views[i] =
                lay_out(&operand(node, i)->tensor,
                        (Access){value_is_constant(operand(node, i)) ? ACCESS_DENSE : ACCESS_ANY}, 0);
    if (!is_copy) bench->device->calls->choose_layout(bench->device, node, bench->views, wanted);
    for (int i = 0; i <= output; i++) {
        if (!operand(node, i)) continue;
        if (i == output || !view_allows(&bench->views[i], wanted[i]))
            bench->views[i] = lay_out(&operand(node, i)->tensor, wanted[i], 0);
        bench->views[i].buffer = (uint32_t)i;
        bench->memory[i] = fence(extent_bytes(&bench->views[i]));
        bench->tensors[i].data = bench->memory[i].data;
        bench->buffers[i] = (Buffer){BUFFER_INPUT, bench->memory[i].bytes, (size_t)i};
    }
    bench->step = (Step){node, bench->views, bench->views + output};
    bench->schedule = (Schedule){{&bench->step, 1}, {bench->buffers, MAX_OPERANDS}};
}

/* A new queue each time, so that the workspace is no larger than the tactic asked for. */
static Tensor run(Bench *bench, const Candidate *candidate, Pool *pool, Region *region) {
    const DeviceCalls *calls = bench->device->calls;
    Queue *queue;
    assert_ok(calls->queue_create(bench->device, pool, &queue));
    step_unprepare(&bench->step);
    assert_ok(calls->begin(queue, &bench->schedule, bench->tensors, NULL, 0));
    for (int i = 0; i < bench->output; i++)
        if (node_input(bench->step.node, i))
            assert_ok(calls->write(queue, &bench->views[i], node_input(bench->step.node, i)->tensor.data));
    Tensor result;
    assert_ok(step_try_candidate(&(StepInPlace){&bench->schedule, &bench->step, queue, bench->tensors},
                                 candidate, region, &result));

    void *guards = memset(test_malloc(tensor_bytes(&result)), GUARD_BYTE, tensor_bytes(&result));
    assert_ok(calls->write(queue, bench->step.outputs, guards));
    test_free(guards);
    const Fenced *output = &bench->memory[bench->output];
    for (const char *byte = output->data - 64; byte < output->data + output->bytes; byte++)
        if ((unsigned char)*byte != GUARD_BYTE)
            fail_msg("%s wrote outside its output", candidate->tactic->name);
    calls->queue_destroy(queue);
    return result;
}

static void check_on(Isa isa, Graph *graph, double tolerance, Pool *pool) {
    Bench bench = {0};
    assert_ok(cpu_device_create(isa, &bench.device));
    set_up(&bench, graph->last);
    assert_ok(step_set_tuning_keys(&graph->region, &bench.step));
    const char *signature = bench.step.signature;
    Candidates candidates;
    assert_ok(tactics_for_step(bench.device, &(TacticPolicy){NULL, SIZE_MAX}, &bench.step, &candidates));
    if (candidates.count < 2) fail_msg("no optimized kernel for %s", signature);
    Tensor expected = run(&bench, &candidates.items[candidates.count - 1], NULL, &graph->region);
    for (size_t i = 0; i + 1 < candidates.count; i++) {
        const Tactic *tactic = candidates.items[i].tactic;
        Region region = {0};
        Tensor alone = run(&bench, &candidates.items[i], NULL, &region),
               shared = run(&bench, &candidates.items[i], pool, &region);
        double error = kernel_error(&alone, &expected);
        if (!(error <= tolerance))
            fail_msg("%s on %s is off by %g for %s", tactic->name, isa_name(isa), error, signature);
        assert_memory_equal(alone.data, shared.data, tensor_bytes(&alone));
        checked[isa][tactic - bench.device->tactics.items] = true;
        region_free(&region);
    }
    step_unprepare(&bench.step);
    for (int i = 0; i <= bench.output; i++)
        if (bench.memory[i].mapping) munmap(bench.memory[i].mapping, bench.memory[i].mapped_bytes);
    bench.device->calls->destroy(bench.device);
}

static bool adds_only_dot(Isa isa) {
    return isa > 0 && ISA_PICK(gemm_kernels, isa) == ISA_PICK(gemm_kernels, (Isa)(isa - 1));
}

void check_tactics(Graph *graph, double tolerance) {
    Node *node = graph->last;
    if (node_is(node, COPY_OP))
        node->outputs[0]->tensor = node_input(node, 0)->tensor;
    else
        assert_ok(node_infer(node));
    Pool *pool;
    assert_ok(pool_create(3, &pool));
    for (int isa = 0; isa < ISA_COUNT; isa++)
        if (machine()->has_isa[isa] && (!adds_only_dot((Isa)isa) || node_is(node, INTEGER_CONV)))
            check_on((Isa)isa, graph, tolerance, pool);
    pool_destroy(pool);
    graph_destroy(graph);
}

static bool uses_dot(const Tactic *tactic) {
    const CpuMethod *method = (const CpuMethod *)tactic->method;
    return method->variants == PER_INT8_TILE || method->variants == PER_INT16_TILE ||
           method == &depthwise8_method || method == &planar8_method;
}

void assert_all_tactics_were_checked(void **state) {
    (void)state;
    for (int isa = 0; isa < ISA_COUNT; isa++) {
        if (!machine()->has_isa[isa]) {
            print_message("skipped: this processor has no %s\n", isa_name((Isa)isa));
            continue;
        }
        Device *device;
        assert_ok(cpu_device_create((Isa)isa, &device));
        for (size_t i = 0; i < device->tactics.count; i++)
            if (!checked[isa][i] && !device->tactics.items[i].method->is_reference &&
                (!adds_only_dot((Isa)isa) || uses_dot(&device->tactics.items[i])))
                fail_msg("%s on %s has no test", device->tactics.items[i].name, isa_name((Isa)isa));
        device->calls->destroy(device);
    }
}
