#include "base/path.h"

#include <fnmatch.h>
#include <string.h>

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int path_folder_length(const char *path) {
    return (int)(path_name(path) - path);
}

int path_stem_length(const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

const char *path_within(const char *path, const char *folder) {
    return path + strlen(folder) + (*path_name(folder) != '\0');
}

bool path_is_descriptor(const char *path) {
    return !fnmatch("/dev/std*", path, 0) || !fnmatch("/dev/fd/*", path, 0) ||
           !fnmatch("/proc/*/fd/*", path, 0);
}
