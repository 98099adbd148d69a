/* The ONNX reader and writer, on graphs and on bytes that Python's tools would not produce. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "graph/attribute.h"
#include "onnx/onnx.h"
#include "onnx/schema.h"

static Value *add_input(Graph *graph, const char *name, Type type, Shape shape) {
    Value *input = graph_add_value(graph, name);
    input->tensor = (Tensor){type, shape};
    assert_ok(LIST_PUSH(&graph->inputs, input));
    return input;
}

static Value *add_op(Graph *graph, const char *op, const char *name, Value *a, Value *b) {
    return graph_add_node(graph, NULL, op, name, (Value *[]){a, b}, b ? 2 : 1, 1)->outputs[0];
}

static void add_branch(Graph *graph, Node *node, const char *name, size_t chosen) {
    Graph *branch = graph_create();
    add_input(branch, "", INGOT_NO_TYPE, (Shape){UNKNOWN});
    add_input(branch, "", INGOT_NO_TYPE, (Shape){UNKNOWN});
    assert_ok(graph_add_output(branch, "y", branch->inputs.items[chosen]));
    assert_ok(attribute_set(graph, node, &(Attribute){name, ATTRIBUTE_GRAPH, 1, .graph = branch}));
    graph_destroy(branch);
}

/* As passes leave graphs: values without names, names that clash, and outputs that are not a node's own. */
static Graph *untidy_graph(void) {
    Graph *graph = graph_create();
    Value *x = add_input(graph, "x", INGOT_FLOAT32, (Shape){2, {UNKNOWN, 300}});
    Value *flag = add_input(graph, "flag", INGOT_BOOL, (Shape){0});
    x->dim_names[0] = "batch";
    Value *weights = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, {1, {300}}});
    tensor_fill_sample(&weights->tensor, 1);
    weights->name = "y";
    graph_add_float(graph, 7)->name = "unused";
    Value *sum = add_op(graph, "Add", "first", x, weights);
    Value *product = add_op(graph, "Mul", "first", sum, graph_add_float(graph, 2));
    product->name = "x";
    Node *choice = graph_add_node(graph, NULL, "If", "choice", (Value *[]){flag, sum, product}, 3, 1);
    add_branch(graph, choice, "then_branch", 0);
    add_branch(graph, choice, "else_branch", 1);
    assert_ok(graph_add_output(graph, "y", choice->outputs[0]));
    assert_ok(graph_add_output(graph, "again", choice->outputs[0]));
    assert_ok(graph_add_output(graph, "input", x));
    assert_ok(graph_add_output(graph, "constant", weights));
    assert_ok(graph_set_metadata(graph, "task", "hidden"));
    assert_ok(graph_set_metadata(graph, "task", "detect"));
    return graph;
}

/* From a copy of just the right size, so that a sanitizer sees any read past the end. */
static Status decode(const void *bytes, size_t size, Graph **graph) {
    Blob *blob = blob_create(size);
    TRY_ALLOC(blob);
    memcpy(blob_data(blob), bytes, size);
    Status status = onnx_decode(blob, blob_data(blob), size, NULL, 0, graph);
    blob_release(blob);
    return status;
}

static Status decode_and_discard(const void *bytes, size_t size) {
    Graph *graph = NULL;
    Status status = decode(bytes, size, &graph);
    graph_destroy(graph);
    return status;
}

static OnnxEncoding encode_and_destroy(Graph *graph) {
    OnnxEncoding encoding;
    assert_ok(onnx_encode(graph, NULL, &encoding));
    graph_destroy(graph);
    return encoding;
}

static Graph *round_trip(Graph *graph) {
    OnnxEncoding encoding = encode_and_destroy(graph);
    assert_ok(decode(encoding.model.items, encoding.model.count, &graph));
    onnx_encoding_free(&encoding);
    return graph;
}

