#include "data/recipes/reader.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_SIDE = 1 << 20
};

json_t *setting(const RecipeReader *reader, const char *key) {
    json_t *value = json_object_get(reader->settings, key);
    return json_is_null(value) ? NULL : value;
}

void refuse_setting(RecipeReader *reader, const char *key, const char *expected) {
    if (reader->status == INGOT_OK) reader->status = FAIL(INGOT_BAD_FILE, "%s must be %s", key, expected);
}

bool setting_flag(RecipeReader *reader, const char *key, bool fallback) {
    const json_t *value = setting(reader, key);
    if (value && !json_is_boolean(value)) refuse_setting(reader, key, "true or false");
    return value ? json_is_true(value) : fallback;
}

double setting_number(RecipeReader *reader, const char *key, double fallback) {
    const json_t *value = setting(reader, key);
    if (json_number_value(value) > 0) return json_number_value(value);
    if (value) refuse_setting(reader, key, "a number above 0");
    return fallback;
}

const char *setting_text(RecipeReader *reader, const char *key, const char *fallback) {
    const json_t *value = setting(reader, key);
    if (value && !json_is_string(value)) refuse_setting(reader, key, "text");
    return json_is_string(value) ? json_string_value(value) : fallback;
}

int32_t setting_length(RecipeReader *reader, const char *key, const json_t *value) {
    double length = json_number_value(value);
    if (length >= 1 && length <= LONGEST_SIDE && length == floor(length)) return (int32_t)length;
    if (value && !json_is_null(value)) refuse_setting(reader, key, "in whole pixels, from 1 to 1048576");
    return 0;
}

bool setting_channels(RecipeReader *reader, const char *key, const char *member) {
    const json_t *value = setting(reader, key);
    if (value && reader->status == INGOT_OK && recipe_set(&reader->source->recipe, member, value) != INGOT_OK)
        refuse_setting(reader, key, "1 or 3 numbers");
    return value != NULL;
}

void cannot_follow(RecipeReader *reader, const char **unmet, const char *format, ...) {
    if (*unmet || reader->status != INGOT_OK) return;
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (!(*unmet = region_format(reader->region, "%s", reason))) reader->status = INGOT_OUT_OF_MEMORY;
}

void follow_filter(RecipeReader *reader, const char *key, const char *filter) {
    Interpolation *interpolation = &reader->source->recipe.interpolation;
    if (!strcmp(filter, "bilinear"))
        *interpolation = INTERPOLATION_ANTIALIAS;
    else if (!strcmp(filter, "bicubic"))
        *interpolation = INTERPOLATION_BICUBIC;
    else if (!strcmp(filter, "nearest"))
        *interpolation = INTERPOLATION_NEAREST_EXACT;
    else
        cannot_follow(reader, &reader->source->unmet_interpolation,
                      "%s asks for the filter '%.40s', which Ingot lacks", key, filter);
}
