#include "data/input_list.h"

#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/report.h"
#include "base/text.h"
#include "base/url.h"
#include "data/text_file.h"
#include "media/url_vault.h"

enum {
    LONGEST_STEM = 200 /* leaves room within the 255 bytes of a file's name */
};

static const char blanks[] = " \t";

/* ---- Lists ---- */

typedef struct InputListParser {
    const char *path;
    const Graph *model;
    Region *region;
} InputListParser;

static const char *input_name(const InputListParser *parser, size_t index) {
    return parser->model->inputs.items[index]->name;
}

/* Takes off the quotes that Windows puts around a copied path, and turns its backslashes if need be. */
Status input_list_resolve(const char *list, char *text, Region *region, const char **file) {
    char *name = text_next_line(&text);
    size_t length = name ? strlen(name) : 0;
    if (length >= 2 && name[0] == '"' && name[length - 1] == '"') name++, length -= 2;
    if (length == 0) return FAIL(INGOT_BAD_FILE, "a file's name is missing");
    int folder_length = *name == '/' ? 0 : (int)(path_name(list) - list);
    char *path = region_format(region, "%.*s%.*s", folder_length, list, (int)length, name);
    TRY_ALLOC(*file = path);
    if (access(path, F_OK) == 0) return INGOT_OK;
    if (url_find(path + folder_length)) {
        *file = path + folder_length;
        return url_conceal(file);
    }
    for (char *slash = path + folder_length; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return INGOT_OK;
}

static Status resolve(const InputListParser *parser, char *text, const char **file) {
    return input_list_resolve(parser->path, text, parser->region, file);
}

/* The input with the longest name that fills the last words before `mark`; or -1. */
static int input_before(const InputListParser *parser, const char *text, const char *mark) {
    int best = -1;
    size_t best_length = 0;
    for (size_t i = 0; i < parser->model->inputs.count; i++) {
        size_t length = strlen(input_name(parser, i));
        if (length <= best_length || length > (size_t)(mark - text)) continue;
        const char *start = mark - length;
        if (memcmp(start, input_name(parser, i), length) != 0) continue;
        if (start == text || strchr(blanks, start[-1])) best = (int)i, best_length = length;
    }
    return best;
}

/* "a:=one file.raw b:=another.raw". A path ends where the next input's name begins. */
static Status parse_named(const InputListParser *parser, char *text, const char **files) {
    const char **open_file = NULL;
    for (char *mark; (mark = strstr(text, ":=")); text = mark + 2) {
        int input = input_before(parser, text, mark);
        char *name = input < 0 ? NULL : mark - strlen(input_name(parser, (size_t)input));
        if (!name || (!open_file && name != text))
            return FAIL(INGOT_BAD_FILE, "'%.*s' does not %s the name of an input", (int)(mark - text), text,
                        open_file ? "end in" : "match");
        *name = '\0';
        if (open_file) TRY(resolve(parser, text, open_file));
        open_file = &files[input];
        if (*open_file)
            return FAIL(INGOT_BAD_FILE, "input '%s' is given twice", input_name(parser, (size_t)input));
    }
    return open_file ? resolve(parser, text, open_file) : INGOT_OK;
}

/* One input takes the whole line. Several take a word each. */
static Status parse_unnamed(const InputListParser *parser, char *text, const char **files) {
    if (parser->model->inputs.count == 1) return resolve(parser, text, files);
    size_t count = 0;
    for (char *word; (word = strsep(&text, blanks));) {
        if (!*word) continue;
        if (count == parser->model->inputs.count)
            return FAIL(INGOT_BAD_FILE, "there are more files than inputs; write each as NAME:=FILE");
        TRY(resolve(parser, word, &files[count++]));
    }
    return INGOT_OK;
}

static Status parse_inputs(const InputListParser *parser, char *text, size_t line, InputList *list) {
    const char **files = REGION_NEW(parser->region, const char *, parser->model->inputs.count);
    TRY_ALLOC(files);
    TRY(strstr(text, ":=") ? parse_named(parser, text, files) : parse_unnamed(parser, text, files));
    for (size_t i = 0; i < parser->model->inputs.count; i++)
        if (!files[i])
            return FAIL(INGOT_BAD_FILE, "input '%s' is missing; add %s:=FILE", input_name(parser, i),
                        input_name(parser, i));
    return LIST_PUSH(&list->items, (ListedInputs){line, files});
}

static Status parse_line(const InputListParser *parser, char *text, size_t line, InputList *list) {
    if (list->items.count || (*text != '#' && *text != '%')) return parse_inputs(parser, text, line, list);
    if (*text++ == '#') {
        report_warning("%s: line %zu names output layers, which is ignored", parser->path, line);
        return INGOT_OK;
    }
    for (char *word; (word = strsep(&text, blanks));)
        if (*word) TRY(LIST_PUSH(&list->outputs, word));
    return INGOT_OK;
}

Status input_list_read(const char *path, const Graph *model, Region *region, InputList *list) {
    char *rest;
    TRY(text_read(path, region, &rest));
    InputListParser parser = {path, model, region};
    size_t line = 1;
    for (char *text; (text = text_next_line(&rest)); line++)
        if (*text) TRY_IN(parse_line(&parser, text, line, list), "%s, line %zu", path, line);
    return list->items.count ? INGOT_OK : FAIL(INGOT_BAD_FILE, "%s lists no inputs", path);
}

void input_list_free(InputList *list) {
    LIST_FREE(&list->items);
    LIST_FREE(&list->outputs);
}

/* ---- Results ---- */

/* No separator is left, so the name stays in its folder; and no leading dot, which would hide it. */
static char *safe_stem(const char *name, Region *region) {
    size_t length = strnlen(name, LONGEST_STEM);
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    char *stem = length ? region_string(region, name, length) : region_format(region, "_");
    for (char *at = stem; at && *at; at++)
        if ((uint8_t)*at < ' ' || strchr("/\\:*?\"<>|\x7f", *at) || (at == stem && *at == '.')) *at = '_';
    return stem;
}

/* Names that need no change choose first, so that each of them keeps its own. */
Status result_file_names(const Graph *model, Region *region, const char ***files) {
    TRY_ALLOC(*files = REGION_NEW(region, const char *, model->outputs.count));
    SCOPED(map_free) Map taken = {0};
    for (int changed = 0; changed <= 1; changed++)
        for (size_t i = 0; i < model->outputs.count; i++) {
            char *stem = safe_stem(model->outputs.items[i].name, region), *file;
            TRY_ALLOC(stem);
            if ((strcmp(stem, model->outputs.items[i].name) != 0) != changed) continue;
            TRY_ALLOC(file = region_format(region, "%s.raw", stem));
            for (int number = 2; map_get(&taken, file); number++)
                TRY_ALLOC(file = region_format(region, "%s-%d.raw", stem, number));
            TRY(map_put(&taken, file, file));
            (*files)[i] = file;
        }
    return INGOT_OK;
}
