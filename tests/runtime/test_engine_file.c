/* Engine files: all that is written comes back, and nothing else is accepted. */
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "graph/attribute.h"
#include "runtime/file/container.h"
#include "runtime/file/engine_def.h"

static char path[] = "/tmp/ingot-test-XXXXXX";

static const char *const section_names[] = {"model", "weights", "settings", "choices", "config"};

enum {
    SECTIONS = COUNT_OF(section_names)
};

/* Adds two constants of `width` floats to an image. */
static EngineDef *sample_engine_def(int64_t width) {
    static const char *const names[] = {"cat", "caf\xc3\xa9 \"au lait\""};
    EngineDef *def = engine_def_create();
    Graph *model = def->model = graph_create();
    Value *value = graph_add_value(model, "image");
    value->tensor = (Tensor){INGOT_FLOAT32, {4, {UNKNOWN, 3, 2, width}}};
    assert_ok(LIST_PUSH(&model->inputs, value));
    for (uint64_t seed = 0; seed < 2; seed++) {
        Value *weights = graph_add_constant(model, &(Tensor){INGOT_FLOAT32, {1, {width}}});
        tensor_fill_sample(&weights->tensor, seed);
        value = graph_add_node(model, NULL, "Add", "", (Value *[]){value, weights}, 2, 1)->outputs[0];
    }
    assert_ok(graph_add_output(model, "scores", value));

    def->inputs = REGION_NEW(&def->region, InputSpec, 1);
    *def->inputs = (InputSpec){
        {4, {1, 3, 2, width}}, {4, {4, 3, 2, width}}, {4, {NO_MAXIMUM, 3, 2, width}}, true, recipe_default()};
    def->inputs->recipe.mean[1] = 0.456f;
    def->decoder =
        (Decoder){INGOT_TASK_CLASSIFY, {HEAD_SCORES}, SCORES_LOGITS, 2, .names = names, .name_count = 2};
    def->policy = (TacticPolicy){"-winograd", (size_t)5 << 32};
    def->tuned_threads = 3;
    def->config = json_pack("{si}", "effort", 1);
    assert_ok(choices_put(&def->choices, &(Choice){"cpu", 3, "conv 3x3", "direct", 0.25}));
    return def;
}

/* Writes a sample engine and returns the file's bytes. */
static Blob *sample_file(void) {
    EngineDef *def = sample_engine_def(257);
    Blob *file;
    assert_ok(engine_def_write(def, path));
    assert_ok(file_read(path, &file));
    engine_def_destroy(def);
    return file;
}

static Status read_and_discard(void *context) {
    (void)context;
    EngineDef *def = NULL;
    Status status = engine_def_read(path, &def);
    engine_def_destroy(def);
    return status;
}

static Status read_bytes(const void *bytes, size_t size) {
    unlink(path); /* replacing a file waits for the disk */
    assert_ok(file_write_bytes(path, bytes, size));
    return read_and_discard(NULL);
}

static void check_same_weights(const Graph *written, const Graph *read) {
    const Node *reread = read->first;
    FOR_EACH_NODE (node, written) {
        const Value *expected = node_input(node, 1), *actual = node_input(reread, 1);
        assert_memory_equal(actual->tensor.data, expected->tensor.data, tensor_bytes(&expected->tensor));
        assert_int_equal((uintptr_t)actual->tensor.data % 64, 0);
        assert_ptr_equal(actual->blob, node_input(read->first, 1)->blob); /* the file's, so not copied */
        reread = reread->next;
    }
}

