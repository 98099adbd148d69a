#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/os/file.h"

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    LONGEST_COMPARED_NAME = 128
};

/* ---- UTF-8 ---- */

/* The length of the well-formed character that `text` starts with, or 0. */
static int character_length(const char *text) {
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4) return 0;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fu >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    return code >= smallest[length] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? length : 0;
}

bool text_is_utf8(const char *text) {
    for (int length; *text; text += length)
        if (!(length = character_length(text))) return false;
    return true;
}

char *text_put_utf8(char *out, uint32_t code) {
    if (code > 0x10ffff || code >> 11 == 0xd800 >> 11) code = REPLACEMENT_CHARACTER;
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    static const uint8_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    *out++ = (char)(marks[following] | code >> 6 * following);
    while (following-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return out;
}

json_t *text_to_json(const char *text) {
    if (text_is_utf8(text)) return json_string_nocheck(text);
    char *mended = memory_alloc(strlen(text), 3), *end = mended;
    if (!mended) return NULL;
    while (*text) {
        int length = character_length(text);
        end = length ? mempcpy(end, text, (size_t)length) : text_put_utf8(end, REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    json_t *string = json_stringn_nocheck(mended, (size_t)(end - mended));
    memory_free(mended);
    return string;
}

/* ---- Files ---- */

static char *from_utf16(const uint8_t *bytes, size_t size, bool big_endian, char *out) {
    for (size_t i = 0; i + 1 < size; i += 2) {
        uint32_t code = (uint32_t)bytes[i + !big_endian] << 8 | bytes[i + big_endian];
        if (code >> 10 == 0xd800 >> 10 && i + 3 < size && bytes[i + 2 + !big_endian] >> 2 == 0xdc >> 2) {
            i += 2;
            code =
                0x10000 + ((code & 0x3ff) << 10 | (bytes[i + !big_endian] & 3u) << 8 | bytes[i + big_endian]);
        }
        out = text_put_utf8(out, code);
    }
    return out;
}

static Status decode_text(const uint8_t *bytes, size_t size, Region *region, char **text) {
    bool little = size >= 2 && !memcmp(bytes, "\xff\xfe", 2),
         big = size >= 2 && !memcmp(bytes, "\xfe\xff", 2);
    size_t mark = little || big ? 2 : size >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
    TRY_ALLOC(*text = region_alloc(region, size + 1, little || big ? 2 : 1));
    char *end = little || big ? from_utf16(bytes + mark, size - mark, big, *text)
                              : mempcpy(*text, bytes + mark, size - mark);
    if (*text + strlen(*text) != end) return FAIL(INGOT_BAD_FILE, "this is not a text file in UTF-8");
    return INGOT_OK;
}

Status text_read(const char *path, Region *region, char **text) {
    Blob *contents;
    TRY(file_read(path, &contents));
    Status status = decode_text(blob_data(contents), blob_size(contents), region, text);
    blob_release(contents);
    return status == INGOT_OK ? status : FAIL_IN(status, "%s", path);
}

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

/* ---- JSON. Jansson takes only UTF-8, so a stray byte crosses it as a NUL and two hex digits. ---- */

static bool is_byte_escape(const char *text) {
    return !strncasecmp(text, "\\udc", 4) && isxdigit((unsigned char)text[4]) && text[4] >= '8' &&
           isxdigit((unsigned char)text[5]);
}

static bool is_high_surrogate_escape(const char *text) {
    return !strncasecmp(text, "\\ud", 3) && text[3] && strchr("89abAB", text[3]) && strnlen(text, 12) == 12;
}

static Status hide_stray_bytes(const char *text, char *out) {
    while (*text) {
        if (!strncmp(text, "\\u0000", 6)) return FAIL(INGOT_BAD_FILE, "a string holds a NUL character");
        int length = is_high_surrogate_escape(text)       ? 12
                     : text[0] == '\\' && text[1] == '\\' ? 2
                                                          : character_length(text);
        if (is_byte_escape(text)) {
            out += sprintf(out, "\\u0000%.2s", text + 4);
            text += 6;
        } else if (length == 0) {
            out += sprintf(out, "\\u0000%02x", (unsigned char)*text++);
        } else {
            out = mempcpy(out, text, (size_t)length);
            text += length;
        }
    }
    *out = '\0';
    return INGOT_OK;
}

/* Jansson bounds the nesting. `scratch` has room for any of the strings. */
static bool restore_stray_bytes(json_t *json, char *scratch) {
    size_t index;
    const char *key;
    json_t *item;
    json_array_foreach(json, index, item) if (!restore_stray_bytes(item, scratch)) return false;
    json_object_foreach(json, key, item) if (!restore_stray_bytes(item, scratch)) return false;
    const char *text = json_string_value(json);
    if (!text || strlen(text) == json_string_length(json)) return true;
    size_t length = 0;
    for (const char *end = text + json_string_length(json); text < end; text += *text ? 1 : 3)
        scratch[length++] = (char)(*text ? *text : strtol((char[]){text[1], text[2], '\0'}, NULL, 16));
    return json_string_setn_nocheck(json, scratch, length) == 0;
}

static Status parse_hidden(char *hidden, json_t **json) {
    json_error_t error;
    *json = json_loads(hidden, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!*json)
        return FAIL(INGOT_BAD_FILE, "not valid JSON at line %d, column %d: %s", error.line, error.column,
                    error.text);
    if (restore_stray_bytes(*json, hidden)) return INGOT_OK;
    json_decref(*json);
    *json = NULL;
    return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
}

Status text_parse_json(const char *text, json_t **json) {
    char *hidden = memory_alloc(strlen(text) + 1, sizeof "\\u0000ff");
    TRY_ALLOC(hidden);
    Status status = hide_stray_bytes(text, hidden);
    if (status == INGOT_OK) status = parse_hidden(hidden, json);
    memory_free(hidden);
    return status;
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
