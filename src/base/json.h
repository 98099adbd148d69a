/* Building JSON without a check at every step: NULL stands for a lack of memory, and is passed on. */
#pragma once

#include <jansson.h>

#include "base/list.h"

/* Both add an item and return the container. If either is NULL, or on failure, they release both. */
json_t *json_appended(json_t *array, json_t *item);
json_t *json_with(json_t *object, const char *key, json_t *item);

/* The same for all the members of another object, which is always released. */
json_t *json_merged(json_t *object, json_t *members);

json_t *json_texts(const Texts *texts); /* an array, as by text_to_json */

json_t *json_rounded_to(double number, int digits); /* significant ones; null if it is not finite */
json_t *json_rounded(double number);                /* to six */
json_t *json_mib(double bytes);

/* A member that is a number; otherwise NaN. */
double json_figure(const json_t *object, const char *key);

/* A member that is a string; otherwise NULL. */
const char *json_string_at(const json_t *object, const char *key);

/* Declares `item` for each of an array's, and its place as `item_index`. */
#define FOR_EACH_ITEM(item, array)                                                                           \
    for (size_t item##_index = 0, once_##item = 1; once_##item; once_##item = 0)                             \
        for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)
