#include "tools/run/output_names.h"

#include <stdio.h>
#include <sys/stat.h>

typedef struct FileIdentity {
    char text[48]; /* "" if there is no such file */
} FileIdentity;

static FileIdentity identify(const char *path) {
    FileIdentity identity = {""};
    struct stat info;
    if (stat(path, &info) == 0)
        snprintf(identity.text, sizeof identity.text, "%jx:%jx", (uintmax_t)info.st_dev,
                 (uintmax_t)info.st_ino);
    return identity;
}

Status output_names_protect(OutputNames *names, const Paths *sources) {
    for (size_t i = 0; i < sources->count; i++) {
        char *key = region_format(names->region, "%s", identify(sources->items[i]).text);
        TRY_ALLOC(key);
        if (*key) TRY(map_put(&names->sources, key, key));
    }
    return INGOT_OK;
}

Status output_name(OutputNames *names, const char *folder, const char *source, const char *extension,
                   const char **path) {
    const char *name = path_name(source), *separator = *path_name(folder) ? "/" : "";
    int length = path_stem_length(name);
    if (length <= 2 && name[0] == '.' && name[length - 1] == '.') name = "_", length = 1; /* as in "...mp4" */
    const char *stem = region_format(names->region, "%s%s%.*s", folder, separator, length, name);
    int *own_number = REGION_NEW(names->region, int, 1);
    TRY_ALLOC(stem && own_number && (*path = region_format(names->region, "%s%s", stem, extension)));
    *own_number = 1;
    int *number = map_get(&names->taken, *path);
    if (!number) number = own_number;
    while (map_get(&names->taken, *path) || map_get(&names->sources, identify(*path).text))
        TRY_ALLOC(*path = region_format(names->region, "%s-%d%s", stem, ++*number, extension));
    return map_put(&names->taken, *path, own_number);
}

void output_names_free(OutputNames *names) {
    map_free(&names->sources);
    map_free(&names->taken);
}
