#include "build/destinations.h"

#include <string.h>
#include <unistd.h>

#include "base/os/authorship.h"
#include "base/os/filesystem.h"
#include "base/os/overwrite.h"

Status destination_check_distinct(const Texts *used, const char *flag, const char *path) {
    for (size_t i = 0; i < used->count; i++) {
        const char *file = used->items[i];
        /* Two files that are both still to be written have only their names. */
        if (file != path && (!strcmp(file, path) || path_same_file(file, path)))
            return FAIL(INGOT_BAD_OPTION,
                        "%s would replace %s, which this command also uses; choose another name", flag, file);
    }
    return INGOT_OK;
}

Status destination_check_name(const Texts *used, const char *flag, const char *path,
                              const FileFormat *format) {
    if (!path) return INGOT_OK;
    TRY(destination_check_distinct(used, flag, path));
    Status status = file_format_check_name(format, path);
    if (status == INGOT_OK) return path_check_writable(path);
    /* In `--save-coco 1.jpg 2.jpg`, as a wildcard gives it, the mistake is a missing name. */
    if (access(path, F_OK) == 0 && file_authorship(path) != AUTHOR_INGOT)
        return FAIL(status,
                    "%s names the file to write, and would replace %s with %s, which not even --force does; "
                    "give a name that ends in %.*s",
                    flag, path, format->noun, (int)strcspn(format->endings, " "), format->endings);
    return FAIL_IN(status, "%s", flag);
}

Status destination_check(const Texts *used, const char *flag, const char *path, const FileFormat *format) {
    TRY(destination_check_name(used, flag, path, format));
    return path ? overwrite_check(path) : INGOT_OK;
}
