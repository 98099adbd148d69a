/* Strings in memory: UTF-8, lines, extensions, and suggestions for misspelt names. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* U+FFFD, which stands for bytes that are not UTF-8. */
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool text_is_utf8(const char *text);

/* A JSON string in which bytes that are not UTF-8 have become U+FFFD. NULL if memory runs out. */
json_t *text_to_json(const char *text);

/* The same through one of url.h's functions that hide secrets. */
json_t *text_to_redacted_json(const char *text, void (*redact)(const char *, char *, size_t));

/* Cuts the next line off `*rest`, whichever way lines end, and trims it. NULL after the last. */
char *text_next_line(char **rest);

/* The same without trimming, which would take the empty cells off the ends of a row with tabs. */
char *text_next_row(char **rest);

/* Whether a file name ends in `extension` (".png"), in any case. */
bool text_has_extension(const char *path, const char *extension);

/* Finds the name that a misspelt one is closest to. Set `typed`, offer each candidate, and read `best`, which
 * stays NULL if none is close. */
typedef struct Nearest {
    const char *typed, *best;
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, const char *candidate);