static void round_trip_keeps_the_graph(void **state) {
    (void)state;
    Graph *graph = round_trip(untidy_graph());
    const Value *x = graph->inputs.items[0];
    assert_string_equal(x->name, "x");
    assert_string_equal(SHAPE_TEXT(&x->tensor.shape), "?x300");
    assert_string_equal(x->dim_names[0], "batch");
    assert_int_equal(graph->metadata.count, 1);
    assert_string_equal(graph_metadata(graph, "task"), "detect");

    const Node *add = graph->first, *mul = add->next, *choice = mul->next;
    float expected[300];
    tensor_fill_sample(&(Tensor){INGOT_FLOAT32, {1, {300}}, expected}, 1);
    assert_string_equal(add->name, "first");
    assert_string_not_equal(mul->name, "first");
    assert_ptr_equal(node_input(add, 0), x);
    assert_memory_equal(node_input(add, 1)->tensor.data, expected, sizeof expected);

    const Graph *otherwise = attribute_graph(choice, "else_branch");
    assert_int_equal(attribute_graph(choice, "then_branch")->inputs.count, 2);
    assert_ptr_equal(node_input(otherwise->first, 0), otherwise->inputs.items[1]);
    assert_ptr_equal(node_input(choice, 2), mul->outputs[0]);

    const char *names[] = {"y", "again", "input", "constant"};
    const Value *copied[] = {NULL, choice->outputs[0], x, node_input(add, 1)};
    assert_int_equal(graph->outputs.count, COUNT_OF(names));
    assert_ptr_equal(graph->outputs.items[0].value, choice->outputs[0]);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(graph->outputs.items[i].name, names[i]);
        if (copied[i]) assert_ptr_equal(node_input(graph->outputs.items[i].value->producer, 0), copied[i]);
    }
    for (size_t i = 0; i < graph->values.count; i++)
        assert_string_not_equal(graph->values.items[i]->name, "unused");
    graph_destroy(graph);
}

static void a_second_round_trip_changes_nothing(void **state) {
    (void)state;
    OnnxEncoding once = encode_and_destroy(round_trip(untidy_graph()));
    OnnxEncoding twice = encode_and_destroy(round_trip(round_trip(untidy_graph())));
    assert_int_equal(once.model.count, twice.model.count);
    assert_memory_equal(once.model.items, twice.model.items, once.model.count);
    onnx_encoding_free(&once);
    onnx_encoding_free(&twice);
}

static void a_model_cut_anywhere_is_refused(void **state) {
    (void)state;
    OnnxEncoding encoding = encode_and_destroy(untidy_graph());
    assert_fails(decode_and_discard("", 0), INGOT_BAD_FILE, "empty");
    for (size_t size = 1; size < encoding.model.count; size++)
        assert_fails(decode_and_discard(encoding.model.items, size), INGOT_BAD_FILE, "cut off");
    onnx_encoding_free(&encoding);
}

/* ---- Models written field by field ---- */

static void put_node(WireWriter *wire, uint32_t number, const char *domain, const char *op, const char *input,
                     const char *output) {
    size_t node = wire_begin(wire, number);
    wire_put_text(wire, NODE_INPUT, input);
    wire_put_text(wire, NODE_OUTPUT, output);
    wire_put_text(wire, NODE_OP, op);
    wire_put_text(wire, NODE_DOMAIN, domain);
    wire_end(wire, node);
}

static Graph *decode_written(const WireWriter *wire) {
    Graph *graph = NULL;
    assert_ok(decode(wire->bytes.items, wire->bytes.count, &graph));
    return graph;
}

/* Opens a graph with the float input "x" and the output "y". */
static size_t begin_model(WireWriter *wire, int opset) {
    wire_put_integer(wire, MODEL_IR_VERSION, 8);
    size_t import = wire_begin(wire, MODEL_OPSET);
    wire_put_integer(wire, OPSET_VERSION, opset);
    wire_end(wire, import);
    size_t graph = wire_begin(wire, MODEL_GRAPH), input = wire_begin(wire, GRAPH_INPUT);
    wire_put_text(wire, INFO_NAME, "x");
    size_t type = wire_begin(wire, INFO_TYPE), tensor_type = wire_begin(wire, TYPE_TENSOR);
    wire_put_integer(wire, TENSOR_TYPE_ELEMENT, INGOT_FLOAT32);
    wire_end(wire, tensor_type);
    wire_end(wire, type);
    wire_end(wire, input);
    size_t output = wire_begin(wire, GRAPH_OUTPUT);
    wire_put_text(wire, INFO_NAME, "y");
    wire_end(wire, output);
    return graph;
}

static void put_one_attribute_node(WireWriter *wire, const char *op, const char *input, const char *output,
                                   const char *name, AttributeKind kind) {
    size_t node = wire_begin(wire, GRAPH_NODE);
    wire_put_text(wire, NODE_INPUT, input);
    wire_put_text(wire, NODE_OUTPUT, output);
    wire_put_text(wire, NODE_OP, op);
    size_t attribute = wire_begin(wire, NODE_ATTRIBUTE);
    wire_put_text(wire, ATTR_NAME, name);
    if (kind == ATTRIBUTE_INT)
        wire_put_integer(wire, ATTR_INT, 1);
    else
        wire_put_float(wire, kind + 1, 2);
    wire_end(wire, attribute);
    wire_end(wire, node);
}

