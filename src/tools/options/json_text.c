#include "tools/options/json_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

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

Status text_parse_json(const char *text, json_t **json) {
    SCOPED_POINTER(memory_free) char *hidden = memory_alloc(strlen(text) + 1, sizeof "\\u0000ff");
    TRY_ALLOC(hidden);
    TRY(hide_stray_bytes(text, hidden));
    json_error_t error;
    json_auto_t *parsed = json_loads(hidden, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!parsed) {
        /* What Jansson quotes of a syntax error may be a piece of a URL's password. */
        char *quotation = strstr(error.text, " near '");
        if (quotation && json_error_code(&error) != json_error_duplicate_key) *quotation = '\0';
        return FAIL(INGOT_BAD_FILE, "not valid JSON at line %d, column %d: %s", error.line, error.column,
                    error.text);
    }
    TRY_FOREIGN_ALLOC(restore_stray_bytes(parsed, hidden));
    *json = TAKE(parsed);
    return INGOT_OK;
}
