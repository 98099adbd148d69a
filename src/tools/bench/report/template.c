#include "tools/bench/report/template.h"

#include <math.h>
#include <string.h>

typedef struct TemplateScope {
    const json_t *data;
    const struct TemplateScope *outer;
} TemplateScope;

typedef struct TemplateTag {
    char kind; /* one of "#^/>", or 0 */
    char key[64];
    const char *start, *end;
} TemplateTag;

static bool next_tag(const char *text, TemplateTag *tag) {
    tag->start = strstr(text, "{{");
    const char *close = tag->start ? strstr(tag->start, "}}") : NULL;
    if (!close) return false;
    const char *key = tag->start + 2;
    tag->kind = (char)(strchr("#^/>", *key) ? *key++ : 0);
    snprintf(tag->key, sizeof tag->key, "%.*s", (int)(close - key), key);
    tag->end = close + 2;
    return true;
}

static Status find_closer(const TemplateTag *opener, TemplateTag *closer) {
    int depth = 1;
    for (const char *text = opener->end; depth > 0 && next_tag(text, closer); text = closer->end)
        depth += closer->kind == '/' ? -1 : closer->kind == '#' || closer->kind == '^';
    if (depth == 0 && !strcmp(opener->key, closer->key)) return INGOT_OK;
    return FAIL(INGOT_INTERNAL_ERROR, "the report's template does not close '%s'", opener->key);
}

static const json_t *look_up(const TemplateScope *scope, char *key) {
    if (!strcmp(key, ".")) return scope->data;
    const char *first = strsep(&key, ".");
    while (scope->outer && !json_object_get(scope->data, first))
        scope = scope->outer;
    const json_t *value = json_object_get(scope->data, first);
    while (key)
        value = json_object_get(value, strsep(&key, "."));
    return value;
}

static void write_value(FILE *stream, const json_t *value) {
    double size = fabs(json_real_value(value));
    int decimals = size == 0 || size >= 1000 ? 0 : size >= 10 ? 1 : size >= 0.1 ? 2 : size >= 0.001 ? 3 : 5;
    if (json_is_number(value))
        fprintf(stream, "%.*f", decimals, json_number_value(value));
    else if (!json_is_string(value))
        fputs("&ndash;", stream);
    for (const char *at = json_string_value(value); at && *at; at++)
        fprintf(stream, strchr("&<>\"'", *at) ? "&#%d;" : "%c", *at);
}

static Status render(FILE *stream, const char *text, const char *end, const TemplateScope *scope);

static Status render_file(FILE *stream, const char *name, const TemplateScope *scope) {
    const char *text = embedded_text(report_files, name);
    if (!*text) return FAIL(INGOT_INTERNAL_ERROR, "the report has no template '%s'", name);
    return render(stream, text, text + strlen(text), scope);
}

static Status render_section(FILE *stream, TemplateTag *opener, const TemplateTag *closer,
                             const TemplateScope *scope) {
    const json_t *value = look_up(scope, opener->key);
    size_t count = json_is_array(value) ? json_array_size(value)
                                        : value && !json_is_null(value) && !json_is_false(value);
    if (opener->kind == '^') return count ? INGOT_OK : render(stream, opener->end, closer->start, scope);
    for (size_t i = 0; i < count; i++)
        TRY(render(stream, opener->end, closer->start,
                   &(TemplateScope){json_is_array(value) ? json_array_get(value, i) : value, scope}));
    return INGOT_OK;
}

static Status render(FILE *stream, const char *text, const char *end, const TemplateScope *scope) {
    for (TemplateTag tag, closer; next_tag(text, &tag) && tag.start < end;) {
        fwrite(text, 1, (size_t)(tag.start - text), stream);
        text = tag.end;
        if (tag.kind == '>') {
            TRY(render_file(stream, tag.key, scope));
        } else if (tag.kind) {
            TRY(find_closer(&tag, &closer));
            TRY(render_section(stream, &tag, &closer, scope));
            text = closer.end;
        } else {
            write_value(stream, look_up(scope, tag.key));
        }
    }
    fwrite(text, 1, (size_t)(end - text), stream);
    return INGOT_OK;
}

Status template_render(FILE *stream, const char *name, const json_t *data) {
    return render_file(stream, name, &(TemplateScope){data});
}
