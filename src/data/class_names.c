#include "data/class_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/name_entries.h"
#include "data/text_file.h"
#include "data/yaml.h"

enum {
    LARGEST_CLASS = 1 << 20
};

/* ---- From entries to names ---- */

static Status place_entries(const NameEntries *entries, Region *region, Names *names) {
    const NameEntry *first = entries->list.items, *end = first + entries->list.count;
    if (first == end) return FAIL(INGOT_BAD_FILE, "there are no class names in it");
    int64_t count = (int64_t)entries->list.count;
    for (const NameEntry *entry = first; entry < end; entry++) {
        if (entry->number > LARGEST_CLASS)
            return FAIL(INGOT_BAD_FILE, "%" PRId64 " is too large for a class number; the limit is %d",
                        entry->number, LARGEST_CLASS);
        count = max64(count, entry->number + 1);
    }
    *names = (Names){REGION_NEW(region, const char *, (size_t)count), (size_t)count,
                     .may_have_heading = entries->may_have_heading};
    TRY_ALLOC(names->items);
    if (end[-1].synset) TRY_ALLOC(names->synsets = REGION_NEW(region, const char *, names->count));
    for (const NameEntry *entry = first; entry < end; entry++) {
        int64_t number = entry->number == UNNUMBERED ? entry - first : entry->number;
        if (names->items[number])
            return FAIL(INGOT_BAD_FILE, "class %" PRId64 " is both '%.80s' and '%.80s'", number,
                        names->items[number], entry->name);
        TRY_ALLOC(names->items[number] = region_format(region, "%s", entry->name));
        if (names->synsets && entry->synset)
            TRY_ALLOC(names->synsets[number] = region_format(region, "%s", entry->synset));
    }
    for (size_t i = 0; i < names->count; i++)
        if (!names->items[i]) names->items[i] = "";
    return INGOT_OK;
}

/* ---- Two readings ---- */

Status names_packed(const Names *names, Region *region, Names *packed) {
    *packed = (Names){REGION_NEW(region, const char *, names->count)};
    TRY_ALLOC(packed->items);
    if (names->synsets) TRY_ALLOC(packed->synsets = REGION_NEW(region, const char *, names->count));
    for (size_t i = names->may_have_heading; i < names->count; i++) {
        if (!*names->items[i]) continue;
        if (names->synsets) packed->synsets[packed->count] = names->synsets[i];
        packed->items[packed->count++] = names->items[i];
    }
    return INGOT_OK;
}

static Status check_no_gaps(const Names *names) {
    for (size_t i = 0; i < names->count; i++)
        if (!*names->items[i])
            return FAIL(INGOT_BAD_FILE, "class %zu has no name; number the classes from 0 without gaps", i);
    return INGOT_OK;
}

static Status ask_for_reading(const Names *names) {
    if (names->may_have_heading)
        return FAIL(
            INGOT_BAD_FILE,
            "its first line, '%s', could be a heading or class 0; if it is a heading, put # before it, "
            "and if not, number the lines: '0 %s'",
            names->items[0], names->items[0]);
    return FAIL(
        INGOT_BAD_FILE,
        "class 0 has no name, so its numbers may not be the model's; if they are, add a class 0 called "
        "'background', and if not, list the names without numbers");
}

Status names_settle(Names *names, size_t class_count, Region *region) {
    Names packed;
    TRY(names_packed(names, region, &packed));
    bool numbers_are_models = *names->items[0] && !names->may_have_heading;
    if (numbers_are_models && packed.count == class_count) TRY(check_no_gaps(names));
    if (!numbers_are_models && class_count == 0) return ask_for_reading(names);
    if (packed.count == class_count) *names = packed;
    names->may_have_heading = false;
    for (size_t i = 0; i < names->count; i++)
        if (!*names->items[i]) TRY_ALLOC(names->items[i] = region_format(region, "%zu", i));
    return INGOT_OK;
}

/* ---- JSON, which YAML and Python are turned into ---- */

typedef struct JsonNames {
    NameEntries entries;
    Region scratch;
} JsonNames;

