/* What the Python tests cannot reach: planes, odd sizes, options of other sizes, failing allocations. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/random.h"
#include "vision/decode/fit.h"
#include "vision/frame.h"
#include "vision/preprocess/preprocess.h"

static int32_t random_below(uint64_t *seed, int32_t end) {
    return (int32_t)(random_next(seed) % (uint64_t)end);
}

/* The result is the caller's to free. */
static float *apply(const Recipe *recipe, const ingot_frame *frame, int height, int width, Isa isa,
                    Pool *pool) {
    Preprocess job = {.recipe = recipe, .type = INGOT_FLOAT32, .isa = isa};
    assert_ok(frame_resolve(frame, recipe->yuv, &job.frame));
    job.placement = place_frame(recipe, frame->height, frame->width, height, width);
    size_t count = (size_t)height * (size_t)width * 3;
    size_t scratch_bytes = preprocess_scratch_bytes(&job, pool_threads(pool));
    float *out = memory_alloc(count, sizeof(float));
    void *scratch = memory_alloc(scratch_bytes, 1);
    memset(out, 0xff - (int)isa, count * sizeof(float));
    memset(scratch, 0x55 + (int)isa, scratch_bytes);
    preprocess_run(&job, pool, scratch, out);
    memory_free(scratch);
    return out;
}

/* Where Y, U and V of a format lie: the plane, the first byte, and the bytes from one sample to the next. */
typedef struct Storage {
    ingot_pixel_format format;
    int chroma_rows; /* rows of luma for each */
    struct {
        int plane, first, step;
    } samples[3];
} Storage;

/* Stores a YUV444 picture in planes that end with their last sample, so that a sanitizer sees any overrun. */
static ingot_frame store(const Storage *storage, const ingot_frame *picture, int gap, uint8_t *planes[3]) {
    ingot_frame frame = {.format = storage->format, .height = picture->height, .width = picture->width};
    for (int c = 0; c < 3; c++) {
        int plane = storage->samples[c].plane, step = storage->samples[c].step;
        int64_t down = c ? storage->chroma_rows : 1, across = c ? 2 : 1;
        int64_t rows = divide_up(frame.height, down), columns = divide_up(frame.width, across);
        if (!planes[plane]) {
            int64_t row_bytes =
                (storage->format == INGOT_PIXELS_YUYV ? round_up(columns, 2) : columns) * step;
            frame.pitches[plane] = (size_t)(row_bytes + gap);
            frame.planes[plane] = planes[plane] =
                memory_alloc_zeroed((size_t)(rows * (row_bytes + gap) - gap), 1);
        }
        for (int64_t y = 0; y < rows; y++)
            for (int64_t x = 0; x < columns; x++)
                planes[plane][y * (int64_t)frame.pitches[plane] + storage->samples[c].first + x * step] =
                    picture->planes[0][(y * down * frame.width + x * across) * 3 + c];
    }
    return frame;
}

/* Random YUV444 whose chroma is shared by blocks of 2x2, so that every format can hold it. */
static uint8_t *blocky_picture(int64_t height, int64_t width, uint64_t *seed) {
    uint8_t *yuv = memory_alloc((size_t)(height * width), 3);
    for (int64_t i = 0; i < height * width * 3; i++) {
        int64_t y = i / 3 / width, x = i / 3 % width, leader = (y / 2 * 2 * width + x / 2 * 2) * 3 + i % 3;
        yuv[i] = i % 3 == 0 || leader == i ? (uint8_t)random_next(seed) : yuv[leader];
    }
    return yuv;
}

