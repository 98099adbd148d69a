/* The options that say how outputs become predictions. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/tool.h"

typedef LIST(int32_t) ClassIds;

/* Appends the classes that `text` stands for: a number, or all that have this name. */
static Status add_class(const Decoder *decoder, const char *text, ClassIds *classes) {
    if (*text && !text[strspn(text, "0123456789")]) {
        long number = strtol(text, NULL, 10),
             count = decoder->class_count > 0 ? decoder->class_count : INT32_MAX;
        if (number < count) return LIST_PUSH(classes, (int32_t)number);
        return FAIL(INGOT_BAD_OPTION, "--classes: there is no class %s; they go from 0 to %ld", text,
                    count - 1);
    }
    size_t before = classes->count;
    Nearest nearest = {text};
    for (size_t i = 0; i < decoder->name_count; i++) {
        if (!strcmp(decoder->names[i], text)) TRY(LIST_PUSH(classes, (int32_t)i));
        nearest_offer(&nearest, decoder->names[i]);
    }
    if (classes->count > before) return INGOT_OK;
    if (nearest.best)
        return FAIL(INGOT_BAD_OPTION, "--classes: there is no class '%s'; did you mean '%s'?", text,
                    nearest.best);
    return FAIL(INGOT_BAD_OPTION, "--classes: there is no class '%s'; `ingot inspect --json` lists the names",
                text);
}

static Status add_classes(const Decoder *decoder, const char *list, Region *region, ClassIds *classes) {
    Status status = add_class(decoder, list, classes); /* a name may hold commas */
    if (status != INGOT_BAD_OPTION || !strchr(list, ',')) return status;
    char *rest = region_format(region, "%s", list);
    TRY_ALLOC(rest);
    for (char *item, *trimmed; (item = strsep(&rest, ","));)
        if ((trimmed = text_next_line(&item))) TRY(add_class(decoder, trimmed, classes));
    return classes->count ? INGOT_OK : status;
}

Status decoding_from_options(ToolCall *call, const Engine *engine, ingot_predict_options *decoding) {
    const DecodingConfig *config = &call->options->decoding;
    decoding->confidence = (float)config->confidence;
    decoding->iou = (float)config->iou;
    decoding->max_detections = config->max_detections;
    if (config->top_k) decoding->top_k = config->top_k; /* only `run` has that option */
    SCOPED(list_free) ClassIds classes = {0};
    for (size_t i = 0; i < config->classes.count; i++)
        TRY(add_classes(&engine_def(engine)->decoder, config->classes.items[i], &call->region, &classes));
    if ((decoding->class_count = classes.count))
        TRY_ALLOC(decoding->classes =
                      region_copy(&call->region, classes.items, classes.count, sizeof(int32_t)));
    return INGOT_OK;
}
