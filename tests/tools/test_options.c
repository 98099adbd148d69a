/* Every way of giving options fills the same typed members, and the table agrees with itself. */
#include "support.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "tools/options/options.h"

static void assert_ocr_options(const Options *options) {
    const BuildConfig *build = &options->build;
    InputConfig x = input_config(&build->inputs, "x", true), other = input_config(&build->inputs, "y", true);
    assert_string_equal(options->model, "caf\xe9.onnx");
    assert_true(shape_equal(x.shape, &(Shape){4, {1, 3, UNKNOWN, 320}}));
    assert_null(other.shape);
    assert_memory_equal(other.std->items, ((float[]){4, 5, 6}), sizeof(float[3]));
    assert_memory_equal(x.mean->items, ((float[]){0.5f, 0.5f, 0.5f}), sizeof(float[3]));
    assert_memory_equal(other.mean->items, ((float[]){1, 2, 3}), sizeof(float[3]));
    assert_memory_equal(build->batch, (&(BatchRange){1, 8, 8}), sizeof(BatchRange));
    assert_int_equal(*build->precision, PRECISION_INT8);
    assert_int_equal(*build->workspace_bytes, 2048);
    assert_int_equal(build->edits.splits.items[0].axis, -2);
    assert_string_equal(build->edits.splits.items[0].input, "in:0");
    assert_int_equal(build->quant.keep_float.count, 3);
    assert_string_equal(build->quant.keep_float.items[1], "b");
    assert_true(build->strict && build->raw_io->all);
    assert_int_equal(build->effort, 2);
    assert_null(build->task);
}

static void arguments_and_json_give_the_same(void **state) {
    (void)state;
    const ingot_argument arguments[] = {{"model", "caf\xe9.onnx"},
                                        {"shape", "x=1x3x?x320"},
                                        {"mean", "x=0.5"},
                                        {"mean", "1,2,3"},
                                        {"std", "4"},
                                        {"std", "5"},
                                        {"std", "6"},
                                        {"batch", "4"},
                                        {"batch", "1,8"},
                                        {"precision", "INT8"},
                                        {"workspace", "2KiB"},
                                        {"split", "in:0:-2"},
                                        {"keep-float", "a, b"},
                                        {"keep_float", "c"},
                                        {"strict"},
                                        {"raw_io"}};
    const char *json =
        "{\"model\": \"caf\\udce9.onnx\", \"shape\": {\"x\": [1, 3, null, 320]}, \"mean\": [\"x=0.5\", [1, "
        "2, 3]], "
        "\"std\": [4, \"5\", 6], \"batch\": [1, 8], \"precision\": \"int8\", \"workspace\": \"2K\", "
        "\"split\": \"in:0:-2\", "
        "\"keep_float\": [\"a\", \"b\", \"c\"], \"strict\": true, \"raw_io\": true, \"task\": null}";
    const OptionSource sources[] = {{.arguments = arguments, COUNT_OF(arguments)}, {json}};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        Options options, again;
        assert_ok(options_parse(TOOL_BUILD, &sources[i], &options));
        assert_ocr_options(&options);
        /* The config that an engine keeps gives them again, but for the name that JSON cannot hold. */
        assert_ok(options_parse(TOOL_BUILD, &(OptionSource){.object = options.build.record}, &again));
        again.model = options.model;
        assert_ocr_options(&again);
        options_free(&options);
        options_free(&again);
    }
}

static void a_false_flag_or_an_empty_list_is_not_given(void **state) {
    (void)state;
    Options options;
    const char *json = "{\"strict\": false, \"raw_io\": false, \"calib\": [], \"keep_work\": false}";
    assert_ok(options_parse(TOOL_BUILD, &(OptionSource){json}, &options));
    assert_null(options_first_with(&options, ~0u));
    options_free(&options);
}

static void defaults_are_those_of_the_runtime(void **state) {
    (void)state;
    Options options;
    ingot_predict_options usual = INGOT_PREDICT_OPTIONS;
    assert_ok(options_parse(TOOL_RUN, &(OptionSource){0}, &options));
    assert_true((float)options.decoding.confidence == usual.confidence &&
                (float)options.decoding.iou == usual.iou);
    assert_int_equal(options.decoding.max_detections, usual.max_detections);
    assert_int_equal(options.decoding.top_k, usual.top_k);
    options_free(&options);
}

static void help_lists_just_the_choices_that_are_taken(void **state) {
    (void)state;
    for (const OptionSpec *spec = option_table; spec < option_table + option_table_size; spec++) {
        assert_int_equal(spec->kind == KIND_CHOICE, spec->names != NULL);
        char shown[256], word[64];
        size_t length = 1;
        if (!spec->names) continue;
        snprintf(shown, sizeof shown, "|%s|", spec->about.placeholder);
        for (int i = 0; i < spec->names->count; i++) {
            if (!spec->names->names[i]) continue;
            length += (size_t)snprintf(word, sizeof word, "|%s|", spec->names->names[i]) - 1;
            assert_non_null(strstr(shown, word));
        }
        assert_int_equal(length, strlen(shown));
    }
}

static void no_tool_has_two_options_of_one_name(void **state) {
    (void)state;
    for (const OptionSpec *spec = option_table; spec < option_table + option_table_size; spec++)
        assert_ptr_equal(option_find(spec->tools, spec->about.name), spec);
    assert_string_equal(option_config_file->about.name, "config");
}

/* A member that input_config_merge forgot would be lost for every input but the named one. */
static void every_option_of_an_input_is_inherited(void **state) {
    (void)state;
    for (const OptionSpec *spec = option_table; spec < option_table + option_table_size; spec++) {
        if (!spec->per_input) continue;
        InputConfig shared = {0};
        const void *given = spec, *inherited;
        memcpy((char *)&shared + spec->offset, &given, sizeof given);
        InputConfig merged = input_config_merge((InputConfig){0}, &shared);
        memcpy(&inherited, (char *)&merged + spec->offset, sizeof inherited);
        assert_ptr_equal(inherited, given);
    }
}

static void a_call_by_name_refuses_what_it_cannot_use(void **state) {
    (void)state;
    assert_fails(ingot_tool_call("biuld", NULL, 0, NULL), INGOT_BAD_OPTION, "no tool 'biuld'");
    assert_fails(ingot_tool_call(NULL, NULL, 0, NULL), INGOT_BAD_OPTION, "no tool");
    assert_fails(ingot_tool_call("build", NULL, 1, NULL), INGOT_BAD_OPTION, "no arguments");
    assert_fails(ingot_tool_call("build", &(ingot_argument){NULL}, 1, NULL), INGOT_BAD_OPTION, "no name");
    assert_fails(ingot_tool_call("build", &(ingot_argument){"efort", "1"}, 1, NULL), INGOT_BAD_OPTION,
                 "--effort?");
    assert_fails(ingot_tool_call("build", &(ingot_argument){"output"}, 1, NULL), INGOT_BAD_OPTION,
                 "--output needs a value");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_and_json_give_the_same),
        cmocka_unit_test(a_false_flag_or_an_empty_list_is_not_given),
        cmocka_unit_test(defaults_are_those_of_the_runtime),
        cmocka_unit_test(help_lists_just_the_choices_that_are_taken),
        cmocka_unit_test(no_tool_has_two_options_of_one_name),
        cmocka_unit_test(every_option_of_an_input_is_inherited),
        cmocka_unit_test(a_call_by_name_refuses_what_it_cannot_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
