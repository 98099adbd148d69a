#include "data/yaml_text.h"

#include <string.h>

enum {
    MAX_DEPTH = 32
};

static Status start_parser(const char *text, yaml_parser_t *parser) {
    if (!yaml_parser_initialize(parser)) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
    return INGOT_OK;
}

/* libyaml's time grows with the square of the depth. Bad syntax is left for the loader to report. */
static Status check_depth(const char *text) {
    yaml_parser_t parser;
    TRY(start_parser(text, &parser));
    int depth = 0;
    for (yaml_event_t event; depth <= MAX_DEPTH && yaml_parser_parse(&parser, &event) && event.type;) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    if (depth <= MAX_DEPTH) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "it is nested more than %d deep, which is the limit", MAX_DEPTH);
}

Status yaml_text_load(const char *text, yaml_document_t *document) {
    yaml_parser_t parser;
    TRY(check_depth(text));
    TRY(start_parser(text, &parser));
    Status status = yaml_parser_load(&parser, document)
                        ? INGOT_OK
                        : FAIL(INGOT_BAD_FILE, "line %zu is not YAML: %s", parser.problem_mark.line + 1,
                               parser.problem ? parser.problem : "out of memory");
    yaml_parser_delete(&parser);
    return status;
}