static void formats_threads_and_instruction_sets_agree(void **state) {
    (void)state;
    static const Storage storages[] = {{INGOT_PIXELS_NV12, 2, {{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}},
                                       {INGOT_PIXELS_NV21, 2, {{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}},
                                       {INGOT_PIXELS_I420, 2, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}},
                                       {INGOT_PIXELS_YUYV, 1, {{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}}};
    Pool *pool;
    assert_ok(pool_create(3, &pool));
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        int32_t limit = round % 3 ? 150 : 4;
        ingot_frame picture = {INGOT_PIXELS_YUV444, 1 + random_below(&seed, limit),
                               1 + random_below(&seed, limit)};
        uint8_t *yuv = blocky_picture(picture.height, picture.width, &seed), *planes[3] = {0};
        picture.planes[0] = yuv;
        ingot_frame frame = store(&storages[round % 4], &picture, random_below(&seed, 3), planes);
        Recipe recipe = recipe_default();
        recipe.resize = (ResizeMode)random_below(&seed, resize_names.count);
        recipe.interpolation = (Interpolation)random_below(&seed, interpolation_names.count);
        recipe.layout = (Layout)random_below(&seed, layout_names.count);
        recipe.crop_ratio = 0.7f;
        int height = 1 + random_below(&seed, 70), width = 1 + random_below(&seed, 70);
        float *expected = apply(&recipe, &picture, height, width, ISA_PORTABLE, NULL);
        for (Isa isa = 0; isa < ISA_COUNT; isa++) {
            if (!machine()->has_isa[isa]) continue;
            float *actual = apply(&recipe, &frame, height, width, isa, pool);
            assert_memory_equal(actual, expected, sizeof(float) * 3 * (size_t)height * (size_t)width);
            memory_free(actual);
        }
        pool_rest(pool);
        memory_free(expected);
        memory_free(yuv);
        for (int plane = 0; plane < 3 && planes[plane]; plane++)
            memory_free(planes[plane]);
    }
    pool_destroy(pool);
}

static void missing_planes_follow_the_first(void **state) {
    (void)state;
    static const uint8_t bytes[128];
    ingot_frame frame = {INGOT_PIXELS_I420, 5, 7, .planes = {bytes}, .pitches = {12}}, resolved;
    assert_ok(frame_resolve(&frame, INGOT_COLOR_BT709_FULL, &resolved));
    assert_ptr_equal(resolved.planes[1], bytes + 60);
    assert_ptr_equal(resolved.planes[2], bytes + 78);
    assert_int_equal(resolved.color, INGOT_COLOR_BT709_FULL);
    frame = (ingot_frame){INGOT_PIXELS_NV12, 5, 7, .planes = {bytes}};
    assert_ok(frame_resolve(&frame, INGOT_COLOR_BT709_FULL, &resolved));
    assert_ptr_equal(resolved.planes[1], bytes + 35);
    assert_int_equal(resolved.pitches[1], 8);
}

static void bad_frames_are_refused(void **state) {
    (void)state;
    static const uint8_t bytes[64];
    const struct {
        ingot_frame frame;
        const char *message;
    } cases[] = {{{INGOT_PIXELS_RGB, 2, 2}, "no pixels"},
                 {{INGOT_PIXELS_RGB, 0, 2, .planes = {bytes}}, "0x2"},
                 {{INGOT_PIXELS_RGB, 2, -2, .planes = {bytes}}, "2x-2"},
                 {{INGOT_PIXELS_RGB, INT32_MAX, INT32_MAX, .planes = {bytes}}, "200 megapixels"},
                 {{INGOT_PIXELS_RGB, 2, 2, .planes = {bytes}, .pitches = {5}}, "pitch of 5"},
                 {{INGOT_PIXELS_NV12, 2, 3, .planes = {bytes}, .pitches = {3, 3}}, "plane 1"},
                 {{(ingot_pixel_format)9, 2, 2, .planes = {bytes}}, "pixel format"},
                 {{INGOT_PIXELS_RGB, 2, 2, (ingot_color)5, {bytes}}, "colour"},
                 {{INGOT_PIXELS_RGB, 2, 2, .planes = {bytes}, .reserved = {0, 1}}, "reserved"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(frame_resolve(&cases[i].frame, INGOT_COLOR_BT601_FULL, &(ingot_frame){0}),
                     INGOT_BAD_INPUT, cases[i].message);
}

static Status parse_recipe(const char *text, Recipe *recipe) {
    json_t *object = json_loads(text, 0, NULL);
    Status status = recipe_from_json(object, recipe);
    json_decref(object);
    return status;
}

static void recipes_survive_json(void **state) {
    (void)state;
    Recipe recipe = {INGOT_COLOR_BT709_FULL,
                     MODEL_BGR,
                     LAYOUT_NHWC,
                     RESIZE_CROP,
                     INTERPOLATION_BICUBIC,
                     0.9f,
                     {3, 4, 5},
                     PAD_TOP_LEFT,
                     64,
                     127.5f,
                     {0.485f, -1e-20f, 1.0f / 3},
                     {1, 2, 3},
                     800,
                     1333,
                     0,
                     32,
                     ROUND_UP};
    Recipe copy;
    json_t *object = recipe_to_json(&recipe);
    assert_ok(recipe_from_json(object, &copy));
    assert_memory_equal(&copy, &recipe, sizeof recipe);
    assert_true(json_real_value(json_object_get(object, "crop_ratio")) == 0.9);
    json_decref(object);
    assert_fails(parse_recipe("{\"resize\": \"fill\"}", &copy), INGOT_BAD_OPTION, "stretch, letterbox, crop");
    assert_fails(parse_recipe("{\"mean\": [1, 2]}", &copy), INGOT_BAD_OPTION, "1 or 3");
    assert_fails(parse_recipe("{\"std\": 0}", &copy), INGOT_BAD_OPTION, "--std");
    assert_fails(parse_recipe("{\"gamma\": 2}", &copy), INGOT_BAD_OPTION, "gamma");
}

static void options_of_a_later_release(void **state) {
    (void)state;
    struct {
        ingot_predict_options known;
        int32_t later;
    } given = {INGOT_PREDICT_OPTIONS, 0};
    ingot_predict_options options;
    given.known.confidence = 0.5f;
    given.known.size = sizeof given.known + sizeof given.later;
    assert_ok(decode_resolve_options(&(Decoder){0}, &given.known, &options));
    assert_true(options.confidence == 0.5f && options.iou == 0.7f);
    given.later = 1;
    assert_fails(decode_resolve_options(&(Decoder){0}, &given.known, &options), INGOT_BAD_OPTION, "lacks");
    given.known.size = offsetof(ingot_predict_options, class_agnostic);
    assert_fails(decode_resolve_options(&(Decoder){0}, &given.known, &options), INGOT_BAD_OPTION, "size");
}

/* Heads for an input of 32x32, which has 21 anchors. */
typedef struct Sample {
    ingot_task task;
    const char *head;
    size_t count;
    Tensor outputs[4];
} Sample;

#define FLOATS(rank, ...)                                                                                    \
    {                                                                                                        \
        INGOT_FLOAT32, {                                                                                     \
            rank, {                                                                                          \
                __VA_ARGS__                                                                                  \
            }                                                                                                \
        }                                                                                                    \
    }

static const Sample samples[] = {
    {INGOT_TASK_CLASSIFY, "scores", 1, {FLOATS(2, 1, 10)}},
    {INGOT_TASK_DETECT, "yolov8", 1, {FLOATS(3, 1, 6, 21)}},
    {INGOT_TASK_DETECT, "yolov5", 1, {FLOATS(3, 1, 63, 6)}},
    {INGOT_TASK_DETECT, "yolox", 1, {FLOATS(3, 1, 21, 6)}},
    {INGOT_TASK_DETECT, "end-to-end", 1, {FLOATS(3, 1, 10, 6)}},
    {INGOT_TASK_DETECT,
     "yolov8-raw",
     4,
     {FLOATS(4, 1, 64, 4, 4), FLOATS(4, 1, 2, 4, 4), FLOATS(4, 1, 64, 2, 2), FLOATS(4, 1, 2, 2, 2)}},
    {INGOT_TASK_SEGMENT, "yolov8", 2, {FLOATS(3, 1, 8, 21), FLOATS(4, 1, 3, 8, 8)}},
    {INGOT_TASK_POSE, "yolov8", 1, {FLOATS(3, 1, 11, 21)}},
    {INGOT_TASK_OBB, "yolov8", 1, {FLOATS(3, 1, 7, 21)}},
    {INGOT_TASK_SEMANTIC, "pixels", 1, {FLOATS(4, 1, 3, 8, 8)}},
    {INGOT_TASK_SEMANTIC, "pixels", 1, {{INGOT_UINT8, {3, {1, 8, 8}}}}}};

static Status decode_and_free(void *job) {
    Decoded decoded = {0};
    Status status = decode(job, &decoded);
    for (size_t i = 0; status == INGOT_OK && i < decoded.predictions.count; i++) {
        const ingot_prediction *p = &decoded.predictions.items[i];
        assert_true(isfinite(p->score) && isfinite(p->angle));
        for (int corner = 0; corner < 4; corner++)
            assert_true(isfinite(p->box[corner]));
    }
    decoded_free(&decoded);
    return status;
}

static void fill_outputs(Sample *sample, bool wild, uint64_t *seed) {
    static const float extremes[] = {NAN, INFINITY, -INFINITY, 3e38f, -3e38f, 0, -5, 1e9f};
    for (Tensor *output = sample->outputs; output < sample->outputs + sample->count; output++) {
        output->data = memory_alloc(tensor_bytes(output), 1);
        for (int64_t i = 0; i < shape_count(&output->shape); i++) {
            float usual = random_unit(seed) * (strcmp(sample->head, "yolox") ? 20.0f : 1.0f);
            tensor_set_real(output, i,
                            wild && random_below(seed, 4) == 0 ? extremes[random_below(seed, 8)] : usual);
        }
    }
}

static void every_head_survives_wild_values_and_failed_allocations(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (size_t round = 0; round < 40 * COUNT_OF(samples); round++) {
        Sample sample = samples[round % COUNT_OF(samples)];
        bool first = round < COUNT_OF(samples);
        fill_outputs(&sample, !first, &seed);
        Decoder decoder = {sample.task, head_named(sample.head), (ScoreKind)(1 + random_below(&seed, 2)),
                           .keypoint_count = 2, .keypoint_size = 3};
        Recipe recipe = recipe_default();
        recipe.resize = (ResizeMode)random_below(&seed, resize_names.count);
        Placement placement =
            place_frame(&recipe, 1 + random_below(&seed, 90), 1 + random_below(&seed, 90), 32, 32);
        DecodeJob job = {&decoder, sample.outputs, NULL, sample.count, placement, INGOT_PREDICT_OPTIONS};
        assert_ok(decoder_fit(&decoder, &job));
        if (round % 3 == 2 && !first) decoder.scores = SCORES_UNSTATED;
        Status status = decode_and_free(&job);
        assert_true(status == INGOT_OK ||
                    (!first && (status == INGOT_BAD_INPUT || status == INGOT_BAD_OPTION)));
        if (first) assert_survives_failed_allocations(decode_and_free, &job);
        for (size_t i = 0; i < sample.count; i++)
            memory_free(sample.outputs[i].data);
    }
}

static Status fit_pose(Decoder *decoder, Tensor table) {
    decoder->task = INGOT_TASK_POSE;
    DecodeJob job = {decoder, &table, .output_count = 1, .placement = {.y.input = 640, .x.input = 640}};
    return decoder_fit_without_graph(decoder, &job);
}

static void keypoints_are_counted_only_where_one_count_fits(void **state) {
    (void)state;
    assert_fails(fit_pose(&(Decoder){.head = head_named("yolov8")}, (Tensor)FLOATS(3, 1, 56, 8400)),
                 INGOT_BAD_OPTION, "--names");
    static const Tensor three_classes[] = {FLOATS(3, 1, 58, 8400), FLOATS(4, 1, 1, 58, 8400)};
    for (size_t i = 0; i < COUNT_OF(three_classes); i++) {
        Decoder named = {.names = (const char *const[]){"a", "b", "c"}, .name_count = 3};
        assert_ok(fit_pose(&named, three_classes[i]));
        assert_true(named.class_count == 3 && named.keypoint_count == 17 && named.keypoint_size == 3);
    }
}

/* An engine file may pair any decoder with any model. */
static void a_decoder_that_does_not_suit_its_outputs_is_safe(void **state) {
    (void)state;
    uint64_t seed = 3;
    int refused = 0;
    for (size_t round = 0; round < 5000; round++) {
        Sample sample = samples[round % COUNT_OF(samples)];
        Shape *shape = &sample.outputs[random_below(&seed, (int32_t)sample.count)].shape;
        if (round % 2) shape->dims[random_below(&seed, shape->rank)] = random_below(&seed, 9);
        fill_outputs(&sample, false, &seed);
        Decoder decoder = {(ingot_task)(1 + random_below(&seed, task_names.count - 1)),
                           head_named(samples[random_below(&seed, COUNT_OF(samples))].head),
                           (ScoreKind)random_below(&seed, score_names.count),
                           random_below(&seed, 3),
                           random_below(&seed, 3),
                           random_below(&seed, 5)};
        Recipe recipe = recipe_default();
        DecodeJob job = {&decoder,
                         sample.outputs,
                         NULL,
                         sample.count,
                         place_frame(&recipe, 9, 50, 32, 32),
                         INGOT_PREDICT_OPTIONS};
        refused += decode_and_free(&job) != INGOT_OK;
        for (size_t i = 0; i < sample.count; i++)
            memory_free(sample.outputs[i].data);
    }
    assert_in_range(refused, 2500, 4999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_threads_and_instruction_sets_agree),
        cmocka_unit_test(missing_planes_follow_the_first),
        cmocka_unit_test(bad_frames_are_refused),
        cmocka_unit_test(recipes_survive_json),
        cmocka_unit_test(options_of_a_later_release),
        cmocka_unit_test(every_head_survives_wild_values_and_failed_allocations),
        cmocka_unit_test(keypoints_are_counted_only_where_one_count_fits),
        cmocka_unit_test(a_decoder_that_does_not_suit_its_outputs_is_safe)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
