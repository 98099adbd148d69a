/* The tools fail cleanly whichever allocation fails, and their parsers take any damage. */
#include "support.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/random.h"
#include "data/class_names.h"
#include "data/npy.h"
#include "media/image/image.h"
#include "onnx/onnx.h"
#include "tools/options/options.h"

static char folder[] = "/tmp/ingot-tools-XXXXXX";

static void write_classifier(const char *path) {
    Graph *graph = graph_create();
    Value *x = graph_add_value(graph, "x");
    x->tensor = (Tensor){INGOT_FLOAT32, {4, {UNKNOWN, 3, 4, 4}}};
    assert_ok(LIST_PUSH(&graph->inputs, x));
    Node *pool = graph_add_node(graph, NULL, "GlobalAveragePool", "", &x, 1, 1);
    pool->outputs[0]->tensor = (Tensor){INGOT_FLOAT32, {4, {UNKNOWN, 3, 1, 1}}};
    assert_ok(graph_add_output(graph, "y", pool->outputs[0]));
    OnnxEncoding encoding = {0};
    assert_ok(onnx_encode(graph, NULL, &encoding));
    assert_ok(file_write_bytes(path, encoding.model.items, encoding.model.count));
    onnx_encoding_free(&encoding);
    graph_destroy(graph);
}

/* Two float16 images with a free height, through x -> a -> b -> y. */
static void write_chain(const char *path) {
    Graph *graph = graph_create();
    Value *value = graph_add_value(graph, "x");
    value->tensor = (Tensor){INGOT_FLOAT16, {4, {2, 3, UNKNOWN, 4}}};
    assert_ok(LIST_PUSH(&graph->inputs, value));
    for (const char *const *name = (const char *const[]){"a", "b", "y", NULL}; *name; name++) {
        value = graph_add_node(graph, NULL, "Relu", "", &value, 1, 1)->outputs[0];
        value->name = *name;
    }
    assert_ok(graph_add_output(graph, "y", value));
    Region region = {0};
    assert_ok(onnx_write(graph, path, ONNX_LARGEST_FILE, &region, &(OnnxFile){0}));
    region_free(&region);
    graph_destroy(graph);
}

/* Two convolutions with a Relu between them, and samples to calibrate them on. */
static void write_convolutions(const char *path, const char *samples_path) {
    Graph *graph = graph_create();
    Value *value = graph_add_value(graph, "x");
    value->tensor = (Tensor){INGOT_FLOAT32, {4, {1, 4, 2, 2}}};
    assert_ok(LIST_PUSH(&graph->inputs, value));
    for (uint64_t i = 0; i < 2; i++) {
        Value *weight = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, {4, {4, 4, 1, 1}}});
        tensor_fill_sample(&weight->tensor, i);
        if (i) value = graph_add_node(graph, NULL, "Relu", "", &value, 1, 1)->outputs[0];
        value = graph_add_node(graph, NULL, "Conv", "", (Value *[]){value, weight}, 2, 1)->outputs[0];
    }
    assert_ok(graph_add_output(graph, "y", value));
    Region region = {0};
    assert_ok(onnx_write(graph, path, ONNX_LARGEST_FILE, &region, &(OnnxFile){0}));
    region_free(&region);
    graph_destroy(graph);
    Tensor samples = {INGOT_FLOAT32, {4, {4, 4, 2, 2}}, (float[64]){0}};
    tensor_fill_sample(&samples, 3);
    assert_ok(npy_write(samples_path, &samples));
}

