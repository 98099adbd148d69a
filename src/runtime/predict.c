#include "runtime/predict.h"

#include "runtime/plan/result.h"

ingot_task ingot_engine_task(const ingot_engine *engine) {
    return engine ? engine_engine_def(engine)->decoder.task : INGOT_TASK_NONE;
}

Status predict_check_frames(const Engine *engine, size_t frame_count) {
    const InputSpec *specs = engine_engine_def(engine)->inputs;
    size_t count = ingot_engine_input_count(engine), recipes = 0;
    for (size_t i = 0; i < count; i++)
        recipes += specs[i].has_recipe;
    if (recipes == 0)
        return FAIL(
            INGOT_BAD_INPUT,
            "the model does not say how it wants images prepared, so it only takes tensors. Build it with "
            "--resize, --scale, --mean, --std and --model-color as in training, and --task to decode "
            "the outputs, such as\n"
            "  ImageNet: --resize crop --crop-ratio 0.875 --interpolation antialias --mean "
            "0.485,0.456,0.406 --std 0.229,0.224,0.225 --task classify\n"
            "  YOLO:     --resize letterbox --scale 255 --model-color rgb --task detect");
    for (size_t i = 0; i < count; i++)
        if (!specs[i].has_recipe)
            return FAIL(INGOT_BAD_INPUT,
                        "input '%s' has no recipe, so frames alone cannot run this engine; run it on tensors",
                        ingot_engine_input(engine, i)->name);
    if (frame_count != count)
        return FAIL(INGOT_BAD_INPUT, "the engine takes one frame for each input, which is %zu, not %zu",
                    count, frame_count);
    return INGOT_OK;
}

Status decode_into_result(const DecodeJob *job, ingot_result *result) {
    Decoded decoded = {0};
    Status status = decode(job, &decoded);
    if (status != INGOT_OK) {
        decoded_free(&decoded);
        return status;
    }
    result->predictions.items = decoded.predictions.items;
    result->predictions.count = decoded.predictions.count;
    result->predictions.capacity = decoded.predictions.capacity;
    result->class_map = decoded.class_map;
    result->labels = decoded.region;
    return INGOT_OK;
}
