/* JSON options whose file names need not be UTF-8. */
#pragma once

#include <jansson.h>

#include "base/status.h"

/* Parses JSON whose strings may hold bytes that are not UTF-8, raw or as the escapes \udc80 to \udcff.
 * Malformed text gives INGOT_BAD_FILE. */
Status text_parse_json(const char *text, json_t **json);