static int set_up(void **state) {
    (void)state;
    if (!mkdtemp(folder) || chdir(folder) != 0) return -1;
    write_classifier("m.onnx");
    write_chain("chain.onnx");
    write_convolutions("conv.onnx", "samples.npy");
    static const char names[] = "names: [red, green, blue]";
    assert_ok(file_write_bytes("names.yaml", names, strlen(names)));
    assert_ok(file_write_bytes("labels.txt", "p.png red", 9));
    NamedTensor array = {"x", {INGOT_FLOAT64, {3, {3, 4, 4}}, (double[48]){1}}};
    assert_ok(npz_write("x.npz", &array, 1));
    assert_ok(npy_write("x.npy", &array.tensor));
    static const char list[] = "%y\nx:=x.raw";
    assert_ok(file_write_bytes("list.txt", list, strlen(list)));
    assert_ok(file_write_bytes("x.raw", (float[48]){1}, sizeof(float[48])));
    assert_ok(image_write("in/p.png", &(Image){2, 2, (uint8_t[12]){255}}));
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

typedef struct Job {
    ingot_status (*tool)(const char *options, const ingot_monitor *monitor);
    const char *options;
} Job;

static Status do_job(void *context) {
    const Job *job = context;
    return job->tool(job->options, NULL);
}

static void tools_survive_failed_allocations(void **state) {
    (void)state;
    Job jobs[] = {
        {ingot_tool_build,
         "{\"model\": \"m.onnx\", \"effort\": 0, \"batch\": [1, 2], \"mean\": {\"x\": 0.5}, "
         "\"task\": \"classify\", \"names\": \"names.yaml\"}"},
        {ingot_tool_inspect, "{\"engine\": \"m.ingot\", \"batch\": 1}"},
        {ingot_tool_run, "{\"engine\": \"m.ingot\", \"input\": \"x.npz\", \"save\": \"y.npz\"}"},
        {ingot_tool_run,
         "{\"engine\": \"m.ingot\", \"sources\": \"in\", \"draw\": \"out\", \"classes\": \"red,2\"}"},
        {ingot_tool_run, "{\"engine\": \"m.ingot\", \"input_list\": \"list.txt\", \"output_dir\": \"out\"}"},
        {ingot_tool_eval, "{\"engine\": \"m.ingot\", \"images\": \"in\", \"labels\": \"labels.txt\"}"},
        {ingot_tool_verify,
         "{\"engine\": \"m.ingot\", \"model\": \"m.onnx\", \"data\": \"x.npz\", \"layers\": true}"},
        {ingot_tool_verify, "{\"engine\": \"m.ingot\", \"data\": \"x.npz\", \"reference\": \"y.npz\"}"},
        {ingot_tool_bench, "{\"engines\": \"m.ingot\", \"iterations\": 2, \"warmup\": 1, \"threads\": 1}"},
        {ingot_tool_bench, "{\"engines\": \"m.ingot\", \"iterations\": 1, \"threads\": 1, \"input\": \"in\", "
                           "\"warmup\": 0, \"report\": \"/dev/null\", \"trace\": \"trace.json\"}"},
        {ingot_tool_measure, "{\"command\": [\"true\", \"{input_list}\"], \"input_list\": \"list.txt\", "
                             "\"env\": {\"A\": 1}, \"idle_seconds\": 0}"},
    };
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_ok(do_job(&jobs[i]));
        assert_survives_failed_allocations(do_job, &jobs[i]);
    }
}

static void edits_survive_failed_allocations(void **state) {
    (void)state;
    Job jobs[] = {
        {ingot_tool_build,
         "{\"model\": \"chain.onnx\", \"effort\": 0, \"start\": \"a\", \"end\": \"b,y\", \"split\": \"a:0\", "
         "\"shape\": \"a=1x3x4x4\", \"pixel_format\": \"a_0=nv12\", \"interpolation\": \"nearest\", "
         "\"scale\": 255}"},
        {ingot_tool_bench, "{\"engines\": \"chain.ingot\", \"iterations\": 1, \"warmup\": 0, "
                           "\"source_size\": 6, \"threads\": 1}"},
        {ingot_tool_export, "{\"engine\": \"chain.ingot\", \"output\": \"/dev/null\", \"with_recipe\": true, "
                            "\"source_size\": \"2x6\"}"},
        {ingot_tool_export, "{\"engine\": \"chain.onnx\", \"output\": \"/dev/null\", \"layout\": \"nhwc\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_ok(do_job(&jobs[i]));
        assert_survives_failed_allocations(do_job, &jobs[i]);
    }
}

static void quantizing_survives_failed_allocations(void **state) {
    (void)state;
    Job job = {ingot_tool_build,
               "{\"model\": \"conv.onnx\", \"output\": \"/dev/null\", \"effort\": 0, \"threads\": 1, "
               "\"precision\": \"int8\", \"calib\": \"samples.npy\"}"};
    assert_survives_failed_allocations(do_job, &job);
}

static long json_successes = -1;

static void *json_malloc(size_t size) {
    return json_successes-- == 0 ? NULL : malloc(size);
}

/* Jansson has an allocator of its own, and reports some failures as bad syntax. Leaks show under a sanitizer.
 */
static void a_build_and_a_run_survive_jansson_running_out(void **state) {
    (void)state;
    Job jobs[] = {{ingot_tool_build, "{\"model\": \"m.onnx\", \"output\": \"json.ingot\", \"effort\": 0, "
                                     "\"mean\": 0.5, \"task\": \"classify\", \"names\": \"names.yaml\"}"},
                  {ingot_tool_run, "{\"engine\": \"json.ingot\", \"sources\": \"in\", \"threads\": 1}"}};
    json_set_alloc_funcs(json_malloc, free);
    for (size_t i = 0, in_use = memory_in_use(); i < COUNT_OF(jobs); i++) {
        long failures = 0;
        for (long successes = 0; successes == 0 || json_successes < 0; successes++) {
            json_successes = successes;
            failures += do_job(&jobs[i]) != INGOT_OK;
            assert_int_equal(memory_in_use(), in_use);
        }
        json_successes = -1;
        assert_ok(do_job(&jobs[i]));
        assert_true(failures > 0);
    }
}

static void a_large_model_gets_a_side_file(void **state) {
    (void)state;
    Graph *graph = graph_create(), *read;
    for (int i = 0; i < 2; i++) { /* the second needs padding before it */
        Value *weight = graph_add_constant(graph, &(Tensor){INGOT_FLOAT32, {1, {301}}});
        tensor_fill_sample(&weight->tensor, (uint64_t)i + 1);
        assert_ok(graph_add_output(graph, i ? "b" : "a", weight));
    }
    Region region = {0};
    OnnxFile file;
    assert_ok(onnx_write(graph, "sub/large.onnx", 2000, &region, &file));
    assert_string_equal(file.side_file, "sub/large.onnx.data");
    assert_ok(onnx_read("sub/large.onnx", &read));
    for (int i = 0; i < 2; i++)
        assert_memory_equal(node_input(read->outputs.items[i].value->producer, 0)->tensor.data,
                            graph->outputs.items[i].value->tensor.data, 301 * sizeof(float));
    assert_ok(onnx_write(graph, "small.onnx", 3000, &region, &file));
    assert_null(file.side_file);
    region_free(&region);
    graph_destroy(read);
    graph_destroy(graph);
}

/* A copy of `size` bytes with a few replaced by ones that mean something to a parser, and a terminator. It is
 * exactly as long as that, so that a sanitizer sees a read past its end. */
static char *damaged(const void *bytes, size_t *size, uint64_t *seed) {
    static const char telling[] = "\\'\"{}[](),:=?x-09uUd \xff\xc3\xf0";
    if (random_next(seed) % 4 == 0) *size = 1 + random_next(seed) % *size;
    char *copy = calloc(*size + 1, 1);
    memcpy(copy, bytes, *size);
    for (uint64_t n = random_next(seed) % 3; n-- > 0;)
        copy[random_next(seed) % (uint64_t)min64((int64_t)*size, 128)] =
            telling[random_next(seed) % strlen(telling)];
    return copy;
}

static Status parse_names(const char *text, size_t size, Region *region) {
    (void)size;
    return names_from_python(text, region, &(Names){0});
}

static Status parse_options(const char *text, size_t size, Region *region) {
    (void)size, (void)region;
    Options options;
    Status status = options_parse(TOOL_BUILD, &(OptionSource){text}, &options);
    options_free(&options);
    return status;
}

static Status parse_array(const char *bytes, size_t size, Region *region) {
    unlink("damaged.npy"); /* replacing a file would wait for the disk */
    assert_ok(file_write_bytes("damaged.npy", bytes, size));
    NamedTensors arrays = {0};
    Status status = npy_read("damaged.npy", region, &arrays);
    LIST_FREE(&arrays);
    return status;
}

static void assert_takes_damage(Status (*parse)(const char *, size_t, Region *), const void *bytes,
                                size_t whole) {
    enum {
        TRIALS = 3000
    };
    uint64_t seed = whole;
    size_t before = memory_in_use(), accepted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t size = whole;
        char *copy = damaged(bytes, &size, &seed);
        Region region = {0};
        accepted += parse(copy, size, &region) == INGOT_OK;
        region_free(&region);
        free(copy);
    }
    assert_int_equal(memory_in_use(), before);
    assert_in_range(accepted, 1, TRIALS - 1);
}