/* At opset 7, unsorted, with a function, and with attributes that do not state their kind. */
static WireWriter old_model(void) {
    WireWriter wire = {0};
    size_t graph = begin_model(&wire, 7);
    put_node(&wire, GRAPH_NODE, "local", "Block", "c", "y");
    put_one_attribute_node(&wire, "Upsample", "b", "c", "scales", ATTRIBUTE_FLOATS);
    put_one_attribute_node(&wire, "Clip", "a", "b", "max", ATTRIBUTE_FLOAT);
    put_one_attribute_node(&wire, "Softmax", "x", "a", "axis", ATTRIBUTE_INT);
    wire_end(&wire, graph);
    size_t function = wire_begin(&wire, MODEL_FUNCTION);
    wire_put_text(&wire, FUNCTION_NAME, "Block");
    wire_put_text(&wire, FUNCTION_DOMAIN, "local");
    wire_put_text(&wire, FUNCTION_INPUT, "in");
    wire_put_text(&wire, FUNCTION_OUTPUT, "out");
    put_node(&wire, FUNCTION_NODE, "", "Relu", "in", "out");
    wire_end(&wire, function);
    assert_ok(wire.status);
    return wire;
}

static void an_old_model_is_sorted_inlined_and_upgraded(void **state) {
    (void)state;
    WireWriter wire = old_model();
    Graph *graph = decode_written(&wire);
    const char *expected[] = {"Flatten", "Softmax", "Shape", "Reshape", "Clip", "Resize", "Relu"};
    size_t i = 0;
    assert_int_equal(graph->node_count, COUNT_OF(expected));
    FOR_EACH_NODE (node, graph) {
        assert_string_equal(node->op, expected[i++]);
        if (node_is(node, "Clip")) assert_true(value_is_constant(node_input(node, 2)));
    }
    graph_destroy(graph);
    LIST_FREE(&wire.bytes);
}

/* A change may give another valid model, which must then be fit to write. */
static void check_every_flipped_bit(uint8_t *bytes, size_t size) {
    size_t in_use = memory_in_use(), refused = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        Graph *graph;
        bytes[bit / 8] ^= 1 << bit % 8;
        Status status = decode(bytes, size, &graph);
        bytes[bit / 8] ^= 1 << bit % 8;
        refused += status != INGOT_OK;
        if (status == INGOT_OK)
            graph_destroy(round_trip(graph));
        else
            assert_true(status == INGOT_BAD_FILE || status == INGOT_UNSUPPORTED);
        assert_int_equal(memory_in_use(), in_use);
    }
    assert_true(refused > size);
}

static void flipped_bits_are_refused_or_harmless(void **state) {
    (void)state;
    OnnxEncoding encoding = encode_and_destroy(untidy_graph());
    WireWriter wire = old_model();
    check_every_flipped_bit(encoding.model.items, encoding.model.count);
    check_every_flipped_bit(wire.bytes.items, wire.bytes.count);
    onnx_encoding_free(&encoding);
    LIST_FREE(&wire.bytes);
}

static void numbers_may_be_packed_or_not(void **state) {
    (void)state;
    WireWriter wire = {0};
    size_t graph_begin = begin_model(&wire, 13), tensor = wire_begin(&wire, GRAPH_INITIALIZER);
    wire_put_text(&wire, TENSOR_NAME, "y");
    wire_put_bytes(&wire, TENSOR_DIMS, "\2\2", 2);
    wire_put_integer(&wire, TENSOR_INT32S, -3);
    wire_put_integer(&wire, TENSOR_TYPE, INGOT_INT16);
    wire_put_bytes(&wire, TENSOR_INT32S, "\xac\x02\x05", 3);
    wire_put_integer(&wire, TENSOR_INT32S, 7);
    wire_end(&wire, tensor);
    wire_end(&wire, graph_begin);
    Graph *graph = decode_written(&wire);
    const Tensor *read = &graph->outputs.items[0].value->tensor;
    assert_string_equal(SHAPE_TEXT(&read->shape), "2x2");
    assert_memory_equal(read->data, ((int16_t[]){-3, 300, 5, 7}), 8);
    graph_destroy(graph);
    LIST_FREE(&wire.bytes);
}

static void aligned_weights_are_used_in_place(void **state) {
    (void)state;
    const float numbers[] = {1, 2, 3};
    WireWriter wire = {0};
    size_t graph_begin = begin_model(&wire, 13), tensor = wire_begin(&wire, GRAPH_INITIALIZER), in_place = 0;
    wire_put_text(&wire, TENSOR_NAME, "y");
    wire_put_integer(&wire, TENSOR_DIMS, 3);
    wire_put_integer(&wire, TENSOR_TYPE, INGOT_FLOAT32);
    wire_put_bytes(&wire, TENSOR_RAW, numbers, sizeof numbers);
    wire_end(&wire, tensor);
    wire_end(&wire, graph_begin);
    for (size_t shift = 0; shift < sizeof(float); shift++) {
        Blob *blob = blob_create(wire.bytes.count + shift);
        void *model = memcpy((char *)blob_data(blob) + shift, wire.bytes.items, wire.bytes.count);
        Graph *graph;
        assert_ok(onnx_decode(blob, model, wire.bytes.count, NULL, 0, &graph));
        const Value *weights = graph->outputs.items[0].value;
        in_place += weights->blob == blob;
        blob_release(blob);
        assert_int_equal((uintptr_t)weights->tensor.data % sizeof(float), 0);
        assert_memory_equal(weights->tensor.data, numbers, sizeof numbers);
        graph_destroy(graph);
    }
    assert_int_equal(in_place, 1);
    LIST_FREE(&wire.bytes);
}

