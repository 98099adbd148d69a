#include "tools/measure/frame_list.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/text.h"
#include "data/input_list.h"
#include "data/text_file.h"

static const char blanks[] = " \t";

/* One line as it is rewritten. */
typedef struct FrameLine {
    const char *list, *here; /* the list's path and the working folder */
    Region *region;
    const char *text;
} FrameLine;

/* Beside the list, as for `ingot run`; or else from the working folder, as vendors' runners have it. */
static Status find(const FrameLine *line, const char *name, const char **file) {
    const char *origins[] = {line->list, ""};
    for (int i = 0; i < 2; i++) {
        char *copy = region_format(line->region, "%s", name);
        TRY_ALLOC(copy);
        TRY(input_list_resolve(origins[i], copy, line->region, file));
        if (access(*file, F_OK) == 0) return INGOT_OK;
    }
    *file = NULL;
    return INGOT_OK;
}

/* `input` is "" for a file without NAME:= before it. */
static Status add_file(FrameLine *line, const char *input, const char *name) {
    const char *file;
    TRY(find(line, name, &file));
    if (!file)
        return FAIL(INGOT_BAD_FILE, "there is no file '%s', beside the list or in the working folder", name);
    bool relative = *file != '/';
    TRY_ALLOC(line->text =
                  region_format(line->region, "%s%s%s%s%s%s%s", line->text, *line->text ? " " : "", input,
                                *input ? ":=" : "", relative ? line->here : "", relative ? "/" : "", file));
    return INGOT_OK;
}

/* "a:=one file.raw b:=another.raw". A path ends before the word that names the next input. */
static Status add_named(FrameLine *line, char *input) {
    for (char *mark = strstr(input, ":="); mark;) {
        *mark = '\0';
        char *name = mark + 2, *next = mark = strstr(name, ":=");
        while (next && next > name && !strchr(blanks, next[-1]))
            next--;
        if (next == name) return FAIL(INGOT_BAD_FILE, "the file of input '%s' is missing", input);
        if (next) next[-1] = '\0';
        TRY(add_file(line, input, name));
        input = next;
    }
    return INGOT_OK;
}

static Status add_files(FrameLine *line, char *text) {
    if (strstr(text, ":=")) return add_named(line, text);
    const char *whole;
    TRY(find(line, text, &whole));
    if (whole) return add_file(line, "", text);
    for (char *word; (word = strsep(&text, blanks));)
        if (*word) TRY(add_file(line, "", word));
    return INGOT_OK;
}

Status frame_list_read(const char *path, Region *region, FrameList *list) {
    char here[PATH_MAX], *rest;
    if (!getcwd(here, sizeof here))
        return FAIL(INGOT_IO_ERROR, "cannot find the working folder: %s", strerror(errno));
    TRY(text_read(path, region, &rest));
    size_t number = 1;
    for (char *text; (text = text_next_line(&rest)); number++) {
        FrameLine line = {path, here, region, ""};
        if (list->frames.count == 0 && (*text == '#' || *text == '%')) {
            TRY(LIST_PUSH(&list->heading, text));
        } else if (*text) {
            TRY_IN(add_files(&line, text), "%s, line %zu", path, number);
            TRY(LIST_PUSH(&list->frames, line.text));
        }
    }
    return list->frames.count ? INGOT_OK : FAIL(INGOT_BAD_FILE, "%s lists no inputs", path);
}

void frame_list_free(FrameList *list) {
    LIST_FREE(&list->heading);
    LIST_FREE(&list->frames);
}

Status frame_list_write(const FrameList *list, int frames, const char *path) {
    PendingFile file = {0};
    TRY(file_begin(path, &file));
    for (size_t i = 0; i < list->heading.count; i++)
        fprintf(file.stream, "%s\n", list->heading.items[i]);
    for (size_t i = 0; i < (size_t)frames; i++)
        fprintf(file.stream, "%s\n", list->frames.items[i % list->frames.count]);
    return file_finish(&file, INGOT_OK);
}