static void everything_comes_back(void **state) {
    (void)state;
    const int64_t widths[] = {257, 16383, 16384, 16385, 40000}; /* around a checksum's block */
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        EngineDef *written = sample_engine_def(widths[i]), *read;
        assert_ok(engine_def_write(written, path));
        assert_true(file_starts_as_engine(path));
        assert_ok(engine_def_read(path, &read));
        check_same_weights(written->model, read->model);
        assert_true(shape_equal(&read->inputs->min, &written->inputs->min));
        assert_true(shape_equal(&read->inputs->opt, &written->inputs->opt));
        assert_true(shape_equal(&read->inputs->max, &written->inputs->max));
        assert_true(read->inputs->has_recipe && read->inputs->recipe.mean[1] == 0.456f);
        assert_int_equal(read->decoder.task, INGOT_TASK_CLASSIFY);
        assert_string_equal(read->decoder.names[1], written->decoder.names[1]);
        assert_string_equal(read->policy.filter, "-winograd");
        assert_int_equal(read->policy.workspace_bytes, (size_t)5 << 32);
        assert_int_equal(read->tuned_threads, 3);
        assert_true(json_equal(read->config, written->config));
        assert_string_equal(choices_find(&read->choices, "cpu", 3, "conv 3x3")->tactic, "direct");
        engine_def_destroy(written);
        engine_def_destroy(read);
    }
}

static void what_is_not_set_stays_unset(void **state) {
    (void)state;
    EngineDef *written = sample_engine_def(1), *read;
    written->inputs->has_recipe = false;
    written->decoder = (Decoder){0};
    written->policy = (TacticPolicy){NULL, SIZE_MAX};
    assert_ok(engine_def_write(written, path));
    assert_ok(engine_def_read(path, &read));
    assert_false(read->inputs->has_recipe);
    assert_int_equal(read->decoder.task, 0);
    assert_null(read->policy.filter);
    assert_int_equal(read->policy.workspace_bytes, SIZE_MAX);
    engine_def_destroy(written);
    engine_def_destroy(read);
}

static void any_cut_or_changed_byte_is_refused(void **state) {
    (void)state;
    Blob *file = sample_file();
    uint8_t *bytes = blob_data(file);
    for (size_t i = 0; i < blob_size(file); i++) {
        assert_fails(read_bytes(bytes, i), INGOT_BAD_FILE, i ? "cut off" : "empty");
        bytes[i] ^= 1 << i % 8;
        assert_fails(read_bytes(bytes, blob_size(file)), INGOT_BAD_FILE, "damaged");
        assert_non_null(strstr(ingot_error_message(), path));
        bytes[i] ^= 1 << i % 8;
    }
    assert_ok(read_bytes(bytes, blob_size(file)));
    blob_release(file);
}

static void a_later_version_is_refused(void **state) {
    (void)state;
    Blob *file = sample_file();
    uint8_t *bytes = blob_data(file);
    bytes[8] = ENGINE_FORMAT_VERSION + 1;
    uint64_t checksum = hash_bytes(bytes, 32, 0);
    memcpy(bytes + 32, &checksum, sizeof checksum);
    assert_fails(read_bytes(bytes, blob_size(file)), INGOT_UNSUPPORTED, "later version");
    blob_release(file);
}

static void a_model_is_not_an_engine(void **state) {
    (void)state;
    Blob *file = sample_file();
    Graph *graph;
    assert_fails(onnx_read(path, &graph), INGOT_BAD_FILE, "an Ingot engine");
    Bytes found[SECTIONS];
    assert_ok(engine_file_open((Bytes){blob_data(file), blob_size(file)}, section_names, SECTIONS, found));
    assert_fails(read_bytes(found[0].start, found[0].size), INGOT_BAD_FILE, "it is an ONNX model");
    assert_false(file_starts_as_engine(path));
    blob_release(file);
}

/* Reads the sample with right checksums, but with this section replaced, added or, without text, left out. */
static Status read_with_section(const char *name, bool is_required, const char *text) {
    Blob *file = sample_file();
    Bytes found[SECTIONS];
    OnnxWeight pieces[SECTIONS + 1] = {{text, text ? strlen(text) : 0}};
    Section sections[SECTIONS + 1] = {{name, is_required, pieces, 1}};
    size_t count = text ? 1 : 0;
    assert_ok(engine_file_open((Bytes){blob_data(file), blob_size(file)}, section_names, SECTIONS, found));
    for (size_t i = 0; i < SECTIONS; i++) {
        if (strcmp(section_names[i], name) == 0) continue;
        pieces[count] = (OnnxWeight){found[i].start, found[i].size};
        sections[count] = (Section){section_names[i], false, &pieces[count], 1};
        count++;
    }
    assert_ok(engine_file_write(path, sections, count));
    blob_release(file);
    return read_and_discard(NULL);
}