static void parsers_take_damage(void **state) {
    (void)state;
    static const char names[] = "{0: 'a\\'\\x41\"', 1: \"\\u732b\\U0001f408\\\\\", 2: 7}";
    static const char options[] =
        "{\"model\": \"\\udce9\xe9\\ud83d\\udc08\\\\\", \"shape\": {\"x\": [1, null]}, "
        "\"batch\": \"(1, 2)\", \"workspace\": \"1KiB\"}";
    assert_takes_damage(parse_names, names, strlen(names));
    assert_takes_damage(parse_options, options, strlen(options));
    Blob *array;
    assert_ok(file_read("x.npy", &array));
    assert_takes_damage(parse_array, blob_data(array), blob_size(array));
    blob_release(array);
}

static void a_truncated_monitor_is_refused(void **state) {
    (void)state;
    ingot_monitor monitor = {offsetof(ingot_monitor, cancelled)};
    assert_int_equal(ingot_tool_doctor(NULL, &monitor), INGOT_BAD_OPTION);
    assert_non_null(strstr(ingot_error_message(), "INGOT_MONITOR"));
}

static void an_engine_with_options_of_a_later_release_takes_arrays(void **state) {
    (void)state;
    assert_ok(ingot_tool_build("{\"model\": \"m.onnx\", \"effort\": 0, \"output\": \"later.ingot\"}", NULL));
    EngineDef *def;
    assert_ok(engine_def_read("later.ingot", &def));
    assert_int_equal(json_object_set_new(def->config, "novelty", json_true()), 0);
    assert_ok(engine_def_write(def, "later.ingot"));
    engine_def_destroy(def);
    assert_ok(ingot_tool_run("{\"engine\": \"later.ingot\", \"input\": \"x.npy\"}", NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tools_survive_failed_allocations),
        cmocka_unit_test(edits_survive_failed_allocations),
        cmocka_unit_test(quantizing_survives_failed_allocations),
        cmocka_unit_test(a_build_and_a_run_survive_jansson_running_out),
        cmocka_unit_test(a_large_model_gets_a_side_file),
        cmocka_unit_test(parsers_take_damage),
        cmocka_unit_test(a_truncated_monitor_is_refused),
        cmocka_unit_test(an_engine_with_options_of_a_later_release_takes_arrays),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
