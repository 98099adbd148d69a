#include "base/os/filesystem.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool path_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_lies_in(const char *path, const char *folder) {
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!realpath(folder, outer) || !realpath(path, inner)) return false;
    size_t length = strlen(outer);
    return !strncmp(inner, outer, length) && (inner[length] == '/' || !inner[length] || length == 1);
}

static Status cannot_write(const char *path, int error) {
    return FAIL(INGOT_IO_ERROR, "cannot write %s: %s", path, strerror(error));
}

Status path_make_parents(const char *path) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s", path) >= (int)sizeof folder)
        return cannot_write(path, ENAMETOOLONG);
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(folder, 0777) != 0 && !path_is_folder(folder))
            return FAIL(INGOT_IO_ERROR, "cannot create the folder %s: %s", folder, strerror(errno));
        *slash = '/';
    }
    return INGOT_OK;
}

Status path_make_folders(const char *folder) {
    char with_slash[PATH_MAX + 1];
    snprintf(with_slash, sizeof with_slash, "%s/", folder);
    return path_make_parents(with_slash);
}

Status path_check_writable(const char *path) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (!exists && errno != ENOENT) return cannot_write(path, errno);
    if (!*path_name(path) || (exists && S_ISDIR(info.st_mode)))
        return FAIL(INGOT_IO_ERROR, "cannot write %s: it is a folder; give a file's name", path);
    if (exists && access(path, W_OK) != 0) return cannot_write(path, errno);
    if (exists && !S_ISREG(info.st_mode)) return INGOT_OK;

    /* A new file, or a new folder, will be made in the nearest folder that exists. */
    char folder[PATH_MAX];
    if (!exists || !realpath(path, folder)) snprintf(folder, sizeof folder, "%s", path);
    for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (access(folder, W_OK | X_OK) == 0) return INGOT_OK;
        if (errno != ENOENT) return cannot_write(path, errno);
    }
    return access(".", W_OK | X_OK) == 0 ? INGOT_OK : cannot_write(path, errno);
}

static int compare_paths(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

RELEASES(DIR, closedir)

Status path_list_entries(const char *folder, Region *region, Texts *paths) {
    SCOPED_POINTER(closedir) DIR *stream = opendir(folder);
    const char *separator = *path_name(folder) ? "/" : "";
    size_t first = paths->count;
    for (const struct dirent *entry; stream && (errno = 0, entry = readdir(stream));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
        const char *path = region_format(region, "%s%s%s", folder, separator, entry->d_name);
        TRY_ALLOC(path);
        TRY(LIST_PUSH(paths, path));
    }
    if (!stream || errno) return FAIL(INGOT_IO_ERROR, "cannot list %s: %s", folder, strerror(errno));
    if (paths->count > first)
        qsort((void *)(paths->items + first), paths->count - first, sizeof *paths->items, compare_paths);
    return INGOT_OK;
}

Status path_list_folder(const char *folder, bool (*wanted)(const char *path), Region *region, Texts *paths) {
    SCOPED(list_free) Texts entries = {0};
    TRY(path_list_entries(folder, region, &entries));
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.items[i], *name = path_name(path);
        if (*name == '.' || (wanted && !wanted(name))) continue;
        /* A pipe would block. A broken link stays, to be reported when it is read. */
        struct stat info;
        if (wanted ? stat(path, &info) != 0 || S_ISREG(info.st_mode) : path_is_folder(path))
            TRY(LIST_PUSH(paths, path));
    }
    return INGOT_OK;
}

Status path_make_temporary_folder(char folder[PATH_MAX]) {
    const char *parent = getenv("TMPDIR");
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/ingot-XXXXXX", parent && *parent ? parent : "/tmp");
    return mkdtemp(pattern) && realpath(pattern, folder) ? INGOT_OK : cannot_write(pattern, errno);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

void path_remove_tree(const char *folder) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
