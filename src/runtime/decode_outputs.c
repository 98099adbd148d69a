/* ingot_decode: predictions from outputs that another runtime or device computed. */
#include <math.h>

#include "base/os/clock.h"
#include "runtime/io/result.h"
#include "vision/decode/fit.h"
#include "vision/frame.h"

/* What decoding needs to know of a model. */
typedef struct ModelDescription {
    Region region;
    json_t *json;
    const json_t *ports; /* a sidecar's outputs, or NULL */
    Decoder decoder;
    Recipe recipe;
    FrameSize input;
    SizeRange range; /* of an input whose size follows the frame's */
} ModelDescription;

/* Takes the key out of the object. A size that is set already may be absent. */
static Status take_size(json_t *object, const char *key, FrameSize *size) {
    const json_t *value = json_object_get(object, key);
    if (!value && size->height) return INGOT_OK;
    bool is_pair = json_array_size(value) == 2;
    json_int_t height = json_integer_value(is_pair ? json_array_get(value, 0) : value);
    json_int_t width = json_integer_value(is_pair ? json_array_get(value, 1) : value);
    if (height < 1 || width < 1 || height > INT32_MAX || width > INT32_MAX)
        return FAIL(INGOT_BAD_OPTION, "%s must be the size of the model's input, such as 640 or [352, 640]",
                    key);
    *size = (FrameSize){(int32_t)height, (int32_t)width};
    json_object_del(object, key);
    return INGOT_OK;
}

static Status take_sizes(json_t *object, ModelDescription *description) {
    if (description->recipe.resize == RESIZE_FIT) {
        description->range = (SizeRange){{1, 1}, {INT32_MAX, INT32_MAX}};
        description->input = description->range.least;
        TRY(take_size(object, "min_imgsz", &description->range.least));
        TRY(take_size(object, "max_imgsz", &description->range.most));
    }
    return take_size(object, "imgsz", &description->input);
}

static Placement place_in_input(const ModelDescription *description, FrameSize frame) {
    const Recipe *recipe = &description->recipe;
    FrameSize input =
        recipe->resize == RESIZE_FIT ? fit_frame(recipe, frame, description->range) : description->input;
    return placement_trim(recipe, place_frame(recipe, frame.height, frame.width, input.height, input.width));
}

/* Whether one of a sidecar's inputs has a range of sizes beyond its batch. */
static bool has_free_sizes(const json_t *inputs) {
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *min = json_object_get(json_array_get(inputs, i), "min_shape"),
                     *max = json_object_get(json_array_get(inputs, i), "max_shape");
        for (size_t axis = 1; axis < json_array_size(min); axis++)
            if (!json_equal(json_array_get(min, axis), json_array_get(max, axis))) return true;
    }
    return false;
}

/* The keys are imgsz, a recipe's, and a decoder's. A vendor file's sidecar has them under "decoding". */
static Status read_description(const char *text, ModelDescription *description) {
    json_error_t error;
    json_t *object = description->json = json_loads(text, 0, &error);
    if (!json_is_object(object))
        return FAIL(INGOT_BAD_OPTION, "the model's description is not a JSON object%s%s", object ? "" : ": ",
                    object ? "" : error.text);
    if (json_object_get(object, "ingot_sidecar")) {
        description->ports = json_object_get(object, "outputs");
        object = json_object_get(object, "decoding");
        if (!json_is_object(object))
            return FAIL(INGOT_BAD_OPTION, "the sidecar has no decoder; build with --task");
        /* A letterbox stops at a multiple of the stride only where the input can shrink to that. */
        if (!has_free_sizes(json_object_get(description->json, "inputs"))) json_object_del(object, "stride");
    }
    description->recipe = recipe_ultralytics(INGOT_TASK_DETECT);
    for (int i = 0; i < RECIPE_KEY_COUNT; i++) {
        const json_t *value = json_object_get(object, recipe_keys[i]);
        if (value) TRY(recipe_set(&description->recipe, recipe_keys[i], value));
        json_object_del(object, recipe_keys[i]);
    }
    TRY(recipe_check(&description->recipe));
    TRY(take_sizes(object, description));
    TRY(decoder_from_json(object, &description->region, &description->decoder));
    if (description->decoder.task == INGOT_TASK_NONE) return FAIL(INGOT_BAD_OPTION, "decoding needs a task");
    return INGOT_OK;
}

