#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

json_t *json_appended(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

json_t *json_with(json_t *object, const char *key, json_t *item) {
    if (json_object_set_new(object, key, item) == 0) return object;
    json_decref(object);
    return NULL;
}

json_t *json_merged(json_t *object, json_t *members) {
    if (json_object_update_new(object, members) == 0) return object;
    json_decref(object);
    return NULL;
}

json_t *json_texts(const Texts *texts) {
    json_t *array = json_array();
    for (size_t i = 0; i < texts->count; i++)
        array = json_appended(array, text_to_json(texts->items[i]));
    return array;
}

json_t *json_rounded_to(double number, int digits) {
    if (!isfinite(number)) return json_null();
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, number);
    return json_real(strtod(text, NULL));
}

json_t *json_rounded(double number) {
    return json_rounded_to(number, 6);
}

json_t *json_mib(double bytes) {
    return json_rounded(bytes / (1 << 20));
}

double json_figure(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

const char *json_string_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}
