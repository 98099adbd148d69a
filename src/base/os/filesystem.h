/* Questions about the file system, and creating, listing and removing folders. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/list.h"
#include "base/path.h"
#include "base/region.h"
#include "base/scoped.h"

bool path_is_folder(const char *path);

/* Both exist and are one file, by whatever links. */
bool path_same_file(const char *a, const char *b);

/* Both exist, and the first is the folder or lies somewhere below it, once links are resolved. */
bool path_lies_in(const char *path, const char *folder);

/* Create a folder, or the one that `path` lies in, and those above it, unless they exist. */
Status path_make_folders(const char *folder);
Status path_make_parents(const char *path);

/* Fails if file_write is bound to, so that long work need not come first. Creates nothing. */
Status path_check_writable(const char *path);

/* Appends all that is directly in `folder`, in the order of the names, where frame2 comes before frame10. The
 * text lies in `region`. */
Status path_list_entries(const char *folder, Region *region, Texts *paths);

/* Just the files that `wanted` accepts or, if it is NULL, the folders; hidden ones apart. */
Status path_list_folder(const char *folder, bool (*wanted)(const char *path), Region *region, Texts *paths);

/* Appends the files in a folder, in that order, and then those of each folder below it. Links are followed,
 * but to no folder twice. Such a link is `passed_over`, as are hidden files and folders, folders that may not
 * be read, and pipes and devices. */
Status path_walk_tree(const char *folder, Region *region, Texts *files, Texts *passed_over);

/* Just those of its files that `wanted` accepts. */
Status path_list_tree(const char *folder, bool (*wanted)(const char *path), Region *region, Texts *paths);

/* Creates an empty folder in TMPDIR, or else in /tmp, and gives its absolute path. */
Status path_make_temporary_folder(char folder[PATH_MAX]);

/* Removes a folder with all that it holds, as far as it can. Links are not followed. */
void path_remove_tree(const char *folder);
RELEASES(const char, path_remove_tree)