static Status check_output(const Tensor *output, const ingot_quantization *quantization) {
    size_t size = ingot_type_size(output->type);
    if (size == 0) return FAIL(INGOT_BAD_INPUT, "%d is not a type", (int)output->type);
    if (output->shape.rank < 0 || output->shape.rank > MAX_RANK || shape_check(&output->shape) != INGOT_OK)
        return FAIL(INGOT_BAD_INPUT, "its shape is not valid");
    if ((!output->data && shape_count(&output->shape) > 0) || (uintptr_t)output->data % size)
        return FAIL(INGOT_BAD_INPUT, "its data is NULL or not aligned");
    if (quantization && !(isfinite(quantization->scale) && quantization->scale >= 0))
        return FAIL(INGOT_BAD_INPUT, "its scale is %g", quantization->scale);
    return INGOT_OK;
}

/* Floats are taken as they are, since some runtimes dequantize on their own. */
static Status take_sidecar_scales(ModelDescription *description, DecodeJob *job) {
    if (json_array_size(description->ports) != job->output_count)
        return FAIL(INGOT_BAD_INPUT, "the sidecar lists %zu outputs, and %zu were given",
                    json_array_size(description->ports), job->output_count);
    ingot_quantization *scales = REGION_NEW(&description->region, ingot_quantization, job->output_count);
    TRY_ALLOC(job->quantization = scales);
    for (size_t i = 0; i < job->output_count; i++) {
        json_t *given = json_object_get(json_array_get(description->ports, i), "quantization");
        double scale;
        if (type_is_float(job->outputs[i].type)) continue;
        if (json_unpack(given, "{sF si}", "scale", &scale, "zero_point", &scales[i].zero_point) != 0)
            return FAIL(INGOT_BAD_INPUT, "output %zu holds integers, and the sidecar has no scale for it", i);
        scales[i].scale = (float)scale;
    }
    return INGOT_OK;
}

static void description_free(ModelDescription *description) {
    json_decref(description->json);
    region_free(&description->region);
}

ingot_status ingot_decode(const char *model, const ingot_tensor *outputs,
                          const ingot_quantization *quantization, size_t output_count, int32_t frame_height,
                          int32_t frame_width, const ingot_predict_options *options, ingot_result **result) {
    if (result) *result = NULL;
    if (!model || !outputs || !result)
        return FAIL(INGOT_BAD_OPTION,
                    "ingot_decode needs a model's description, outputs and a place for the result");
    TRY(frame_check_size(frame_height, frame_width));
    double start = clock_ms();
    SCOPED(description_free) ModelDescription description = {0};
    TRY(read_description(model, &description));
    DecodeJob job = {.decoder = &description.decoder,
                     .outputs = outputs,
                     .quantization = quantization,
                     .output_count = output_count};
    if (description.ports && !quantization) TRY(take_sidecar_scales(&description, &job));
    for (size_t i = 0; i < output_count; i++)
        TRY_IN(check_output(&outputs[i], job.quantization ? &job.quantization[i] : NULL), "output %zu", i);
    job.placement = place_in_input(&description, (FrameSize){frame_height, frame_width});
    TRY(decoder_fit_without_graph(&description.decoder, &job));
    TRY(decode_resolve_options(job.decoder, options, &job.options));
    SCOPED_POINTER(ingot_result_free) ingot_result *made = NULL;
    TRY(result_create(NULL, 0, &made));
    TRY(decode(&job, &made->decoded));
    made->latency_ms = clock_ms() - start;
    *result = TAKE(made);
    return INGOT_OK;
}
