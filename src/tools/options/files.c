#include "tools/options/files.h"

#include <string.h>

#include "base/arith.h"
#include "base/os/filesystem.h"

static const char *const file_options[] = {
    "baseline",   "calib",   "config",       "engine",    "engines", "images",       "input",
    "input_list", "labels",  "model",        "names",     "output",  "report",       "save",
    "save_coco",  "sources", "timing_cache", "toolchain", "trace",   "vendor_script"};

/* An item of an option that repeats may be NAME=FILE, and either part may hold an equals sign. */
static const char *after_equals(const char *item) {
    const char *equals = strchr(item, '=');
    return equals ? equals + 1 : NULL;
}

const char *options_find_file(const Options *options, const char *own,
                              bool (*matches)(const char *file, const char *target), const char *target) {
    for (size_t i = 0; i < COUNT_OF(file_options); i++) {
        const char *name = file_options[i], *file = option_text(options, name);
        if (!strcmp(name, own)) continue;
        if (file && matches(file, target)) return file;
        for (size_t item = 0; item < option_count(options, name); item++)
            for (file = option_item(options, name, item); file; file = after_equals(file))
                if (matches(file, target)) return file;
    }
    return NULL;
}

/* Two files that are both still to be written have only their names. */
static bool is_same(const char *file, const char *path) {
    return !strcmp(file, path) || path_same_file(file, path);
}

Status options_check_distinct(const Options *options, const char *own, const char *path) {
    const char *file = options_find_file(options, own, is_same, path);
    if (!file) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s would replace %s, which this command also uses; choose another name",
                FLAG(own), file);
}

Status options_check_destination(const Options *options, const char *own, const char *path) {
    TRY(options_check_distinct(options, own, path));
    return path_check_writable(path);
}