/* YAML's and Python's numbers arrive as text. */
static int64_t number_in(const json_t *item) {
    double number = json_number_value(item);
    if (json_is_number(item))
        return number >= 0 && number < 1e18 && number == floor(number) ? (int64_t)number : UNNUMBERED;
    return json_is_string(item) ? whole_number(json_string_value(item)) : UNNUMBERED;
}

/* An object is a row of a table, with its keys as the heading. Returns its name, or NULL. */
static json_t *read_object(json_t *object, int64_t *number) {
    const char *key;
    json_t *member, *name = NULL, *code = NULL;
    size_t best = NO_TITLE;
    json_object_foreach(object, key, member) {
        size_t rank = number_title_rank(key);
        if (rank < best && number_in(member) >= 0) best = rank, code = member;
    }
    best = NO_TITLE;
    json_object_foreach(object, key, member) {
        size_t rank = name_title_rank(key);
        if (rank < best && member != code) best = rank, name = member;
    }
    if (*number < 0) *number = number_in(code);
    return name;
}

/* A name, a pair such as ["n01440764", "tench"] or [0, "cat"], or an object such as a COCO category. */
static Status add_item(JsonNames *reader, json_t *item, int64_t number) {
    NameEntry entry = {.number = number};
    if (json_is_object(item)) {
        item = read_object(item, &entry.number);
    } else if (json_array_size(item) == 2) {
        size_t name =
            number >= 0 || number_in(json_array_get(item, 0)) >= 0 || number_in(json_array_get(item, 1)) < 0;
        const json_t *code = json_array_get(item, !name);
        if (number < 0) entry.number = number_in(code);
        if (json_is_string(code) && starts_with_synset(json_string_value(code)))
            entry.synset = json_string_value(code);
        item = json_array_get(item, name);
    }
    if (json_is_integer(item))
        TRY_ALLOC(entry.name =
                      region_format(&reader->scratch, "%" JSON_INTEGER_FORMAT, json_integer_value(item)));
    else if (!(entry.name = json_string_value(item)))
        return FAIL(INGOT_BAD_FILE, "expected a list of names, or a map from class numbers to names");
    return LIST_PUSH(&reader->entries.list, entry);
}

/* Roboflow's COCO files start with a category 0 that is only the parent of the classes. */
static bool is_parent_category(const json_t *item, const json_t *next) {
    const char *parent = json_string_at(item, "supercategory");
    return parent && !strcmp(parent, "none") && number_in(json_object_get(item, "id")) == 0 &&
           json_equal(json_object_get(item, "name"), json_object_get(next, "supercategory"));
}

static Status read_list(JsonNames *reader, const json_t *list) {
    FOR_EACH_ITEM (item, list) {
        if (item_index > 0 || !is_parent_category(item, json_array_get(list, 1)))
            TRY(add_item(reader, item, UNNUMBERED));
    }
    const NameEntry *entries = reader->entries.list.items;
    for (size_t i = 1; i < reader->entries.list.count; i++)
        if ((entries[i].number < 0) != (entries[0].number < 0))
            return FAIL(INGOT_BAD_FILE, "'%.80s' has no class number from 0 up, although others have one",
                        entries[entries[0].number < 0 ? 0 : i].name);
    return INGOT_OK;
}

/* How much a map's keys, or its values, look like class numbers. Where the names are digits both are
 * numbers, but the classes' are dense, start at 0, and come in order. */
static int numbering_evidence(json_t *map, bool of_keys) {
    int64_t previous = -1, most = 0, count = (int64_t)json_object_size(map);
    bool rises = true;
    const char *key;
    json_t *item;
    json_object_foreach(map, key, item) {
        int64_t number = of_keys ? whole_number(key) : number_in(item);
        if (number < 0) return 0;
        rises &= number > previous;
        most = max64(most, previous = number);
    }
    return 1 + rises + 2 * (most <= count) + 2 * (most < count);
}

/* Keras and torchvision map names to numbers, and most others numbers to names. */
static Status read_map(JsonNames *reader, json_t *map, bool keys_are_numbers) {
    bool is_inverse = !keys_are_numbers && numbering_evidence(map, false) > numbering_evidence(map, true);
    const char *key;
    json_t *item;
    json_object_foreach(map, key, item) {
        if (is_inverse)
            TRY(LIST_PUSH(&reader->entries.list, (NameEntry){key, number_in(item)}));
        else if (whole_number(key) >= 0)
            TRY(add_item(reader, item, whole_number(key)));
        else
            return FAIL(
                INGOT_BAD_FILE,
                "'%.80s' is not a class number, and no key such as 'names' or 'id2label' holds the classes; "
                "give a list of names, or a map between numbers and names",
                key);
    }
    return INGOT_OK;
}

