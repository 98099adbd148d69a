#include "build/destinations.h"

#include <string.h>

#include "base/os/filesystem.h"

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

Status destination_check(const Texts *used, const char *flag, const char *path) {
    if (!path) return INGOT_OK;
    TRY(destination_check_distinct(used, flag, path));
    return path_check_writable(path);
}