static void only_optional_sections_are_skipped(void **state) {
    (void)state;
    assert_ok(read_with_section("future", false, "anything"));
    assert_ok(read_with_section("choices", false, NULL));
    assert_ok(read_with_section("config", false, NULL));
    assert_fails(read_with_section("future", true, "anything"), INGOT_UNSUPPORTED, "section 'future'");
    assert_fails(read_with_section("settings", false, NULL), INGOT_BAD_FILE, "no section 'settings'");
}

static Status read_with_settings(const char *min, const char *recipe, const char *rest) {
    char text[512];
    snprintf(text, sizeof text,
             "{\"inputs\": [{\"min\": %s, \"opt\": [2,3,2,257], \"max\": [4,3,2,257], \"recipe\": %s,"
             "\"pixel_format\": null, \"source_size\": null, \"recipe_quantizes\": false}],"
             "\"decoder\": {}, \"workspace_bytes\": null, \"device\": null, %s}",
             min, recipe, rest);
    return read_with_section("settings", true, text);
}

static void contents_are_checked_behind_right_checksums(void **state) {
    (void)state;
    const char *fits = "[1,3,2,257]", *usual = "\"tuned_threads\": 1, \"tactics\": null";
    assert_ok(read_with_settings(fits, "null", "\"tuned_threads\": 1, \"tactics\": null, \"future\": 1"));
    assert_fails(read_with_settings("[3,3,2,257]", "null", usual), INGOT_BAD_FILE, "not a range");
    assert_fails(read_with_settings("[1,3,2,256]", "null", usual), INGOT_BAD_FILE, "not a range");
    assert_fails(read_with_settings("[1,3,2]", "null", usual), INGOT_BAD_FILE, "not a range");
    assert_fails(read_with_settings("[-1,3,2,257]", "null", usual), INGOT_BAD_FILE, "not a shape");
    assert_fails(read_with_settings("[1,1,1,1,1,1,1,1,1]", "null", usual), INGOT_BAD_FILE, "not a shape");
    assert_fails(read_with_settings(fits, "{\"model_color\": \"gray\"}", usual), INGOT_BAD_FILE,
                 "input 'image'");
    assert_fails(read_with_settings(fits, "null", "\"tuned_threads\": -1, \"tactics\": null"), INGOT_BAD_FILE,
                 "tuned_threads");
    assert_fails(read_with_settings(fits, "null", "\"tuned_threads\": 1, \"tactics\": 1"), INGOT_BAD_FILE,
                 "tactics");
    assert_fails(read_with_settings(fits, "null", "\"tuned_threads\": 1"), INGOT_BAD_FILE,
                 "not found: tactics");
    assert_fails(read_with_section("settings", true, "{\"tuned_threads\": 1}"), INGOT_BAD_FILE, "inputs");
    assert_fails(read_with_section("settings", true, "{"), INGOT_BAD_FILE, "section 'settings'");
    assert_fails(read_with_section("choices", false, "[1]"), INGOT_BAD_FILE, "section 'choices'");
    assert_fails(read_with_section("config", false, "[]"), INGOT_BAD_FILE, "section 'config'");
    assert_fails(read_with_section("weights", true, "few"), INGOT_BAD_FILE, "too short");
    assert_fails(read_with_section("model", true, "words"), INGOT_BAD_FILE, "section 'model'");
}

static Status write_engine_def(void *def) {
    return engine_def_write(def, path);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    EngineDef *def = sample_engine_def(257);
    assert_survives_failed_allocations(write_engine_def, def);
    assert_survives_failed_allocations(read_and_discard, NULL);
    engine_def_destroy(def);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_comes_back),
        cmocka_unit_test(what_is_not_set_stays_unset),
        cmocka_unit_test(any_cut_or_changed_byte_is_refused),
        cmocka_unit_test(a_later_version_is_refused),
        cmocka_unit_test(a_model_is_not_an_engine),
        cmocka_unit_test(only_optional_sections_are_skipped),
        cmocka_unit_test(contents_are_checked_behind_right_checksums),
        cmocka_unit_test(any_allocation_may_fail),
    };
    int descriptor = mkstemp(path);
    if (descriptor < 0) return 1;
    close(descriptor);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
