/* TensorFlow's label_map.pbtxt: a list of items in the text form of protocol buffers. */
#include <stdlib.h>
#include <string.h>

#include "data/name_entries.h"

static const char *skip_space(const char *at) {
    for (at += strspn(at, " \t\r\n:,;"); *at == '#'; at += strspn(at, " \t\r\n:,;"))
        at += strcspn(at, "\r\n");
    return at;
}

/* Bytes beyond ASCII may be written as three octal digits. */
static void unescape(char *text) {
    for (const char *in = text; (*text = *in++); text++) {
        if (*text != '\\' || !*in) continue;
        bool is_octal = strspn(in, "01234567") >= 3;
        *text = (char)(is_octal ? (in[0] - '0') << 6 | (in[1] - '0') << 3 | (in[2] - '0') : *in);
        in += is_octal ? 3 : 1;
    }
}

/* A brace, a word, or a string without its quotes. */
static Status next_token(const char **at, Region *region, char **token) {
    const char *start = skip_space(*at), *end = start + 1;
    bool is_string = *start == '"' || *start == '\'';
    if (is_string)
        while (*end && *end != *start)
            end += *end == '\\' && end[1] ? 2 : 1;
    else if (*start != '{' && *start != '}')
        end = start + strcspn(start, " \t\r\n:,;{}#");
    if (!*start || (is_string && !*end)) return FAIL(INGOT_BAD_FILE, "the file ends inside it");
    TRY_ALLOC(*token = region_string(region, start + is_string, (size_t)(end - start) - is_string));
    if (is_string) unescape(*token);
    *at = end + is_string;
    return INGOT_OK;
}

/* Where there is a display name, the name is a code such as /m/01g317. Keypoints have ids of their own. */
static Status read_item(const char **at, Region *region, NameEntry *entry) {
    const char *display_name = NULL;
    int depth = 0;
    do {
        char *key, *value;
        TRY(next_token(at, region, &key));
        if (!strcmp(key, "}")) {
            depth--;
            continue;
        }
        TRY(next_token(at, region, &value));
        if (!strcmp(value, "{")) depth++;
        if (depth == 1 && !strcmp(key, "id")) entry->number = whole_number(value);
        if (depth == 1 && !strcmp(key, "name")) entry->name = value;
        if (depth == 1 && !strcmp(key, "display_name")) display_name = value;
    } while (depth > 0);
    if (display_name) entry->name = display_name;
    return entry->name && entry->number >= 0 ? INGOT_OK : FAIL(INGOT_BAD_FILE, "it needs an id and a name");
}

Status label_map_parse(const char *text, Region *region, NameEntries *entries) {
    while (*skip_space(text)) {
        NameEntry entry = {.number = UNNUMBERED};
        TRY_IN(read_item(&text, region, &entry), "item %zu", entries->list.count + 1);
        TRY(LIST_PUSH(&entries->list, entry));
    }
    return INGOT_OK;
}
