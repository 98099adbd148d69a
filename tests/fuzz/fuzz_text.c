/* The text files that users write: names, labels, lists, configs and the like. */
#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "build/pipeline.h"
#include "build/tune.h"
#include "data/class_names.h"
#include "data/input_list.h"
#include "data/labels/labels.h"
#include "data/text_file.h"
#include "mutate.h"
#include "tools/bench/baseline.h"
#include "tools/measure/frame_list.h"
#include "tools/measure/scenario.h"

static void read_names(const char *path) {
    went_well(names_read(path, &fuzz_region, &(Names){0}));
}

static void read_python_names(const char *path) {
    char *text;
    if (went_well(text_read(path, &fuzz_region, &text)))
        went_well(names_from_python(text, &fuzz_region, &(Names){0}));
}

static void read_labels(const char *path, ingot_task task) {
    scratch_file("images/dog/a b.png", (Bytes){0});
    scratch_file("images/7.jpg", (Bytes){0});
    Decoder decoder = {task, .class_count = 2, .names = (const char *const[]){"cat", "dog"}, .name_count = 2};
    Labels labels = {0};
    went_well(labels_read(scratch_path("images"), path, &(LabelMatching){0}, &decoder, &labels));
    labels_free(&labels);
}

static void read_classes(const char *path) {
    read_labels(path, INGOT_TASK_CLASSIFY);
}

static void read_coco(const char *path) {
    read_labels(path, INGOT_TASK_DETECT);
}

static void read_yolo(const char *path) {
    (void)path;
    read_labels(scratch_path("yolo"), INGOT_TASK_DETECT);
}

static void name_results(const Texts *names) {
    Graph model = {.outputs = {REGION_NEW(&fuzz_region, GraphOutput, names->count), names->count}};
    if (!model.outputs.items) return;
    for (size_t i = 0; i < names->count; i++)
        model.outputs.items[i].name = names->items[i];
    const char **files;
    went_well(result_file_names(&model, &fuzz_region, &files));
}

static void read_input_list(const char *path) {
    scratch_file("a.raw", (Bytes){0});
    for (size_t count = 1; count <= 2; count++) {
        InputList list = {0};
        Graph model = {.inputs = {(Value *[]){&(Value){.name = "x"}, &(Value){.name = "a:0"}}, count}};
        if (went_well(input_list_read(path, &model, &fuzz_region, &list))) name_results(&list.outputs);
        input_list_free(&list);
    }
    FrameList frames = {0};
    went_well(frame_list_read(path, &fuzz_region, &frames));
    frame_list_free(&frames);
}

static void read_timing_cache(const char *path) {
    Choices choices = {0};
    went_well(timing_cache_read(path, &choices));
    choices_free(&choices);
}

static void call_with_file(Tool tool, const char *option, const char *path, Status (*body)(ToolCall *)) {
    went_well(tool_call(tool, &(OptionSource){region_format(&fuzz_region, "{\"%s\": \"%s\"}", option, path)},
                        NULL, body, NULL));
}

static Status parse_scenario(ToolCall *call) {
    return scenario_read(call, &(Scenario){0});
}

static void read_scenario(const char *path) {
    call_with_file(TOOL_MEASURE, "scenario", path, parse_scenario);
}

static Status parse_baseline(ToolCall *call) {
    json_auto_t *results = json_array();
    TRY(baseline_read(call, results));
    json_auto_t *result = json_deep_copy(json_array_get(results, 0));
    return result ? baseline_compare(&(Baseline){&call->options->bench, results}, result) : INGOT_OK;
}

static void read_baseline(const char *path) {
    call_with_file(TOOL_BENCH, "baseline", path, parse_baseline);
}

/* Builds the model that fuzz_seeds.py leaves for this. Free text could name any file, program or address, so
 * only what names a part of the model is used. */
static Status build_with_config(ToolCall *call) {
    BuildConfig config = call->options->build;
    config.device = config.timing_cache = NULL;
    config.quant.calib.paths.count = 0;
    config.effort = 0;
    if (config.names && config.names->file) config.names = NULL;
    EngineDef *def;
    TRY(compile(SEEDS_FOLDER "/configured.onnx", &config, false, &def, &(TuneSummary){0}));
    Engine *engine;
    TRY(engine_create(def, &(ingot_load_options){sizeof(ingot_load_options), .threads = 1}, &engine));
    exercise_engine(engine, 0);
    return INGOT_OK;
}

static void read_config(const char *path) {
    call_with_file(TOOL_OPEN, "config", path, build_with_config);
}

/* The first line is a model's description for ingot_decode, and each further one an output's shape. */
static void decode_outputs(const char *path) {
    char *rest;
    if (!went_well(text_read(path, &fuzz_region, &rest))) return;
    const char *description = text_next_line(&rest);
    Tensor outputs[12];
    size_t count = 0;
    for (const char *line; count < COUNT_OF(outputs) && (line = text_next_line(&rest)); count++) {
        Numbers sizes;
        if (!numbers_parse(line, true, &sizes)) sizes.count = 0;
        Tensor *output = &outputs[count];
        *output = (Tensor){INGOT_FLOAT32, {sizes.count}};
        for (int i = 0; i < sizes.count; i++)
            output->shape.dims[i] = sizes.items[i] >= 0 && sizes.items[i] < 1e9 ? (int64_t)sizes.items[i] : 0;
        if (shape_check(&output->shape) != INGOT_OK || shape_count(&output->shape) > 1 << 13) return;
        if (!(output->data = region_alloc(&fuzz_region, tensor_bytes(output), 1))) return;
        tensor_fill_sample(output, count);
    }
    ingot_result *result;
    if (went_well(ingot_decode(description, outputs, NULL, count, 21, 34, NULL, &result)))
        ingot_result_free(result);
}

typedef struct TextReader {
    const char *file; /* an input's first line, and the scratch file that gets the rest */
    void (*read)(const char *path);
} TextReader;

void fuzz_one(Bytes input) {
    static const TextReader readers[] = {
        {"names.txt", read_names},        {"names.json", read_names},       {"names.yaml", read_names},
        {"names.py", read_python_names},  {"classes.txt", read_classes},    {"coco.json", read_coco},
        {"yolo/dog/a b.txt", read_yolo},  {"inputs.txt", read_input_list},  {"cache.json", read_timing_cache},
        {"scenario.json", read_scenario}, {"baseline.json", read_baseline}, {"config.json", read_config},
        {"decode.txt", decode_outputs}};
    for (const TextReader *reader = readers; reader < readers + COUNT_OF(readers); reader++) {
        size_t start = strlen(reader->file) + 1;
        if (starts_with_line(input, reader->file))
            reader->read(scratch_file(reader->file, (Bytes){input.start + start, input.size - start}));
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    return mutate_text(data, size, capacity, seed);
}
