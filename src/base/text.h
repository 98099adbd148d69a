/* Text that people wrote: files from any editor, names in any encoding, and misspellings. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/region.h"

/* Reads a text file into `region`, without its byte-order mark. UTF-16 becomes UTF-8. */
Status text_read(const char *path, Region *region, char **text);

/* Cuts the next line off `*rest`, whichever way lines end, and trims it. NULL after the last. */
char *text_next_line(char **rest);

/* The same without trimming, which would take the empty cells off the ends of a row with tabs. */
char *text_next_row(char **rest);

bool text_is_utf8(const char *text);

/* Writes a code point as UTF-8, in at most four bytes, and returns the end. */
char *text_put_utf8(char *out, uint32_t code);

/* Whether a file name ends in `extension` (".png"), in any case. */
bool text_has_extension(const char *path, const char *extension);

/* Parses JSON whose strings may hold bytes that are not UTF-8, raw or as the escapes \udc80 to \udcff.
 * Malformed text gives INGOT_BAD_FILE. */
Status text_parse_json(const char *text, json_t **json);

/* A JSON string in which bytes that are not UTF-8 have become U+FFFD. NULL if memory runs out. */
json_t *text_to_json(const char *text);

/* Finds the name that a misspelt one is closest to. Set `typed`, offer each candidate, and read `best`, which
 * stays NULL if none is close. */
typedef struct Nearest {
    const char *typed, *best;
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *candidate);
