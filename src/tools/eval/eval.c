/* `ingot eval`: top-1 and top-5, or COCO mAP, on labelled images. */
#include "accuracy/evaluate.h"
#include "base/text.h"
#include "tools/commands.h"

static json_t *describe(const char *path, ingot_task task, const Labels *labels, const Accuracy *accuracy) {
    json_t *result = json_pack(
        "{so sI sI sI sI}", "engine", text_to_json(path), "image_count", (json_int_t)accuracy->image_count,
        "skipped_count", (json_int_t)accuracy->skipped_count, "unlabeled_count",
        (json_int_t)labels->unlabelled_count, "unmatched_count", (json_int_t)labels->unmatched_count);
    if (task == INGOT_TASK_CLASSIFY)
        return json_with(json_with(result, "top1_percent", json_rounded(accuracy->top1)), "top5_percent",
                         json_rounded(accuracy->top5));
    result = json_with(result, "object_count", json_integer((json_int_t)accuracy->object_count));
    result = json_with(result, "map50_95_percent", json_rounded(accuracy->map50_95));
    result = json_with(result, "map50_percent", json_rounded(accuracy->map50));
    result = json_with(result, "boxes_over_25", json_integer((json_int_t)accuracy->boxes_over_25));
    return json_with(result, "boxes_over_50", json_integer((json_int_t)accuracy->boxes_over_50));
}

Status eval_tool(ToolCall *call) {
    const Options *options = call->options;
    const char *path = options->engine;
    if (!path) return FAIL(INGOT_BAD_OPTION, "name the engine or model to evaluate");
    if (!options->eval.images)
        return FAIL(INGOT_BAD_OPTION, "give the folder of images with --images, and their --labels");
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(tool_open(options, path, 0, &engine));
    TRY_IN(evaluate_check(engine), "%s", path);
    const Decoder *decoder = &engine_def(engine)->decoder;
    SCOPED(labels_free) Labels labels = {0};
    TRY(labels_read(options->eval.images, options->eval.labels, &options->eval.matching, decoder, &labels));

    ingot_predict_options decoding = evaluate_options();
    TRY(decoding_from_options(call, engine, &decoding));
    Accuracy accuracy;
    TRY(evaluate(engine, &labels, &decoding, &accuracy));
    TRY(tool_emit(call, describe(path, decoder->task, &labels, &accuracy)));
    if (accuracy.skipped_count == 0) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "%zu of %zu images could not be used, and the figures leave them out",
                accuracy.skipped_count, labels.images.count);
}
