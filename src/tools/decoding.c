#include "tools/decoding.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

typedef LIST(int32_t) Classes;

/* Appends the classes that `text` stands for: a number, or all that have this name. */
static Status add_class(const Decoder *decoder, const char *text, Classes *classes) {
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

static Status add_classes(const Decoder *decoder, const char *list, Region *region, Classes *classes) {
    Status status = add_class(decoder, list, classes); /* a name may hold commas */
    if (status != INGOT_BAD_OPTION || !strchr(list, ',')) return status;
    char *rest = region_format(region, "%s", list);
    TRY_ALLOC(rest);
    for (char *item, *trimmed; (item = strsep(&rest, ","));)
        if ((trimmed = text_next_line(&item))) TRY(add_class(decoder, trimmed, classes));
    return classes->count ? INGOT_OK : status;
}

static Status read_classes(ToolCall *call, const Decoder *decoder, Classes *classes,
                           ingot_predict_options *decoding) {
    for (size_t i = 0; i < call->options->decoding.classes.count; i++)
        TRY(add_classes(decoder, call->options->decoding.classes.items[i], &call->region, classes));
    if (classes->count == 0) return INGOT_OK;
    TRY_ALLOC(decoding->classes =
                  region_copy(&call->region, classes->items, classes->count, sizeof(int32_t)));
    decoding->class_count = classes->count;
    return INGOT_OK;
}

Status decoding_from_options(ToolCall *call, const Engine *engine, ingot_predict_options *decoding) {
    const DecodingConfig *config = &call->options->decoding;
    decoding->confidence = (float)config->confidence;
    decoding->iou = (float)config->iou;
    decoding->max_detections = config->max_detections;
    if (config->top_k) decoding->top_k = config->top_k; /* only `run` has that option */
    Classes classes = {0};
    Status status = read_classes(call, &engine_def(engine)->decoder, &classes, decoding);
    LIST_FREE(&classes);
    return status;
}
