/* Listing all that lies below a folder. */
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/os/filesystem.h"
#include "base/report.h"

typedef struct TreeWalk {
    Region *region;
    Texts *files, *passed_over;
    Map met; /* folders, by device and inode */
    Texts
        links; /* to folders; they wait until the last, so that a folder goes by its own name if it has one */
} TreeWalk;

static void tree_walk_free(TreeWalk *walk) {
    map_free(&walk->met);
    LIST_FREE(&walk->links);
}

static Status meet(TreeWalk *walk, const char *folder, bool *is_new) {
    struct stat info = {0};
    stat(folder, &info);
    char *key = region_format(walk->region, "%jx:%jx", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    TRY_ALLOC(key);
    *is_new = !map_get(&walk->met, key);
    return map_put(&walk->met, key, key);
}

/* A pipe would block. A broken link counts as a file, to be reported when it is read. */
static Texts *list_for(TreeWalk *walk, const char *path, Texts *folders) {
    struct stat info;
    if (*path_name(path) == '.') return walk->passed_over;
    bool is_link = lstat(path, &info) != 0 || S_ISLNK(info.st_mode);
    if ((is_link && stat(path, &info) != 0) || S_ISREG(info.st_mode)) return walk->files;
    if (!S_ISDIR(info.st_mode) || access(path, R_OK | X_OK) != 0) return walk->passed_over;
    return is_link ? &walk->links : folders;
}

/* The system's limit on the length of a path bounds the depth. */
static Status walk_folder(TreeWalk *walk, const char *folder) {
    bool is_new;
    TRY(meet(walk, folder, &is_new));
    if (!is_new) return LIST_PUSH(walk->passed_over, folder);
    SCOPED(list_free) Texts entries = {0};
    SCOPED(list_free) Texts folders = {0};
    TRY(path_list_entries(folder, walk->region, &entries));
    for (size_t i = 0; i < entries.count; i++) {
        TRY(check_cancelled());
        Texts *list = list_for(walk, entries.items[i], &folders);
        TRY(LIST_PUSH(list, entries.items[i]));
    }
    for (size_t i = 0; i < folders.count; i++)
        TRY(walk_folder(walk, folders.items[i]));
    return INGOT_OK;
}

Status path_walk_tree(const char *folder, Region *region, Texts *files, Texts *passed_over) {
    SCOPED(tree_walk_free) TreeWalk walk = {region, files, passed_over};
    TRY(walk_folder(&walk, folder));
    for (size_t i = 0; i < walk.links.count; i++)
        TRY(walk_folder(&walk, walk.links.items[i]));
    return INGOT_OK;
}

Status path_list_tree(const char *folder, bool (*wanted)(const char *path), Region *region, Texts *paths) {
    SCOPED(list_free) Texts files = {0};
    SCOPED(list_free) Texts passed_over = {0};
    TRY(path_walk_tree(folder, region, &files, &passed_over));
    for (size_t i = 0; i < files.count; i++)
        if (wanted(path_name(files.items[i]))) TRY(LIST_PUSH(paths, files.items[i]));
    return INGOT_OK;
}
