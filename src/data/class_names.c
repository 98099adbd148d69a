#include "data/class_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/report.h"
#include "base/text.h"
#include "data/yaml_text.h"

/* ---- Names as they are found, in any order ---- */

typedef struct Entry {
    size_t number;
    const char *name;
} Entry;

typedef struct Found {
    Region *region;
    LIST(Entry) entries;
} Found;

/* Without a `key`, the name is that of the next class. */
static Status add_name(Found *found, const char *key, const char *name) {
    Entry entry = {found->entries.count, region_string(found->region, name, strlen(name))};
    TRY_ALLOC(entry.name);
    if (key) {
        char *end;
        entry.number = strtoul(key, &end, 10);
        if (!isdigit((unsigned char)*key) || *end)
            return FAIL(INGOT_BAD_FILE,
                        "'%s' is not a class number; give a list of names, or a map from numbers "
                        "to names",
                        key);
    }
    return LIST_PUSH(&found->entries, entry);
}

static Status put_in_order(const Found *found, Names *names) {
    size_t count = found->entries.count;
    if (count == 0) return FAIL(INGOT_BAD_FILE, "there are no class names in it");
    const char **items = REGION_NEW(found->region, const char *, count);
    TRY_ALLOC(items);
    for (size_t i = 0; i < count; i++)
        if (found->entries.items[i].number < count)
            items[found->entries.items[i].number] = found->entries.items[i].name;
    for (size_t i = 0; i < count; i++)
        if (!items[i])
            return FAIL(INGOT_BAD_FILE, "class %zu has no name; %zu names must be numbered from 0 to %zu", i,
                        count, count - 1);
    *names = (Names){items, count};
    return INGOT_OK;
}

/* Ends a search that gave `status`. */
static Status finish(Found *found, Status status, Names *names) {
    if (status == INGOT_OK) status = put_in_order(found, names);
    LIST_FREE(&found->entries);
    return status;
}

/* ---- JSON ---- */

static Status add_json_name(Found *found, const char *key, const json_t *name) {
    if (json_is_string(name)) return add_name(found, key, json_string_value(name));
    if (!json_is_integer(name))
        return FAIL(INGOT_BAD_FILE, "expected a list of names, or a map from class numbers to names");
    char digits[32];
    snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(name));
    return add_name(found, key, digits);
}

static Status find_in_json(Found *found, json_t *json) {
    json_t *item = json_object_get(json, "names");
    if (item || (item = json_object_get(json, "id2label"))) json = item;
    size_t index;
    const char *key;
    json_array_foreach(json, index, item) TRY(add_json_name(found, NULL, item));
    json_object_foreach(json, key, item) TRY(add_json_name(found, key, item));
    return INGOT_OK;
}

Status names_from_json(json_t *json, Region *region, Names *names) {
    Found found = {region};
    return finish(&found, find_in_json(&found, json), names);
}

static Status find_in_json_text(Found *found, const char *text) {
    json_t *json;
    TRY(text_parse_json(text, &json));
    Status status = find_in_json(found, json);
    json_decref(json);
    return status;
}

/* ---- YAML ---- */

static const char *yaml_text(yaml_document_t *document, int index) {
    const yaml_node_t *node = yaml_document_get_node(document, index);
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static const yaml_node_t *yaml_names(yaml_document_t *document) {
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root || root->type != YAML_MAPPING_NODE) return root;
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top;
         pair++) {
        const char *key = yaml_text(document, pair->key);
        if (key && (!strcmp(key, "names") || !strcmp(key, "id2label")))
            return yaml_document_get_node(document, pair->value);
    }
    return root;
}

static Status add_yaml_name(Found *found, yaml_document_t *document, int key, int value) {
    if (!yaml_text(document, value) || (key && !yaml_text(document, key)))
        return FAIL(INGOT_BAD_FILE,
                    "expected 'names:' with a list of names, or a map from class numbers to names");
    return add_name(found, yaml_text(document, key), yaml_text(document, value));
}

static Status find_in_yaml(Found *found, yaml_document_t *document) {
    const yaml_node_t *node = yaml_names(document);
    if (node && node->type == YAML_SEQUENCE_NODE)
        for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++)
            TRY(add_yaml_name(found, document, 0, *item));
    if (node && node->type == YAML_MAPPING_NODE)
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++)
            TRY(add_yaml_name(found, document, pair->key, pair->value));
    return INGOT_OK;
}

