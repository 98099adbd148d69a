#include "media/folder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/filesystem.h"
#include "base/report.h"
#include "media/content.h"

enum {
    MOST_KINDS = 10,
    NAMED_OF_A_KIND = 3
};

bool holds_pictures(const char *path) {
    return !only_looks_like_pictures(path) && file_content(path) != HOLDS_OTHER;
}

bool holds_an_image(const char *path) {
    FileContent content = only_looks_like_pictures(path) ? HOLDS_OTHER : file_content(path);
    return content == HOLDS_IMAGE || content == HOLDS_ANIMATION;
}

/* The files of one extension, or the hidden ones. */
typedef struct LeftOutKind {
    const char *name, *examples[NAMED_OF_A_KIND];
    size_t count;
} LeftOutKind;

typedef struct LeftOut {
    LeftOutKind kinds[MOST_KINDS];
    size_t kind_count, count, unnamed;
    bool is_notable; /* there is more than a folder of pictures usually has beside them */
} LeftOut;

static bool is_sidecar_kind(const char *kind) {
    static const char *const kinds[] = {"hidden", ".txt", ".json", ".xml",  ".yaml",
                                        ".csv",   ".md",  ".xmp",  ".cache"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!strcasecmp(kind, kinds[i])) return true;
    return false;
}

static void leave_out(LeftOut *left, const char *path) {
    const char *name = path_name(path), *kind_name = *name == '.' ? "hidden" : name + path_stem_length(name);
    left->count++;
    left->is_notable |= !is_sidecar_kind(kind_name);
    LeftOutKind *kind = left->kinds;
    while (kind < left->kinds + left->kind_count && strcasecmp(kind->name, kind_name) != 0)
        kind++;
    if (kind == left->kinds + MOST_KINDS) {
        left->unnamed++;
        return;
    }
    if (kind->count == 0) left->kinds[left->kind_count++].name = kind_name;
    if (kind->count < NAMED_OF_A_KIND) kind->examples[kind->count] = path;
    kind->count++;
}

PRINTF_LIKE(2) static void append(char text[MESSAGE_CAPACITY], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = strlen(text);
    vsnprintf(text + length, MESSAGE_CAPACITY - length, format, arguments);
    va_end(arguments);
}

static void report_left_out(const LeftOut *left, const char *folder, size_t taken) {
    char names[MESSAGE_CAPACITY] = "";
    for (const LeftOutKind *kind = left->kinds; kind < left->kinds + left->kind_count; kind++) {
        for (size_t i = 0; i < kind->count && i < NAMED_OF_A_KIND; i++)
            append(names, "%s%s%s", *names ? ", " : "", path_within(kind->examples[i], folder),
                   path_is_folder(kind->examples[i]) ? "/" : "");
        if (kind->count > NAMED_OF_A_KIND)
            append(names, " and %zu more%s%s", kind->count - NAMED_OF_A_KIND, *kind->name ? " " : "",
                   kind->name);
    }
    if (left->unnamed) append(names, ", and %zu of other kinds", left->unnamed);
    (left->is_notable ? report_warning : report_info)("%s: %zu file%s taken, and %zu left out: %s", folder,
                                                      taken, taken == 1 ? "" : "s", left->count, names);
}

Status folder_list(const char *folder, bool (*wanted)(const char *path), bool quiet, Region *region,
                   Texts *files) {
    SCOPED(list_free) Texts found = {0};
    SCOPED(list_free) Texts passed_over = {0};
    TRY(path_walk_tree(folder, region, &found, &passed_over));
    LeftOut left = {0};
    for (size_t i = 0; i < found.count; i++) {
        TRY(check_cancelled());
        if (wanted(found.items[i]))
            TRY(LIST_PUSH(files, found.items[i]));
        else
            leave_out(&left, found.items[i]);
    }
    size_t taken = found.count - left.count;
    for (size_t i = 0; i < passed_over.count; i++)
        leave_out(&left, passed_over.items[i]);
    if (taken && left.count && !quiet) report_left_out(&left, folder, taken);
    return INGOT_OK;
}
