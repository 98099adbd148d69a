#include "data/yaml.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/json.h"
#include "base/os/file.h"
#include "data/text_file.h"

enum {
    MAX_DEPTH = 32,
    MAX_ALIASED_VALUES = 100000 /* aliases can make a short document vast */
};

/* ---- Reading ---- */

typedef struct YamlTree {
    yaml_document_t document;
    YamlScalars scalars;
    int64_t values_left;
    Status status; /* why a value came out as NULL */
} YamlTree;

static bool is_either(const char *text, const char *a, const char *b) {
    return strcasecmp(text, a) == 0 || strcasecmp(text, b) == 0;
}

static json_t *typed_scalar(const char *text) {
    if (!*text || is_either(text, "null", "~")) return json_null();
    if (is_either(text, "true", "yes")) return json_true();
    if (is_either(text, "false", "no")) return json_false();
    char *end;
    long long integer = strtoll(text, &end, 10);
    if (!*end) return json_integer(integer);
    double real = strtod(text, &end);
    return !*end && isfinite(real) && strchr(text, '.') ? json_real(real) : json_string(text);
}

static json_t *refuse_node(YamlTree *tree, const yaml_node_t *node, const char *fault) {
    tree->status = FAIL(INGOT_BAD_FILE, "line %zu %s", node->start_mark.line + 1, fault);
    return NULL;
}

static json_t *node_to_json(YamlTree *tree, int index, int depth);

static json_t *mapping_to_json(YamlTree *tree, const yaml_node_t *node, int depth) {
    json_t *object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         object && pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&tree->document, pair->key);
        const char *name = key->type == YAML_SCALAR_NODE ? (const char *)key->data.scalar.value : "";
        json_t *value = *name && !json_object_get(object, name)
                            ? node_to_json(tree, pair->value, depth + 1)
                            : refuse_node(tree, key, "gives a key twice, or one that is not text");
        object = json_with(object, name, value);
    }
    return object;
}

static json_t *node_to_json(YamlTree *tree, int index, int depth) {
    const yaml_node_t *node = yaml_document_get_node(&tree->document, index);
    if (!node) return json_null();
    if (depth > MAX_DEPTH || --tree->values_left < 0)
        return refuse_node(tree, node, "has aliases that are nested too deeply");
    if (node->type == YAML_MAPPING_NODE) return mapping_to_json(tree, node, depth);
    if (node->type == YAML_SCALAR_NODE) {
        const char *text = (const char *)node->data.scalar.value;
        bool is_typed = tree->scalars == YAML_TYPED && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        return is_typed ? typed_scalar(text) : json_string(text);
    }
    json_t *array = json_array();
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         array && item < node->data.sequence.items.top; item++)
        array = json_appended(array, node_to_json(tree, *item, depth + 1));
    return array;
}

static Status start_parser(const char *text, yaml_parser_t *parser) {
    TRY_FOREIGN_ALLOC(yaml_parser_initialize(parser));
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
    return INGOT_OK;
}

/* libyaml's time grows with the square of the depth. Bad syntax is left for the loader to report. */
static Status check_depth(const char *text) {
    SCOPED(yaml_parser_delete) yaml_parser_t parser = {0};
    TRY(start_parser(text, &parser));
    int depth = 0;
    for (yaml_event_t event; depth <= MAX_DEPTH && yaml_parser_parse(&parser, &event) && event.type;) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        yaml_event_delete(&event);
    }
    if (depth <= MAX_DEPTH) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "it is nested more than %d deep, which is the limit", MAX_DEPTH);
}

static Status load_document(const char *text, yaml_document_t *document) {
    SCOPED(yaml_parser_delete) yaml_parser_t parser = {0};
    TRY(start_parser(text, &parser));
    if (yaml_parser_load(&parser, document)) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "line %zu is not YAML: %s", parser.problem_mark.line + 1,
                parser.problem ? parser.problem : "out of memory");
}

Status yaml_parse(const char *text, YamlScalars scalars, json_t **value) {
    YamlTree tree = {.scalars = scalars, .values_left = (int64_t)strlen(text) + MAX_ALIASED_VALUES};
    TRY(check_depth(text));
    TRY(load_document(text, &tree.document));
    *value = node_to_json(&tree, 1, 0); /* libyaml numbers the nodes from 1, the root */
    yaml_document_delete(&tree.document);
    TRY(tree.status);
    return *value ? INGOT_OK : FAIL_OUT_OF_MEMORY();
}

Status yaml_read(const char *path, YamlScalars scalars, json_t **value) {
    SCOPED(region_free) Region region = {0};
    char *text;
    TRY(text_read(path, &region, &text));
    TRY_IN(yaml_parse(text, scalars, value), "%s", path);
    return INGOT_OK;
}

/* ---- Writing. Each add_ function gives the new node's number, or 0 if memory runs out. ---- */

static int add_scalar(yaml_document_t *document, const char *text, bool quoted) {
    return yaml_document_add_scalar(document, NULL, (yaml_char_t *)text, -1,
                                    quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE);
}

/* YAML 1.1 reads JSON's 1e-5 as text: a number needs a point, and its exponent a sign. */
static int add_literal(yaml_document_t *document, const json_t *value) {
    char text[32] = "";
    double real = fabs(json_real_value(value));
    if (real != 0 && (real < 1e-4 || real >= 1e15))
        snprintf(text, sizeof text, "%.14e", json_real_value(value));
    else
        json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return *text ? add_scalar(document, text, false) : 0;
}

/* Strings are quoted, lest they read as something else. So are keys, apart from the likes of "input_type". */
static int add_value(yaml_document_t *document, json_t *value) {
    const char *key;
    size_t index;
    json_t *item;
    if (json_is_string(value)) return add_scalar(document, json_string_value(value), true);
    if (!json_is_array(value) && !json_is_object(value)) return add_literal(document, value);
    int node = json_is_array(value) ? yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE)
                                    : yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
    json_array_foreach(value, index, item) {
        int child = add_value(document, item);
        if (!node || !child || !yaml_document_append_sequence_item(document, node, child)) return 0;
    }
    json_object_foreach(value, key, item) {
        bool is_snake_case = islower((unsigned char)*key) && strchr(key, '_');
        int name = add_scalar(document, key, !is_snake_case), child = add_value(document, item);
        if (!node || !name || !child || !yaml_document_append_mapping_pair(document, node, name, child))
            return 0;
    }
    return node;
}

/* file_write reports a failure of the stream itself, with the system's reason. */
static Status emit_document(FILE *stream, void *value) {
    SCOPED(yaml_emitter_delete) yaml_emitter_t emitter = {0};
    SCOPED(yaml_document_delete) yaml_document_t document = {0};
    TRY_FOREIGN_ALLOC(yaml_emitter_initialize(&emitter));
    TRY_FOREIGN_ALLOC(yaml_document_initialize(&document, NULL, NULL, NULL, true, true));
    TRY_FOREIGN_ALLOC(add_value(&document, value));
    yaml_emitter_set_output_file(&emitter, stream);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    return yaml_emitter_dump(&emitter, &document) || ferror(stream) ? INGOT_OK : FAIL_OUT_OF_MEMORY();
}

Status yaml_write(const char *path, json_t *value) {
    return file_write(path, emit_document, value);
}