static Status find_in_yaml_text(Found *found, const char *text) {
    yaml_document_t document;
    TRY(yaml_text_load(text, &document));
    Status status = find_in_yaml(found, &document);
    yaml_document_delete(&document);
    return status;
}

/* ---- Python ---- */

/* Reads the escape that follows a backslash at `*in`. */
static char *unescape(const char **in, char *out) {
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    char letter = **in, digits[9] = {0};
    const char *simple = strchr(letters, letter);
    size_t wanted = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    size_t octal = strspn(*in, "01234567");
    uint32_t code = '\\';
    if (simple) {
        code = (uint32_t)meanings[simple - letters];
        *in += 1;
    } else if (wanted && strspn(*in + 1, "0123456789abcdefABCDEF") >= wanted) {
        code = (uint32_t)strtoul(memcpy(digits, *in + 1, wanted), NULL, 16);
        *in += 1 + wanted;
    } else if (octal) {
        code = (uint32_t)strtoul(memcpy(digits, *in, octal < 3 ? octal : 3), NULL, 8);
        *in += strlen(digits);
    }
    /* JSON, which some exporters write instead, spells a character beyond U+FFFF as two surrogates. */
    if (code >> 10 == 0xd800 >> 10 && !strncmp(*in, "\\u", 2) &&
        strspn(*in + 2, "0123456789abcdefABCDEF") >= 4) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (strtoul(memcpy(digits, *in + 2, 4), NULL, 16) & 0x3ff));
        *in += 6;
    }
    return code ? text_put_utf8(out, code) : out;
}

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* Copies a quoted string or a number to `out`, and returns what follows it; NULL if there is neither. */
static const char *read_atom(const char *in, char *out) {
    char quote = *in;
    if (quote != '\'' && quote != '"') {
        size_t length = strspn(in, "0123456789");
        *(char *)mempcpy(out, in, length) = '\0';
        return length ? skip_space(in + length) : NULL;
    }
    for (in++; *in != quote;) {
        if (!in[0] || !in[1]) return NULL;
        if (*in++ == '\\')
            out = unescape(&in, out);
        else
            *out++ = in[-1];
    }
    *out = '\0';
    return skip_space(in + 1);
}

/* `key` and `name` are as long as the literal, which no escape outgrows. */
static Status find_in_python(Found *found, const char *in, char *key, char *name) {
    in = skip_space(in);
    char closer = *in == '{' ? '}' : *in == '[' ? ']' : *in == '(' ? ')' : '\0';
    in = closer ? skip_space(in + 1) : NULL;
    while (in && *in != closer) {
        if (closer == '}') {
            in = read_atom(in, key);
            in = in && *in == ':' ? skip_space(in + 1) : NULL;
        }
        if (!in || !(in = read_atom(in, name))) break;
        TRY(add_name(found, closer == '}' ? key : NULL, name));
        if (*in != closer) in = *in == ',' ? skip_space(in + 1) : NULL;
    }
    return in ? INGOT_OK : FAIL(INGOT_BAD_FILE, "not a Python list or dict of names");
}

static Status find_in_python_text(Found *found, const char *literal) {
    size_t size = strlen(literal) + 1;
    char *scratch = memory_alloc(2, size);
    TRY_ALLOC(scratch);
    Status status = find_in_python(found, literal, scratch, scratch + size);
    memory_free(scratch);
    return status;
}

Status names_from_python(const char *literal, Region *region, Names *names) {
    Found found = {region};
    return finish(&found, find_in_python_text(&found, literal), names);
}

/* ---- Files ---- */

static Status find_in_file(Found *found, const char *path, char *text) {
    if (text_has_extension(path, ".json")) return find_in_json_text(found, text);
    if (text_has_extension(path, ".yaml") || text_has_extension(path, ".yml"))
        return find_in_yaml_text(found, text);
    /* A well-known list of ImageNet's classes is a Python dict in a .txt file. */
    if (*skip_space(text) == '{') return find_in_python_text(found, text);
    for (const char *line; (line = text_next_line(&text));)
        if (*line) TRY(add_name(found, NULL, line));
    return INGOT_OK;
}

Status names_read(const char *path, Region *region, Names *names) {
    char *text;
    TRY(text_read(path, region, &text));
    if (!text_is_utf8(text))
        report_warning("%s is not in UTF-8, so some letters will be lost; save it as UTF-8", path);
    Found found = {region};
    TRY_IN(finish(&found, find_in_file(&found, path, text), names), "%s", path);
    return INGOT_OK;
}
