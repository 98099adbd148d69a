/* Text and JSON files, as any editor saves them. Failures name the file. */
#pragma once

#include <jansson.h>

#include "base/region.h"

/* Reads a file in UTF-8, or in the encoding that its byte-order mark names, into `region` as UTF-8 without
 * the mark. Bytes that are not in that encoding are a failure. */
Status text_read(const char *path, Region *region, char **text);

/* Reads an array or an object, in which no key may come twice. The caller releases it. */
Status json_read(const char *path, json_t **json);

/* The same for text in memory. The caller names it in a failure. */
Status json_parse(const char *text, json_t **json);

enum {
    FLOAT_DIGITS = 9 /* that bring any float32 back exactly */
};

/* Writes reals to so many significant digits, and releases `json`. NULL is a lack of memory. */
Status json_write_file(const char *path, json_t *json, int digits);
