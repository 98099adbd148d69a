#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/url.h"

enum {
    LONGEST_CHARACTER = 4, /* in bytes of UTF-8 */
    LONGEST_COMPARED_NAME = 128
};

/* ---- UTF-8, which Jansson validates ---- */

static bool is_utf8(const char *bytes, size_t length) {
    json_error_t error;
    json_auto_t *string = json_pack_ex(&error, 0, "s%", bytes, length);
    return string || json_error_code(&error) != json_error_invalid_utf8;
}

bool text_is_utf8(const char *text) {
    return is_utf8(text, strlen(text));
}

/* Of the character that `text` starts with; 0 if it starts with a stray byte. */
static size_t character_length(const char *text) {
    for (size_t length = 1; length <= strnlen(text, LONGEST_CHARACTER); length++)
        if (is_utf8(text, length)) return length;
    return 0;
}

json_t *text_to_json(const char *text) {
    json_t *string = json_string(text);
    if (string) return string;
    SCOPED_POINTER(memory_free) char *mended = memory_alloc(strlen(text) + 1, strlen(REPLACEMENT_CHARACTER));
    if (!mended) return NULL;
    char *end = mended;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    return json_stringn(mended, (size_t)(end - mended));
}

json_t *text_to_redacted_json(const char *text, void (*redact)(const char *, char *, size_t)) {
    size_t capacity = url_redacted_capacity(strlen(text));
    SCOPED_POINTER(memory_free) char *printable = memory_alloc(capacity, 1);
    if (!printable) return NULL;
    redact(text, printable, capacity);
    return text_to_json(printable);
}

/* ---- Lines and file names ---- */

char *text_next_row(char **rest) {
    char *row = *rest, *end = row + strcspn(row, "\r\n");
    if (!*row) return NULL;
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return row;
}

char *text_next_line(char **rest) {
    char *line = text_next_row(rest);
    if (!line) return NULL;
    for (char *end = line + strlen(line); end > line && (end[-1] == ' ' || end[-1] == '\t');)
        *--end = '\0';
    return line + strspn(line, " \t");
}

bool text_has_extension(const char *path, const char *extension) {
    size_t length = strlen(path), wanted = strlen(extension);
    return length >= wanted && strcasecmp(path + length - wanted, extension) == 0;
}

/* ---- Misspellings ---- */

/* Levenshtein's distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b) {
    size_t row[LONGEST_COMPARED_NAME + 1], length = strnlen(b, LONGEST_COMPARED_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t skipped = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < skipped ? replaced : skipped;
        }
    }
    return row[length];
}

void nearest_offer(Nearest *nearest, const char *candidate) {
    size_t length = strlen(nearest->typed), distance = edit_distance(nearest->typed, candidate);
    bool overlaps =
        length >= 3 && (strcasestr(candidate, nearest->typed) || strcasestr(nearest->typed, candidate));
    if ((overlaps || distance <= (length + 2) / 3) && (!nearest->best || distance < nearest->distance))
        *nearest = (Nearest){nearest->typed, candidate, distance};
}
