/* A decoder as engine files store it and `inspect` shows it. */
#include "vision/decode/decode.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

enum {
    MAX_COUNT = 1 << 24
};

static json_t *names_to_json(const Decoder *decoder) {
    json_t *names = json_array();
    for (size_t i = 0; i < decoder->name_count; i++)
        names = json_appended(names, text_to_json(decoder->names[i]));
    return names;
}

json_t *decoder_to_json(const Decoder *decoder) {
    const Head *head = &decoder->head;
    json_t *object = json_pack("{ss ss ss* si si si so}", "task", name_of(&task_names, decoder->task), "head",
                               HEAD_TEXT(head), "scores", score_names.names[decoder->scores], "class_count",
                               decoder->class_count, "keypoint_count", decoder->keypoint_count,
                               "keypoint_size", decoder->keypoint_size, "names", names_to_json(decoder));
    if (head->kind == HEAD_ROWS) object = json_with(object, "transposed", json_boolean(head->transposed));
    if (head->nms) object = json_with(object, "nms", json_boolean(head->nms == NMS_NEEDED));
    if (!object) set_message("out of memory");
    return object;
}

static Status read_head(const json_t *value, Head *head) {
    if (!json_is_string(value)) return FAIL(INGOT_BAD_OPTION, "expected a string");
    return head_parse(json_string_value(value), NULL, head);
}

/* What a head's text leaves out. */
static Status read_head_flag(const char *key, const json_t *value, Head *head) {
    if (!json_is_boolean(value)) return FAIL(INGOT_BAD_OPTION, "expected true or false");
    if (head->kind != HEAD_ROWS) return INGOT_OK;
    if (strcmp(key, "nms") == 0)
        head->nms = json_is_true(value) ? NMS_NEEDED : NMS_NOT_NEEDED;
    else
        head->transposed = json_is_true(value);
    return INGOT_OK;
}

static Status read_count(const json_t *value, int *count) {
    if (!json_is_integer(value) || json_integer_value(value) < 0 || json_integer_value(value) > MAX_COUNT)
        return FAIL(INGOT_BAD_OPTION, "expected a whole number from 0 to %d", MAX_COUNT);
    *count = (int)json_integer_value(value);
    return INGOT_OK;
}

static Status read_names(const json_t *array, Region *region, Decoder *decoder) {
    if (!json_is_array(array)) return FAIL(INGOT_BAD_OPTION, "expected an array of strings");
    size_t count = json_array_size(array);
    if (count == 0) return INGOT_OK;
    const char **names = REGION_NEW(region, const char *, count);
    TRY_ALLOC(names);
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(array, i));
        if (!name) return FAIL(INGOT_BAD_OPTION, "item %zu is not a string", i);
        TRY_ALLOC(names[i] = region_string(region, name, strlen(name)));
    }
    decoder->names = names;
    decoder->name_count = count;
    return INGOT_OK;
}

static Status read_member(const char *key, const json_t *value, Region *region, Decoder *decoder) {
    if (strcmp(key, "task") == 0) return name_from_json(&task_names, value, (int *)&decoder->task);
    if (strcmp(key, "head") == 0) return INGOT_OK; /* it has been read first */
    if (strcmp(key, "nms") == 0 || strcmp(key, "transposed") == 0)
        return read_head_flag(key, value, &decoder->head);
    if (strcmp(key, "scores") == 0) return name_from_json(&score_names, value, (int *)&decoder->scores);
    if (strcmp(key, "class_count") == 0) return read_count(value, &decoder->class_count);
    if (strcmp(key, "keypoint_count") == 0) return read_count(value, &decoder->keypoint_count);
    if (strcmp(key, "keypoint_size") == 0) return read_count(value, &decoder->keypoint_size);
    if (strcmp(key, "names") == 0) return read_names(value, region, decoder);
    return FAIL(INGOT_BAD_OPTION, "a decoder has no such member");
}

Status decoder_from_json(const json_t *object, Region *region, Decoder *decoder) {
    if (!json_is_object(object)) return FAIL(INGOT_BAD_OPTION, "a decoder must be a JSON object");
    *decoder = (Decoder){0};
    const char *key;
    json_t *value = json_object_get(object, "head");
    if (value) TRY_IN(read_head(value, &decoder->head), "head");
    json_object_foreach((json_t *)object, key, value) {
        TRY_IN(read_member(key, value, region, decoder), "%s", key);
    }
    return INGOT_OK;
}
