#include "data/class_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/text_file.h"
#include "data/yaml.h"

/* ---- JSON, which every other form is turned into ---- */

static Status copy_name(const json_t *item, Region *region, const char **name) {
    if (json_is_string(item))
        *name = region_format(region, "%s", json_string_value(item));
    else if (json_is_integer(item))
        *name = region_format(region, "%" JSON_INTEGER_FORMAT, json_integer_value(item));
    else
        return FAIL(INGOT_BAD_FILE, "expected a list of names, or a map from class numbers to names");
    return *name ? INGOT_OK : INGOT_OUT_OF_MEMORY;
}

Status names_from_json(json_t *json, Region *region, Names *names) {
    json_t *item = json_object_get(json, "names");
    if (item || (item = json_object_get(json, "id2label"))) json = item;
    size_t count = json_is_array(json) ? json_array_size(json) : json_object_size(json), number;
    if (count == 0) return FAIL(INGOT_BAD_FILE, "there are no class names in it");
    const char **items = REGION_NEW(region, const char *, count), *key;
    TRY_ALLOC(items);
    json_array_foreach(json, number, item) TRY(copy_name(item, region, &items[number]));
    json_object_foreach(json, key, item) {
        char *end;
        number = strtoul(key, &end, 10);
        if (!isdigit((unsigned char)*key) || *end)
            return FAIL(INGOT_BAD_FILE,
                        "'%s' is not a class number; give a list of names, or a map from numbers to names",
                        key);
        if (number < count) TRY(copy_name(item, region, &items[number]));
    }
    for (size_t i = 0; i < count; i++)
        if (!items[i])
            return FAIL(INGOT_BAD_FILE, "class %zu has no name; %zu names must be numbered from 0 to %zu", i,
                        count, count - 1);
    *names = (Names){items, count};
    return INGOT_OK;
}

/* ---- Python ---- */

/* Python's lists and dicts are YAML's flow collections, and the escapes that it prints are YAML's too, but
 * only between double quotes. So this changes the quotes, makes tuples lists, and puts a space after each
 * colon. `out` has room for twice the literal. */
static void python_to_yaml(const char *in, char *out) {
    for (char quote = '\0'; *in; in++) {
        if (quote && *in == '\\' && in[1]) {
            if (*++in != '\'') *out++ = '\\';
            *out++ = *in;
        } else if (quote ? *in == quote : *in == '\'' || *in == '"') {
            quote = (char)(quote ? '\0' : *in);
            *out++ = '"';
        } else if (quote) {
            if (*in == '"') *out++ = '\\';
            *out++ = *in;
        } else {
            *out++ = (char)(*in == '(' ? '[' : *in == ')' ? ']' : *in);
            if (*in == ':') *out++ = ' ';
        }
    }
    *out = '\0';
}

/* Some exporters print JSON instead, whose surrogate pairs libyaml refuses. */
static Status parse_python(const char *literal, json_t **json) {
    if ((*json = json_loads(literal, JSON_REJECT_DUPLICATES, NULL))) return INGOT_OK;
    SCOPED_POINTER(memory_free) char *yaml = memory_alloc(strlen(literal) + 1, 2);
    TRY_ALLOC(yaml);
    python_to_yaml(literal, yaml);
    Status status = yaml_parse(yaml, YAML_AS_TEXT, json);
    return status == INGOT_BAD_FILE ? FAIL_IN(status, "not a Python list or dict of names") : status;
}

Status names_from_python(const char *literal, Region *region, Names *names) {
    json_auto_t *json = NULL;
    TRY(parse_python(literal, &json));
    return names_from_json(json, region, names);
}

/* ---- Files ---- */

static Status parse_names_file(const char *path, char *text, json_t **json) {
    if (text_has_extension(path, ".json")) return json_parse(text, json);
    if (text_has_extension(path, ".yaml") || text_has_extension(path, ".yml"))
        return yaml_parse(text, YAML_AS_TEXT, json);
    /* A well-known list of ImageNet's classes is a Python dict in a .txt file. */
    if (text[strspn(text, " \t\r\n")] == '{') return parse_python(text, json);
    *json = json_array();
    for (const char *line; (line = text_next_line(&text));)
        if (*line) *json = json_appended(*json, json_string(line));
    return *json ? INGOT_OK : FAIL_OUT_OF_MEMORY();
}

Status names_read(const char *path, Region *region, Names *names) {
    char *text;
    json_auto_t *json = NULL;
    TRY(text_read(path, region, &text));
    TRY_IN(parse_names_file(path, text, &json), "%s", path);
    TRY_IN(names_from_json(json, region, names), "%s", path);
    return INGOT_OK;
}
