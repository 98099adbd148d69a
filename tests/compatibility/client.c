/* A user's program that passes every struct of docs-0.1/include to the library, or reads it from there.
 * Each struct of its own ends at a page that it may not touch, so a library that expects a larger one
 * crashes. */
#define _DEFAULT_SOURCE
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ingot_tools.h>

#define CHECK(call)                                                                                          \
    ((call) == INGOT_OK ? (void)0 : (fprintf(stderr, "%s: %s\n", #call, ingot_error_message()), exit(1)))
#define GUARDED(type, ...) ((type *)before_guard_page(&(type)__VA_ARGS__, sizeof(type)))

static void *before_guard_page(const void *value, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memcpy(pages + page - size, value, size);
}

static void assert_finds_the_dog(const ingot_result *result) {
    assert(ingot_result_prediction_count(result) == 1);
    const ingot_prediction *dog = ingot_result_prediction(result, 0);
    assert(dog->class_id == 2 && !strcmp(dog->label, "dog") && dog->score > 0.5f);
    assert(fabsf(dog->box[0] - 160) < 1 && fabsf(dog->box[3] - 192) < 1 && !dog->mask && !dog->keypoints);
}

static void detect(const ingot_frame *frame) {
    ingot_load_options *load = GUARDED(ingot_load_options, INGOT_LOAD_OPTIONS);
    load->threads = load->streams = 2;
    load->device = "cpu";
    load->when_full = INGOT_FULL_DROP_OLDEST;
    ingot_engine *engine;
    CHECK(ingot_engine_load("yolo11n.ingot", load, &engine));
    assert(ingot_engine_stream_count(engine) == 2 && ingot_engine_task(engine) == INGOT_TASK_DETECT);
    const ingot_port *port = ingot_engine_input(engine, 0);
    assert(!strcmp(port->name, "images") && port->type == INGOT_FLOAT32 && port->shape.rank == 4);
    assert(port->max_shape.dims[3] == 128 && port->quantization.scale == 0);

    ingot_predict_options *options = GUARDED(ingot_predict_options, INGOT_PREDICT_OPTIONS);
    options->classes = (int32_t[]){2};
    options->class_count = 1;
    static float head[7 * 336];
    ingot_request *request = GUARDED(ingot_request, INGOT_REQUEST);
    request->frames = frame;
    request->options = options;
    request->outputs = GUARDED(ingot_tensor, {INGOT_FLOAT32, {3, {1, 7, 336}}, head});
    request->input_count = request->output_count = 1;
    ingot_future *future;
    ingot_result *result;
    CHECK(ingot_submit_future(engine, request, &future));
    CHECK(ingot_future_take(future, &result));
    assert_finds_the_dog(result);
    assert(ingot_result_output(result, 0)->data == head);
    ingot_result_free(result);

    const char *model = "{\"task\": \"detect\", \"imgsz\": 128, \"names\": [\"person\", \"car\", \"dog\"]}";
    CHECK(ingot_decode(model, request->outputs, GUARDED(ingot_quantization, {0, 0}), 1, 256, 256, options,
                       &result));
    assert_finds_the_dog(result);
    ingot_result_free(result);

    ingot_stats *stats = GUARDED(ingot_stats, INGOT_STATS);
    CHECK(ingot_engine_stats(engine, INGOT_ALL_STREAMS, stats));
    assert(stats->inferences == 1 && stats->frames == 1 && stats->mean_batch == 1 && stats->max_ms > 0);
    ingot_engine_close(engine, INGOT_CLOSE_DRAIN);
    assert(ingot_call(engine, request, &result) == INGOT_CANCELLED);
    ingot_engine_release(engine);
}

static const ingot_prediction *first_prediction(const char *model, const char *options,
                                                const ingot_frame *frame) {
    ingot_engine *engine;
    ingot_result *result;
    CHECK(ingot_engine_open(model, options, &engine));
    assert(!strcmp(ingot_engine_device(engine), "cpu"));
    CHECK(ingot_predict(engine, frame, 1, NULL, &result));
    ingot_engine_release(engine);
    return ingot_result_prediction(result, 0);
}

static void find_keypoints_and_masks(const ingot_frame *frame) {
    const ingot_prediction *pose =
        first_prediction("pose.onnx", "{\"task\": \"pose\", \"scale\": 255}", frame);
    assert(pose->keypoint_count == 17 && pose->keypoints[1].x == 4 && pose->keypoints[1].score == 1);
    const ingot_mask *mask =
        first_prediction("segment.onnx", "{\"task\": \"segment\", \"scale\": 255}", frame)->mask;
    assert(mask->top == 32 && mask->left == 32 && mask->height == 160 && mask->width == 160 &&
           mask->pixels[0] == 1);
}

static void note_engine(void *context, const char *json) {
    *(int *)context = strstr(json, "yolo11n.ingot") != NULL;
}

static void use_the_tools(void) {
    int was_told = 0;
    ingot_monitor *monitor = GUARDED(ingot_monitor, INGOT_MONITOR);
    monitor->context = &was_told;
    monitor->result = note_engine;
    CHECK(ingot_tool_inspect("{\"engine\": \"yolo11n.ingot\"}", monitor));
    assert(was_told);

    const ingot_option *option = ingot_tool_option("build", 0);
    assert(!strcmp(option->name, "model") && !option->group);
    for (size_t i = 1; strcmp(option->name, "output") != 0; i++)
        option = ingot_tool_option("build", i);
    assert(option->letter == 'o' && option->placeholder && option->help && option->group && !option->repeats);
}

int main(void) {
    ingot_frame *picture;
    CHECK(ingot_image_read("street.jpg", &picture));
    assert(picture->format == INGOT_PIXELS_RGB && picture->height == 256 && picture->width == 256);
    const ingot_frame *frame = before_guard_page(picture, sizeof *picture);
    detect(frame);
    find_keypoints_and_masks(frame);
    use_the_tools();
    ingot_image_free(picture);
    puts("done");
}