static void json_names_free(JsonNames *reader) {
    name_entries_free(&reader->entries);
    region_free(&reader->scratch);
}

Status names_from_json(json_t *json, Region *region, Names *names) {
    static const char *const keys[] = {"names",         "id2label",    "label2id",    "class_to_idx",
                                       "class_indices", "class_names", "label_names", "classes",
                                       "categories",    "labels",      "label_list",  "idx_to_class"};
    size_t found = 0;
    for (json_t *member; found < COUNT_OF(keys); found++) {
        if (!json_is_array(member = json_object_get(json, keys[found])) && !json_is_object(member)) continue;
        json = member;
        break;
    }
    SCOPED(json_names_free) JsonNames reader = {0};
    TRY(json_is_array(json) ? read_list(&reader, json) : read_map(&reader, json, found < 2));
    return place_entries(&reader.entries, region, names);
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
    TRY(names_from_json(json, region, names));
    return check_no_gaps(names);
}

/* ---- Files ---- */

static const char space[] = " \t\r\n";

static char *after_comments(char *text) {
    for (text += strspn(text, space); *text == '#'; text += strspn(text, space))
        text += strcspn(text, "\r\n");
    return text;
}

/* The list or dict that the text is, or that it assigns, as in `CLASSES = ('cat', 'dog')`; or NULL. It ends
 * the text there. Where the first line closes its own bracket and others follow, it is a name such as [UNK].
 */
static const char *python_literal(char *text) {
    char *sign = text;
    while (isalnum((unsigned char)*sign) || *sign == '_' || *sign == ' ')
        sign++;
    if (isalpha((unsigned char)*text) && (*sign == '=' || *sign == ':'))
        text = sign + 1 + strspn(sign + 1, space);
    if (!*text || !strchr("{[(", *text)) return NULL;
    char closing = *text == '{' ? '}' : *text == '[' ? ']' : ')';
    char *last = strrchr(text, closing), *line_end = text + strcspn(text, "\r\n");
    bool ends_text = last && !*after_comments(last + 1 + strspn(last + 1, " \t;,"));
    if (!ends_text || (*text != '{' && line_end < last && line_end[-1] == closing))
        return *text == '{' ? text : NULL;
    last[1] = '\0';
    return text;
}

static bool is_label_map(const char *text) {
    return !strncmp(text, "item", 4) && text[4 + strspn(text + 4, ": \t\r\n")] == '{';
}

static Status parse_text(const char *path, char *text, Region *region, Names *names) {
    SCOPED(region_free) Region scratch = {0};
    SCOPED(name_entries_free) NameEntries entries = {0};
    bool is_csv = text_has_extension(path, ".csv") || text_has_extension(path, ".tsv");
    TRY(is_label_map(after_comments(text)) ? label_map_parse(text, &scratch, &entries)
                                           : name_lines_parse(text, is_csv, &scratch, &entries));
    return place_entries(&entries, region, names);
}

static Status parse_file(const char *path, char *text, Region *region, Names *names) {
    json_auto_t *json = NULL;
    const char *literal;
    if (text_has_extension(path, ".json"))
        TRY(json_parse(text, &json));
    else if (text_has_extension(path, ".yaml") || text_has_extension(path, ".yml") ||
             strstr(after_comments(text), "\nnames:"))
        TRY(yaml_parse(text, YAML_AS_TEXT, &json));
    else if (!is_label_map(after_comments(text)) && (literal = python_literal(after_comments(text))))
        TRY(parse_python(literal, &json));
    return json ? names_from_json(json, region, names) : parse_text(path, text, region, names);
}

Status names_read(const char *path, Region *region, Names *names) {
    SCOPED(region_free) Region scratch = {0};
    char *text;
    TRY(text_read(path, &scratch, &text));
    TRY_IN(parse_file(path, text, region, names), "%s", path);
    return INGOT_OK;
}