static void a_long_chain_in_reverse_order_is_sorted(void **state) {
    (void)state;
    const int length = 100000;
    WireWriter wire = {0};
    size_t graph_begin = begin_model(&wire, 13);
    for (int i = length; i > 0; i--) {
        char input[16], output[16];
        snprintf(input, sizeof input, "%d", i - 1);
        snprintf(output, sizeof output, "%d", i);
        put_node(&wire, GRAPH_NODE, "", "Identity", i == 1 ? "x" : input, i == length ? "y" : output);
    }
    wire_end(&wire, graph_begin);
    Graph *graph = decode_written(&wire);
    assert_int_equal(graph->node_count, length);
    FOR_EACH_NODE (node, graph)
        assert_ptr_equal(node_input(node, 0)->producer, node->previous);
    graph_destroy(graph);
    LIST_FREE(&wire.bytes);
}

static void nesting_is_bounded(void **state) {
    (void)state;
    static size_t begins[3000];
    const uint32_t numbers[] = {GRAPH_NODE, NODE_ATTRIBUTE, ATTR_GRAPH};
    WireWriter wire = {0};
    size_t graph = begin_model(&wire, 13);
    for (size_t i = 0; i < COUNT_OF(begins); i++)
        begins[i] = wire_begin(&wire, numbers[i % 3]);
    for (size_t i = COUNT_OF(begins); i-- > 0;)
        wire_end(&wire, begins[i]);
    wire_end(&wire, graph);
    assert_fails(decode_and_discard(wire.bytes.items, wire.bytes.count), INGOT_UNSUPPORTED,
                 "more than 32 deep");
    LIST_FREE(&wire.bytes);
}

static Status read_and_write(void *context) {
    const Bytes *model = context;
    Graph *graph;
    OnnxEncoding encoding;
    TRY(decode(model->start, model->size, &graph));
    Status status = onnx_encode(graph, "weights", &encoding);
    onnx_encoding_free(&encoding);
    graph_destroy(graph);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    OnnxEncoding encoding = encode_and_destroy(untidy_graph());
    WireWriter wire = old_model();
    assert_survives_failed_allocations(read_and_write, &(Bytes){encoding.model.items, encoding.model.count});
    assert_survives_failed_allocations(read_and_write, &(Bytes){wire.bytes.items, wire.bytes.count});
    onnx_encoding_free(&encoding);
    LIST_FREE(&wire.bytes);
}

static Status read_file_and_discard(void *path) {
    Graph *graph = NULL;
    Status status = onnx_read(path, &graph);
    graph_destroy(graph);
    return status;
}

static void any_allocation_may_fail_with_a_side_file(void **state) {
    (void)state;
    char model[] = "/tmp/ingot-test-XXXXXX", side_file[sizeof model + 8];
    assert_int_equal(close(mkstemp(model)), 0);
    snprintf(side_file, sizeof side_file, "%s.data", model);
    Graph *graph = untidy_graph();
    OnnxEncoding encoding;
    assert_ok(onnx_encode(graph, side_file + strlen("/tmp/"), &encoding));
    assert_int_equal(encoding.weights.count, 1);
    assert_ok(file_write_bytes(model, encoding.model.items, encoding.model.count));
    assert_ok(file_write_bytes(side_file, encoding.weights.items[0].data, encoding.weights_size));
    assert_survives_failed_allocations(read_file_and_discard, model);
    unlink(model);
    unlink(side_file);
    onnx_encoding_free(&encoding);
    graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_trip_keeps_the_graph),
        cmocka_unit_test(a_second_round_trip_changes_nothing),
        cmocka_unit_test(a_model_cut_anywhere_is_refused),
        cmocka_unit_test(an_old_model_is_sorted_inlined_and_upgraded),
        cmocka_unit_test(flipped_bits_are_refused_or_harmless),
        cmocka_unit_test(numbers_may_be_packed_or_not),
        cmocka_unit_test(aligned_weights_are_used_in_place),
        cmocka_unit_test(a_long_chain_in_reverse_order_is_sorted),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(any_allocation_may_fail_with_a_side_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
